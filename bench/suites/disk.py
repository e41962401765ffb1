"""The log on disk: its speed beside a plain file, memory and JetStream, and how long a restart takes."""

import os
import time
from contextlib import ExitStack
from pathlib import Path

from ..data.prose import posts
from ..data.quotes import QUERY, selective
from ..data.workload import Query, Workload, lines
from ..figures import MILLISECONDS, Target
from ..measuring import Bench, Measure, Side, expect, repeated
from ..rig.jetstream import jetstream, storing
from ..rig.load import filtering
from ..rig.servers import seshat
from ..rig.wires import Wire, route

FILLING_ROUNDS = 4
COMMIT_SIZE = 4 << 20  # as much as the broker commits at once


def run(bench: Bench) -> None:
    workload, seconds = selective(), bench.seconds(0.4)
    _beside_a_file(bench, "quotes", workload, Target(least=0.7))
    _beside_a_file(bench, "prose", Workload(posts(0), [Query("@id < 36", "/post/@id < 36")]), None)
    with (
        seshat(bench, f"--data-dir={bench.scratch / 'speed'}") as on_disk,
        seshat(bench, f"--data-dir={bench.scratch / 'full'}", "--retain=64MiB") as at_its_size,
        seshat(bench) as in_memory,
        jetstream(bench, servers=1) as servers,
        ExitStack() as stack,
    ):
        disk, full, memory = (
            filtering(route(stack, server.port, server.port, [QUERY.text]), workload, seconds)
            for server in (on_disk, at_its_size, in_memory)
        )
        bench.measure(
            "On disk", disk, Side("in memory", memory), target=Target(least=0.333), peak=on_disk.peak_memory
        )
        for _ in range(FILLING_ROUNDS):
            full()
        bench.measure(
            "On disk, once the log is full", full, Side("in memory", memory), target=Target(least=0.333)
        )
        if servers:
            peer = Side("JetStream", storing(stack, servers, workload.messages, seconds), is_peer=True)
            bench.measure("On disk", disk, peer, target=Target(least=1), peak=on_disk.peak_memory)
    large, small = bench.size((2e9, 2e7), quick=(2e7, 2e6))
    bench.measure(
        f"Restart with {large / 1e6:,g} MB",
        _restart(bench, bench.scratch / "large", workload.messages, large),
        Side(f"with {small / 1e6:,g} MB", _restart(bench, bench.scratch / "small", workload.messages, small)),
        unit=MILLISECONDS,
        target=Target(most=1.2),
    )


def _beside_a_file(bench: Bench, name: str, workload: Workload, target: Target | None) -> None:
    """Measures a broker beside a loop that only appends the same bytes to a file, and syncs them."""
    seconds, once = bench.seconds(0.4), lines(workload.messages)
    copies = COMMIT_SIZE // len(once)
    block = once * copies
    with (
        seshat(bench, f"--data-dir={bench.scratch / name}") as server,
        (bench.scratch / f"{name}.xml").open("wb", buffering=0) as file,
        ExitStack() as stack,
    ):

        def commit() -> int:
            expect("the bytes written", file.write(block), len(block))
            os.fdatasync(file.fileno())
            return copies * len(workload.messages)

        wires = route(stack, server.port, server.port, [query.text for query in workload.queries])
        plain = Side("`write` and `fdatasync`", repeated(commit, seconds))
        bench.measure(f"On disk, {name}", filtering(wires, workload, seconds), plain, target=target)


def _restart(bench: Bench, directory: Path, messages: list[bytes], size: float) -> Measure:
    """Measures the time from starting a broker, after a SIGKILL, until it replays its last message."""
    block, option = lines(messages), f"--data-dir={directory}"
    copies = round(size / len(block))
    with seshat(bench, option) as server, Wire(server.port) as wire:
        for _ in range(copies):
            wire.sendall(block)
        totals = dict(pair.split("=") for pair in wire.ask(b"SYNC\n").decode().split() if "=" in pair)
    expect("messages accepted", totals.get("accepted"), str(copies * len(messages)))

    def measure() -> float:
        start = time.perf_counter()
        with seshat(bench, option) as server, Wire(server.port) as wire:
            replay = wire.ask(f"SUBSCRIBE --from {totals['position']} *\n".encode(), b">\n")
            expect("the last message", replay.splitlines()[1:], messages[-1:])
            return time.perf_counter() - start

    return measure
