"""Content selectors over STOMP, beside ActiveMQ's XPath selectors, with the same client on both sides."""

import threading
from contextlib import ExitStack
from importlib.metadata import version
from typing import NamedTuple

import stomp

from ..data.quotes import quotes
from ..data.workload import Query, Workload
from ..figures import Target
from ..measuring import Bench, Measure, Side, counted, expect, repeated
from ..rig.load import pump
from ..rig.peers import activemq
from ..rig.processes import until
from ..rig.servers import HOST, free_port, seshat
from ..rig.wires import Tally, Wire


class Job(NamedTuple):
    port: int
    topic: str
    selectors: list[str]
    block: list[bytes]
    wanted: int  # of the block; no message matches two selectors
    seconds: float


def run(bench: Bench) -> None:
    bench.findings.versions.add(f"stomp.py {version('stomp.py')}")
    messages, port, seconds = quotes()[::25], free_port(), bench.seconds(0.4)
    rows = [
        (_plain, 1, None),
        (_plain, 100, Target(least=100)),
        (_library, 100, Target(least=100)),
        (_plain, 1000, None),
    ]
    with seshat(bench, f"--stomp={HOST}:{port}") as ours, activemq(bench) as theirs:
        for number, (client, count, target) in enumerate(rows):
            queries, topic = [_alert(n) for n in range(count)], f"/topic/quotes{number}"
            wanted = len(Workload(messages, queries).wanted)
            with ExitStack() as stack:
                peer = None
                if theirs:
                    copies = max(1, 100 // count)  # with many selectors, twenty messages take it long enough
                    selectors = [f"XPATH '{query.xpath}'" for query in queries]
                    job = Job(theirs.port, topic, selectors, messages * copies, wanted * copies, seconds)
                    peer = Side("ActiveMQ", client(stack, job), is_peer=True)
                    for _ in range(bench.size(8 if count == 1 else 0, quick=0)):  # for Java's compiler
                        peer.measure()
                job = Job(
                    port, topic, [query.text for query in queries], messages * 100, wanted * 100, seconds
                )
                name = f"{'stomp.py' if client is _library else 'Plain sockets'}, {counted(count)}"
                bench.measure(name, client(stack, job), peer, target=peer and target, peak=ours.peak_memory)


def _alert(n: int) -> Query:
    return Query(
        f"Symbol = 'S{n:03}' AND CurrentPrice > 100", f'//Symbol = "S{n:03}" and //CurrentPrice > 100'
    )


def _plain(stack: ExitStack, job: Job) -> Measure:
    def frame(command: str, *headers: str, body: bytes = b"") -> bytes:
        """Makes a frame.

        With a content-length, ActiveMQ would take the body for bytes, which XPath does not see.
        """
        return "\n".join([command, *headers, "\n"]).encode() + body + b"\0"

    def connect() -> Tally:
        frames = Tally(stack.enter_context(Wire(job.port)), b"\0")
        frames.wire.sendall(frame("CONNECT", "accept-version:1.2", f"host:{HOST}"))
        frames.await_more(1)
        return frames

    publisher, subscriber, destination = connect().wire, connect(), f"destination:{job.topic}"
    for n, selector in enumerate(job.selectors):
        subscriber.wire.sendall(
            frame("SUBSCRIBE", destination, f"id:{n}", f"selector:{selector}", f"receipt:{n}")
        )
        subscriber.await_more(1)
    block = b"".join(frame("SEND", destination, body=message) for message in job.block)

    def measure() -> float:
        rate = pump(publisher, block, lambda: subscriber.await_more(job.wanted), job.seconds, ahead=2)
        subscriber.wire.sendall(frame("SEND", "destination:/topic/aside", "receipt:end", body=b"<end/>"))
        subscriber.await_more(1)
        expect("the last frame is the receipt", b"receipt-id:end" in subscriber.latest, True)
        expect("frames beyond those wanted", subscriber.surplus, 0)
        return rate * len(job.block)

    return measure


def _library(stack: ExitStack, job: Job) -> Measure:
    received, receipts, all_here = list[object](), list[object](), threading.Event()

    def on_message(frame: object) -> None:
        received.append(frame)
        if len(received) == job.wanted:
            all_here.set()

    publisher, subscriber = (
        stomp.Connection12([(HOST, job.port)], auto_content_length=False) for _ in range(2)
    )
    listener = stomp.ConnectionListener()
    listener.on_message, listener.on_receipt = on_message, receipts.append
    subscriber.set_listener("bench", listener)
    for connection in (publisher, subscriber):
        connection.connect(wait=True)
        stack.callback(connection.disconnect)
    for n, selector in enumerate(job.selectors):
        subscriber.subscribe(job.topic, str(n), headers={"selector": selector, "receipt": str(n)})
    until(lambda: len(receipts) == len(job.selectors), "the subscriptions")

    def step() -> int:
        for message in job.block:
            publisher.send(job.topic, message)
        all_here.wait(60)
        expect("messages received", len(received), job.wanted)
        received.clear()
        all_here.clear()
        return len(job.block)

    return repeated(step, job.seconds)
