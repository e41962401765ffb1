"""The Python client beside nats-py: how fast an application receives."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from importlib.metadata import version

from nats.aio.client import Client as NatsClient
from nats.aio.msg import Msg

from seshat.broker import Client

from ..data.quotes import quotes
from ..figures import Target
from ..measuring import Bench, Measure, Side, expect
from ..rig.peers import nats
from ..rig.servers import Server, seshat
from ..rig.wires import Route, nats_route, route

Publish = Callable[[], Awaitable[None]]
Receive = Callable[[Server, Publish, int], Awaitable[list[bytes]]]


def run(bench: Bench) -> None:
    messages = quotes() * bench.size(100, quick=1)
    bench.findings.versions.add(f"nats-py {version('nats-py')}")
    with seshat(bench) as ours, nats(bench) as theirs, ExitStack() as stack:
        peer = theirs and Side(
            "nats-py",
            _rate(theirs, nats_route(stack, theirs.port, theirs.port, [b"ok"] * 0), messages, _by_callback),
            is_peer=True,
        )
        rate = _rate(ours, route(stack, ours.port, ours.port, []), messages, _by_iteration)
        bench.measure("Receiving with `async for`", rate, peer, target=peer and Target(least=1))


def _rate(server: Server, way: Route, messages: list[bytes], receive: Receive) -> Measure:
    block = way.published(messages, messages)

    async def measure() -> float:
        start = 0.0

        async def publish() -> None:
            nonlocal start
            start = time.perf_counter()
            await asyncio.to_thread(way.publisher.sendall, block)

        async with asyncio.timeout(60):
            received = await receive(server, publish, len(messages))
        elapsed = time.perf_counter() - start
        expect("the messages received", received, messages)
        return len(messages) / elapsed

    return lambda: asyncio.run(measure())


async def _by_iteration(server: Server, publish: Publish, count: int) -> list[bytes]:
    received = []
    async with Client(server.address) as client:
        subscription = await client.subscribe("Year = 2026")
        publishing = asyncio.ensure_future(publish())
        async for message in subscription:
            received.append(message.body)
            if len(received) == count:
                break
        await publishing
    return received


async def _by_callback(server: Server, publish: Publish, count: int) -> list[bytes]:
    """Receives with a callback, which is the faster of nats-py's two ways."""
    received, done, client = list[bytes](), asyncio.Event(), NatsClient()

    async def take(message: Msg) -> None:
        received.append(message.data)
        if len(received) == count:
            done.set()

    await client.connect(server.address)
    await client.subscribe("ok", cb=take)
    await client.flush()
    await asyncio.gather(publish(), done.wait())
    await client.close()
    return received
