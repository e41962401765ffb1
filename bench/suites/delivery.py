"""Delivery as it is really used, beside NATS: many subscribers with their own queries, and lone messages."""

import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import NamedTuple

from ..data.quotes import SYMBOLS, quotes
from ..figures import MICROSECONDS, RATE, Figure, Other, Row, Target, Unit
from ..measuring import Bench, Measure, Side
from ..rig.load import latencies, pump, round_trip, throughput
from ..rig.peers import nats_chain
from ..rig.processes import allow_many_sockets
from ..rig.servers import Server, seshat
from ..rig.wires import Route, Wire, nats_route, route

QUOTES = quotes()


def run(bench: Bench) -> None:
    allow_many_sockets()
    seconds = bench.seconds(0.5)
    for each in bench.size((1, 10), quick=(1,)):
        _own_queries(bench, each, seconds)
    lone = partial(round_trip, message=QUOTES[0], seconds=seconds)
    with _chains(bench, 1) as chains, _routes(chains) as routes:
        _compare(bench, "A lone message through one broker", routes, lone, MICROSECONDS, Target(most=1 / 0.8))
        _steady_rates(bench, chains, routes, seconds)
    with _chains(bench, 1, "--no-busy-poll") as chains, _routes(chains) as routes:
        _compare(bench, "A lone message through one broker, without `busy_poll`", routes, lone, MICROSECONDS)
    with _chains(bench, 3) as chains:
        _three_brokers(bench, chains, lone, seconds)
    _other_topics(bench, seconds)


class Chains(NamedTuple):
    """A chain of our brokers, and one of NATS leaf nodes if NATS is installed. Each begins at its top."""

    ours: Sequence[Server]
    theirs: Sequence[Server]


@contextmanager
def _chains(bench: Bench, length: int, *options: str) -> Iterator[Chains]:
    with nats_chain(bench, length) as theirs, ExitStack() as stack:
        ours: list[Server] = []
        for _ in range(length):
            ours.append(stack.enter_context(seshat(bench, *options, parents=ours[-1:])))
        yield Chains(ours, theirs)


@contextmanager
def _routes(chains: Chains, query: str = "Year = 2026") -> Iterator[tuple[Route, Route | None]]:
    """Yields a route down each chain, for a subscriber that wants every quote."""
    ours, theirs = chains
    with ExitStack() as stack:
        yield (
            route(stack, ours[0].port, ours[-1].port, [query]),
            nats_route(stack, theirs[0].port, theirs[-1].port, [b"ok"]) if theirs else None,
        )


def _three_brokers(bench: Bench, chains: Chains, lone: Callable[[Route], Measure], seconds: float) -> None:
    everything = partial(throughput, messages=QUOTES, wanted=QUOTES, seconds=seconds)
    name, target = "Every message through three brokers", Target(least=1.3)
    with _routes(chains) as routes:
        _compare(
            bench, "A lone message through three brokers", routes, lone, MICROSECONDS, Target(most=1 / 0.7)
        )
        _compare(bench, f"{name}, by a query", routes, everything, RATE, target)
    with _routes(chains, "*") as routes:
        _compare(bench, f"{name}, by `*`", routes, everything, RATE, target)


def _compare(
    bench: Bench,
    name: str,
    routes: tuple[Route, Route | None],
    load: Callable[[Route], Measure],
    unit: Unit,
    target: Target | None = None,
) -> None:
    ours, theirs = routes
    peer = Side("NATS", load(theirs), is_peer=True) if theirs else None
    bench.measure(name, load(ours), peer, unit=unit, target=peer and target)


