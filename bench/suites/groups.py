"""A group of four beside four pull consumers of JetStream, and memory while one message is never done."""

import asyncio
import time
from contextlib import AsyncExitStack, suppress
from importlib.metadata import version
from itertools import count

from nats.aio.client import Client as NatsClient
from nats.js.api import ConsumerConfig
from nats.js.client import JetStreamContext

from seshat.broker import BlockingClient, Client, Subscription

from ..data.quotes import quotes
from ..figures import MEGABYTES, Figure, Other, Row, Target
from ..measuring import Bench, Measure, Side, expect
from ..rig.jetstream import SUBJECT, create_stream, jetstream
from ..rig.servers import Server, seshat

MEMBERS = 4
PREFETCH = 100
TIMEOUT = 120


class Done:
    """Collects the messages that the members have acknowledged, until there are enough."""

    def __init__(self, wanted: int) -> None:
        self.bodies: list[bytes] = []
        self.all = asyncio.Event()
        self._wanted = wanted

    def add(self, body: bytes) -> None:
        self.bodies.append(body)
        if len(self.bodies) == self._wanted:
            self.all.set()


def run(bench: Bench) -> None:
    speed(bench)
    memory(bench)


def speed(bench: Bench) -> None:
    messages = quotes() * bench.size(100, quick=1)
    with (
        seshat(bench, f"--data-dir={bench.scratch / 'speed'}") as ours,
        jetstream(bench, servers=1) as theirs,
    ):
        peer = Side("JetStream", _pulling(theirs[0], messages), is_peer=True) if theirs else None
        bench.findings.versions.add(f"nats-py {version('nats-py')}")
        bench.measure("A group of four", _sharing(ours, messages), peer, target=peer and Target(least=1))


def memory(bench: Bench) -> None:
    others = bench.size(10_000_000, quick=40_000)
    with seshat(bench, f"--data-dir={bench.scratch / 'memory'}", "--retain=64MiB") as server:
        _, early, _, late = (Figure(MEGABYTES, [most]) for most in asyncio.run(_memory(server, others)))
    name = f"One message held over {others:,} others, last quarter"
    bench.findings.rows.append(Row(name, late, Other("second quarter", early), Target(most=1.05)))


def _sharing(server: Server, messages: list[bytes]) -> Measure:
    with BlockingClient(server.address) as publisher:
        publisher.publish_many(messages)
    names = map("group{}".format, count())

    async def work(subscription: Subscription, done: Done) -> None:
        async for message in subscription:
            subscription.ack(message)
            done.add(message.body)

    async def measure() -> float:
        group, done = next(names), Done(len(messages))
        async with Client(server.address) as client, asyncio.timeout(TIMEOUT), asyncio.TaskGroup() as workers:
            start = time.perf_counter()
            members = [
                await client.subscribe("*", group=group, start="earliest", prefetch=PREFETCH)
                for _ in range(MEMBERS)
            ]
            for member in members:
                workers.create_task(work(member, done))
            await done.all.wait()
            await asyncio.gather(*(member.close() for member in members))  # the ACKs are then on disk
            elapsed = time.perf_counter() - start
            [listed] = (await client.call("groups.list"))["items"]
            await client.call("groups.remove", name=group)
        expect("messages left in the group", listed["waiting"], 0)
        expect("the messages acknowledged", sorted(done.bodies), sorted(messages))
        return len(messages) / elapsed

    return lambda: asyncio.run(measure())


def _pulling(server: Server, messages: list[bytes]) -> Measure:
    create_stream([server])
    names = map("consumer{}".format, count())

    async def connect(stack: AsyncExitStack) -> NatsClient:
        await (client := NatsClient()).connect(server.address)
        stack.push_async_callback(client.close)
        return client

    async def fill() -> None:
        async with AsyncExitStack() as stack:
            client = await connect(stack)
            for number, message in enumerate(messages, 1):
                if number % 1000 and number < len(messages):
                    await client.publish(SUBJECT, message)
                else:  # this one waits for the stream
                    await client.jetstream().publish(SUBJECT, message)

    async def work(subscription: JetStreamContext.PullSubscription, done: Done) -> None:
        while not done.all.is_set():
            with suppress(TimeoutError):
                for message in await subscription.fetch(PREFETCH):
                    await message.ack()
                    done.add(message.data)

    async def measure() -> float:
        name, done = next(names), Done(len(messages))
        async with AsyncExitStack() as stack, asyncio.timeout(TIMEOUT):
            clients = [await connect(stack) for _ in range(MEMBERS)]
            start = time.perf_counter()
            await clients[0].jetstream().add_consumer(SUBJECT, ConsumerConfig(durable_name=name))
            members = [await client.jetstream().pull_subscribe_bind(name, SUBJECT) for client in clients]
            workers = [asyncio.create_task(work(member, done)) for member in members]
            await done.all.wait()
            await asyncio.gather(*(client.flush() for client in clients))
            elapsed = time.perf_counter() - start
            for worker in workers:
                worker.cancel()
            await asyncio.wait(workers)
        expect("the messages acknowledged", sorted(done.bodies), sorted(messages))
        return len(messages) / elapsed

    asyncio.run(fill())
    return lambda: asyncio.run(measure())


async def _memory(server: Server, others: int) -> list[float]:
    """Returns the broker's highest memory in each quarter of the run."""
    block, quarters = quotes() * 20, [0.0] * 4
    async with Client(server.address) as client:
        stuck = await client.subscribe("*", group="g", prefetch=1, ack_wait=86_400)
        await client.publish(block[0])
        await anext(stuck)
        member = await client.subscribe("*", group="g", prefetch=len(block))
        for sent in range(0, others, len(block)):
            await client.publish_many(block)
            left = len(block)
            while left:
                for message in await member.receive():
                    member.ack(message)
                    left -= 1
            quarter = 4 * sent // others
            quarters[quarter] = max(quarters[quarter], server.memory())
        await member.close()
        [listed] = (await client.call("groups.list"))["items"]
    expect("messages held and waiting", (listed["unacknowledged"], listed["waiting"]), (1, 0))
    return quarters
