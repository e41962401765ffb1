"""CPU time and memory for each message, query, subscriber and link: what sizing a tree needs."""

import asyncio
import itertools
from collections.abc import Callable, Iterator
from contextlib import AsyncExitStack, ExitStack, contextmanager
from functools import partial
from itertools import islice

import structlog

from seshat.broker import BlockingClient, Broker

from ..data.quotes import QUERY, near_misses, selective
from ..data.workload import lines
from ..figures import KILOBYTES, MICROSECONDS, PERCENT, RATE, Target
from ..measuring import Bench, Side, expect, timed
from ..rig.processes import allow_many_sockets
from ..rig.servers import HOST, Server, seshat
from ..rig.wires import Route, Wire, route


def run(bench: Bench) -> None:
    _messages(bench)
    _queries(bench)
    _subscribing(bench)
    _subscribers(bench)
    with seshat(bench) as root:
        asyncio.run(_links(bench, root))


@contextmanager
def _cost(bench: Bench, server: Server, what: str, count: int) -> Iterator[None]:
    cpu, memory = server.cpu_seconds(), server.memory()
    yield
    bench.record(f"{what}: CPU", (server.cpu_seconds() - cpu) / count, MICROSECONDS)
    bench.record(f"{what}: memory", (server.memory() - memory) / count, KILOBYTES)


def _messages(bench: Bench) -> None:
    workload, repeats = selective(), bench.size(20, quick=1)
    quotes = workload.messages * 10
    block, some = lines(quotes), len(lines(workload.wanted)) * 10

    def cpu(server: Server, way: Route, delivered: int) -> float:
        start = server.cpu_seconds()
        for _ in range(repeats):
            way.publisher.sendall(block)
            for subscriber in way.subscribers:
                subscriber.skip(delivered)
        way.check_drained()
        return (server.cpu_seconds() - start) / repeats / len(quotes)

    measure = partial(bench.measure, unit=MICROSECONDS)
    for name, queries, size in (
        ("that is filtered for one subscriber", [QUERY.text], some),
        ("that goes to one subscriber", ["Year = 2026"], len(block)),
        ("that goes to 11 subscribers", ["Year = 2026"] * 11, len(block)),
    ):
        with seshat(bench) as root, ExitStack() as stack:
            measure(
                f"A message {name}: CPU",
                partial(cpu, root, route(stack, root.port, root.port, queries), size),
            )
    for links in (1, 5):
        with seshat(bench) as root, ExitStack() as stack:
            children = [stack.enter_context(seshat(bench, parents=[root])) for _ in range(links)]
            ways = [route(stack, root.port, child.port, ["Year = 2026"]) for child in children]
            way = Route(ways[0].publisher, [way.subscribers[0] for way in ways])
            at_root, at_child = (partial(cpu, server, way, len(block)) for server in (root, children[0]))
            name = f"A message that goes to {links} child{'ren' * (links > 1)}: CPU at the root"
            measure(name, at_root, Side("at a child", at_child))


def _queries(bench: Bench) -> None:
    count = bench.size(4000, quick=500)
    commands = (
        f"SUBSCRIBE {query.text}" for query in near_misses() if "Volume" not in query.text
    )  # uncovered
    with (
        seshat(bench) as root,
        seshat(bench, parents=[root]) as middle,
        seshat(bench, parents=[middle]) as leaf,
        Wire(leaf.port) as wire,
    ):
        wire.command(*islice(commands, 100))  # the first ones load modules
        with (
            _cost(bench, root, "A registered query, at the root", count),
            _cost(bench, middle, "A registered query, at a middle broker", count),
            _cost(bench, leaf, "A subscription, at its leaf", count),
        ):
            for _ in range(count // 500):
                wire.command(*islice(commands, 500))
        with BlockingClient(middle.address) as client:
            expect("queries registered at the root", client.stats()["parent"]["queries"], count + 100)


def _subscribing(bench: Bench) -> None:
    """Measures new brokers for each kind of query, as the memory of ended subscriptions would be reused."""
    kinds: dict[str, Callable[[], Iterator[str]]] = {
        "one condition": lambda: (f"Symbol = N{n}" for n in itertools.count()),
        "two or three conditions": lambda: (query.text for query in near_misses()),
    }
    for kind, queries in kinds.items():
        with seshat(bench) as root:
            _subscribe_in_bulk(bench, root, f"Subscribing at a root, {kind}", queries())
        with seshat(bench) as root, seshat(bench, parents=[root]) as child:
            _subscribe_in_bulk(bench, child, f"Subscribing at a child, {kind}", queries())


def _subscribe_in_bulk(bench: Bench, server: Server, name: str, queries: Iterator[str]) -> None:
    count, commands = bench.size(20_000, quick=500), (f"SUBSCRIBE {query}" for query in queries)
    with Wire(server.port) as wire:
        wire.command(*islice(commands, 100))
        groups, memory = [list(islice(commands, 500)) for _ in range(count // 500)], server.memory()
        seconds = sum(timed(partial(wire.command, *group)) for group in groups)
        bench.record(name, count / seconds, RATE, Target(least=10_000))
        bench.record(f"{name}: memory", (server.memory() - memory) / count, KILOBYTES, Target(most=2500))


def _subscribers(bench: Bench) -> None:
    count = min(bench.size(2000, quick=50), allow_many_sockets() // 2)
    with seshat(bench) as server, ExitStack() as stack:
        route(stack, server.port, server.port, [QUERY.text])
        with _cost(bench, server, "A subscriber's connection, with a shared query", count):
            route(stack, server.port, server.port, [QUERY.text] * count)
        with BlockingClient(server.address) as client:
            expect("subscriptions", client.stats()["subscriptions"], count + 1)


async def _links(bench: Bench, root: Server) -> None:
    """Measures the cost of links. The children are embedded, as a process for each would take too long."""
    count, seconds = bench.size(100, quick=5), bench.seconds(3)
    structlog.configure(logger_factory=structlog.ReturnLoggerFactory())
    async with AsyncExitStack() as stack:

        async def link() -> None:
            child = await stack.enter_async_context(Broker(listen=f"{HOST}:0", parent=[root.address]))
            await asyncio.wait_for(child.connected(), 60)

        await link()
        with _cost(bench, root, "A new link, at the parent", count):
            for _ in range(count):
                await link()
        start = root.cpu_seconds()
        await asyncio.sleep(seconds)
        share = (root.cpu_seconds() - start) / seconds / (count + 1)
        bench.record("An idle link, at the parent: share of a core", share, PERCENT)
        with BlockingClient(root.address) as client:
            expect("links", len(client.stats()["children"]), count + 1)