def _steady_rates(bench: Bench, chains: Chains, routes: tuple[Route, Route | None], seconds: float) -> None:
    def times(rate: int, way: Route) -> list[float]:
        return latencies(way, QUOTES[0], rate, max(rate * seconds, 100) / rate)

    def at_percentile(rate: int, percent: int, way: Route) -> Measure:
        return lambda: statistics.quantiles(times(rate, way), n=100)[percent - 1]

    def cpu(rate: int, way: Route) -> Measure:
        server = (chains.ours if way is routes[0] else chains.theirs)[0]

        def measure() -> float:
            start, count = server.cpu_seconds(), len(times(rate, way))
            return (server.cpu_seconds() - start) / count

        return measure

    for rate in (1000, 10_000, 100_000):
        loads = {
            "median latency": partial(at_percentile, rate, 50),
            "99th percentile": partial(at_percentile, rate, 99),
            "CPU for a delivery": partial(cpu, rate),
        }
        for name, load in loads.items():
            _compare(bench, f"At {rate:,} a second: {name}", routes, load, MICROSECONDS)


def _own_queries(bench: Bench, each: int, seconds: float) -> None:
    """Measures `each` subscribers for every symbol, no two with the same query."""
    symbols = SYMBOLS[: bench.size(None, quick=20)]
    wanted = list(zip(symbols, QUOTES, strict=False))
    queries = [f"Symbol = '{symbol}' & Volume > -{n + 1}" for n in range(each) for symbol in symbols]
    with seshat(bench) as ours, nats_chain(bench, 1) as theirs, ExitStack() as stack:
        our_load = _Bursts(ours, route(stack, ours.port, ours.port, queries), wanted, seconds)
        subjects = [symbol.encode() for symbol in symbols] * each
        their_load = theirs and _Bursts(
            theirs[0], nats_route(stack, theirs[0].port, theirs[0].port, subjects), wanted, seconds
        )
        name = f"{len(queries):,} subscribers with their own queries"
        peer = Side("NATS", their_load, is_peer=True) if their_load else None
        for row in (name, f"{name}, once warm"):
            kept = len(bench.measure(row, our_load, peer, target=peer and Target(least=1)).figure.rounds)
    other = Other("NATS", Figure(MICROSECONDS, their_load.cpu[-kept:]), True) if their_load else None
    bench.findings.rows.append(
        Row(f"{name}: CPU for a delivery", Figure(MICROSECONDS, our_load.cpu[-kept:]), other)
    )


class _Bursts:
    """Measures deliveries a second, while each subscriber in turn wants the next symbol's quote."""

    COPIES = 20

    def __init__(
        self, server: Server, way: Route, quotes: Sequence[tuple[str, bytes]], seconds: float
    ) -> None:
        self.cpu: list[float] = []  # for one delivery, in each round
        self._server, self._way, self._seconds = server, way, seconds
        self._block = (
            b"".join(way.published_on(symbol.encode(), quote) for symbol, quote in quotes) * self.COPIES
        )
        self._sizes = [
            len(way.delivered_on(symbol.encode(), quote)) * self.COPIES for symbol, quote in quotes
        ]
        self._deliveries = 0

    def __call__(self) -> float:
        self._deliveries, cpu, start = 0, self._server.cpu_seconds(), time.perf_counter()
        pump(self._way.publisher, self._block, self._receive, self._seconds, ahead=1)
        elapsed = time.perf_counter() - start
        self.cpu.append((self._server.cpu_seconds() - cpu) / self._deliveries)
        self._way.check_drained()
        return self._deliveries / elapsed

    def _receive(self) -> None:
        for number, subscriber in enumerate(self._way.subscribers):
            subscriber.skip(self._sizes[number % len(self._sizes)])
        self._deliveries += self.COPIES * len(self._way.subscribers)


def _other_topics(bench: Bench, seconds: float) -> None:
    count = bench.size(5000, quick=500)
    with seshat(bench) as busy, seshat(bench) as quiet, Wire(busy.port) as others, ExitStack() as stack:
        others.command(*(f"SUBSCRIBE --topic device.{n}{'.*' * (n % 2)} *" for n in range(count)))
        beside_many, beside_none = (
            round_trip(route(stack, server.port, server.port, ["Year = 2026"]), QUOTES[0], seconds)
            for server in (busy, quiet)
        )
        bench.measure(
            f"A lone message beside {count:,} subscriptions to other topics",
            beside_many,
            Side("beside none", beside_none),
            unit=MICROSECONDS,
            target=Target(most=1 / 0.85),
        )
