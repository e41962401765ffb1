"""Three levels of brokers: their speed, their recovery from a failure, and the traffic on their links."""

import time
from contextlib import ExitStack
from itertools import islice

from seshat.broker import BlockingClient

from ..data.quotes import QUERY, selective
from ..data.workload import Workload, lines
from ..figures import MEGABYTES, MICROSECONDS, MILLISECONDS, Figure, Other, Row, Target
from ..measuring import Bench, Side, expect
from ..rig.load import STEADY_RATE, filtering, latency, throughput
from ..rig.processes import until
from ..rig.servers import seshat
from ..rig.wires import Wire, route


def run(bench: Bench) -> None:
    workload = selective()
    _speed(bench, workload)
    bench.measure(
        "From killing a parent to the next message",
        lambda: _recovery(bench, workload),
        unit=MILLISECONDS,
        target=Target(most=1),
    )
    count = bench.size(100_000, quick=500)
    name = f"From a new link to the next message, at a child with {count:,} queries"
    bench.record(name, _relinking(bench, workload, count), MILLISECONDS, Target(most=1))
    copies = bench.size(200, quick=2)
    ours, mirrored = (_link_bytes(bench, workload, copies, flag) for flag in ("--no-mirror", "--mirror"))
    name = f"Bytes down a link for {copies * len(workload.messages):,} quotes"
    saved = f"{1 - ours.median / mirrored.median:.0%} saved"
    bench.findings.rows.append(Row(name, ours, Other("`--mirror`", mirrored), remark=saved))


def _speed(bench: Bench, workload: Workload) -> None:
    seconds, quotes = bench.seconds(0.3), workload.messages
    with (
        seshat(bench) as alone,
        seshat(bench) as root,
        seshat(bench, parents=[root]) as middle,
        seshat(bench, parents=[middle]) as leaf,
        ExitStack() as stack,
    ):
        down = route(stack, root.port, leaf.port, [QUERY.text])
        flat = route(stack, alone.port, alone.port, [QUERY.text])
        bench.measure(
            f"Root to leaf, latency at {STEADY_RATE:,} a second",
            latency(down, workload.wanted[0], seconds),
            Side("one broker", latency(flat, workload.wanted[0], seconds)),
            unit=MICROSECONDS,
        )
        one = Side("one broker", filtering(flat, workload, seconds))
        bench.measure("Root to leaf", filtering(down, workload, seconds), one, peak=leaf.peak_memory)
        around = route(stack, leaf.port, leaf.port, [])
        around.subscribers = down.subscribers
        bench.measure(
            "Leaf to root to leaf", filtering(around, workload, seconds), one, peak=leaf.peak_memory
        )
        for way in (down, flat):
            way.subscribers[0].command("SUBSCRIBE Year = 2026")
        ours, one_broker = (throughput(way, quotes, quotes, seconds) for way in (down, flat))
        bench.measure("Root to leaf, all wanted", ours, Side("one broker", one_broker), peak=leaf.peak_memory)


def _recovery(bench: Bench, workload: Workload) -> float:
    """Times a failover. The messages are published once the parent is dead, so they come by the spare."""
    with (
        seshat(bench) as root,
        seshat(bench, parents=[root]) as parent,
        seshat(bench, parents=[root]) as spare,
        seshat(bench, parents=[parent, spare]) as leaf,
        ExitStack() as stack,
    ):
        way = route(stack, root.port, leaf.port, [QUERY.text])
        (subscriber,), block, wanted = way.subscribers, lines(workload.messages), lines(workload.wanted)
        way.publisher.sendall(block)
        subscriber.skip(len(wanted))
        start = time.perf_counter()
        parent.process.kill()
        parent.process.wait()
        way.publisher.sendall(block)
        received = subscriber.ask(b"", wanted[-len(workload.wanted[-1]) :])
        elapsed = time.perf_counter() - start
        expect("what came after the failure", received, wanted)
        return elapsed


def _relinking(bench: Bench, workload: Workload, count: int) -> float:
    """Returns the seconds from killing a child's parent to its first message from another."""
    commands = (f"SUBSCRIBE Symbol = N{n}" for n in range(count))
    with (
        seshat(bench) as root,
        seshat(bench, "--mirror", parents=[root]) as parent,
        seshat(bench, parents=[parent, root]) as child,
        ExitStack() as stack,
    ):
        way, crowd = route(stack, root.port, child.port, [QUERY.text]), stack.enter_context(Wire(child.port))
        while group := list(islice(commands, 500)):
            crowd.command(*group)
        start, message = time.perf_counter(), lines(workload.wanted[:1])
        parent.process.kill()
        parent.process.wait()
        way.publisher.sendall(message)
        expect("what came after the failure", way.subscribers[0].ask(b""), message)
        return time.perf_counter() - start


def _link_bytes(bench: Bench, workload: Workload, copies: int, flag: str) -> Figure:
    with (
        seshat(bench) as root,
        seshat(bench, flag, parents=[root]) as child,
        BlockingClient(root.address) as client,
        ExitStack() as stack,
    ):
        way = route(stack, root.port, child.port, [QUERY.text])
        for _ in range(copies):
            way.publisher.sendall(lines(workload.messages))
            way.subscribers[0].skip(len(lines(workload.wanted)))
        way.check_drained()
        until(lambda: client.call("tree")["children"], "the child's report")
        return Figure(MEGABYTES, [client.call("tree")["children"][0]["link"]["bytes"]])
