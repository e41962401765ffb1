"""Keyed topics: updates, notices, snapshots, memory and restarts, beside NATS's key-value store."""

import itertools
import random
import selectors
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import NamedTuple

from lxml import etree

from ..data.quotes import SYMBOLS, quotes
from ..figures import MILLISECONDS, Target, Unit
from ..measuring import Bench, Measure, Side, expect, timed
from ..rig.jetstream import KeyValueBucket, jetstream
from ..rig.servers import Server, seshat
from ..rig.wires import Route, Wire, route

BYTES = Unit(" bytes")
PARTS = 10  # a round updates one such part of the keys
LEVELS = (100, 200)  # each symbol has a subscriber for prices above each
GONE_SIZE = len(b'GONE 1798190918196950 default 1 left ["00000000"]\n')
ID = slice(len(b'<Quote id="'), len(b'<Quote id="00000000'))
OTHER = b"<other/>"


class Part(NamedTuple):
    """One quote for each of some keys, in random order."""

    data: bytes
    quotes: int
    matched: int  # the bytes that the subscribers to all levels get in all
    gone: int  # the notices that they get, if these quotes replace those of the other version
    selected: int  # the quotes of the first symbol


class Market:
    """Two versions of a quote for each key. A key keeps its symbol, and its price differs between them."""

    def __init__(self, keys: int) -> None:
        self.keys = keys
        models = [quotes(seed) for seed in range(8)]
        prices = [
            [float(etree.fromstring(quote).findtext("CurrentPrice", "")) for quote in each] for each in models
        ]
        chance = random.Random(1)

        def part(numbers: range, version: int) -> Part:
            lines, matched, gone = [], 0, 0
            for key in chance.sample(numbers, len(numbers)):
                group, symbol = divmod(key, len(SYMBOLS))
                now, before = ((2 * group + each) % len(models) for each in (version, 1 - version))
                quote = models[now][symbol]
                lines.append(b"%b%08d%b\n" % (quote[: ID.start], key, quote[ID.stop :]))
                for level in LEVELS:
                    matched += len(lines[-1]) * (prices[now][symbol] > level)
                    gone += prices[before][symbol] > level >= prices[now][symbol]
            return Part(b"".join(lines), len(lines), matched, gone, len(numbers) // len(SYMBOLS))

        size = keys // PARTS
        self.parts = [
            part(range(at, at + size), version) for version in (0, 1) for at in range(0, keys, size)
        ]


class Feed:
    """Publishes the parts of a market to one broker, in turn and for ever."""

    def __init__(self, stack: ExitStack, server: Server, market: Market) -> None:
        self.parts = itertools.cycle(market.parts)
        self._wire = stack.enter_context(Wire(server.port))
        self._accepted = 0

    def publish(self, part: Part) -> None:
        self._wire.sendall(part.data)
        self._accepted += part.quotes
        expect("the totals", self._wire.ask(b"SYNC\n").split()[1], b"accepted=%d" % self._accepted)

    def fill(self, parts: int = PARTS) -> "Feed":
        for part in itertools.islice(self.parts, parts):
            self.publish(part)
        return self

    def rate(self) -> float:
        part = next(self.parts)
        return part.quotes / timed(lambda: self.publish(part))


def run(bench: Bench) -> None:
    market, config = Market(bench.size(1_000_000, quick=5000)), bench.scratch / "keyed.toml"
    config.write_text('[topics.default]\nkey = ["/Quote/@id"]\n')
    keyed = f"--config={config}"
    _in_memory(bench, keyed, market)
    _memory(bench, keyed, market)
    _on_disk(bench, keyed, market)
    _beside_nats(bench, keyed, Market(market.keys // PARTS if not bench.quick else market.keys))


def _in_memory(bench: Bench, keyed: str, market: Market) -> None:
    with seshat(bench, keyed) as ours, seshat(bench) as unkeyed, ExitStack() as stack:
        feed, plain = (Feed(stack, server, market).fill(2 * PARTS) for server in (ours, unkeyed))
        bench.measure("Updates", feed.rate, Side("without a key", plain.rate), target=Target(least=0.5))
        bench.measure(
            f"Updates to {len(LEVELS) * len(SYMBOLS):,} subscribers with `--gone`",
            _delivering(ours, feed, "--gone"),
            Side("ordinary ones", _delivering(ours, feed, "")),
            target=Target(least=0.5),
        )
        _snapshots(bench, ours, market)


def _delivering(server: Server, feed: Feed, option: str) -> Measure:
    queries = [
        f"{option} Symbol = {symbol} & CurrentPrice > {level}" for symbol in SYMBOLS for level in LEVELS
    ]

    def measure() -> float:
        part, scratch = next(feed.parts), bytearray(1 << 20)
        left = part.matched + (GONE_SIZE * part.gone if option else 0)
        with ExitStack() as stack, selectors.DefaultSelector() as ready, ThreadPoolExecutor(1) as pool:
            wires = route(stack, server.port, server.port, queries)
            for wire in wires.subscribers:
                wire.reset_on_close()
                ready.register(wire, selectors.EVENT_READ, wire)
            start, publishing = time.perf_counter(), pool.submit(feed.publish, part)
            while left > 0 and (events := ready.select(60)):
                left -= sum(key.data.recv_into(scratch) for key, _ in events)
            publishing.result()
            elapsed = time.perf_counter() - start
            expect("the bytes still to come", left, 0)
            wires.check_drained()
        return part.quotes / elapsed

    return measure


def _snapshot(server: Server, query: str, count: int) -> float:
    """Returns the seconds that a whole snapshot takes."""
    with Wire(server.port) as wire:
        wire.reset_on_close()
        start, lines, tail = time.perf_counter(), 0, b""
        wire.sendall(f"SUBSCRIBE --current {query}\n".encode())
        while not (b"\nLIVE " in tail and tail.endswith(b"\n")):
            data = wire.take(1 << 20)
            lines, tail = lines + data.count(b"\n"), (tail + data[-40:])[-40:]
        expect("the messages of a snapshot", lines - 2, count)
        return time.perf_counter() - start


def _selective(server: Server, market: Market) -> Measure:
    count = sum(part.selected for part in market.parts[:PARTS])
    return lambda: _snapshot(server, f"Symbol = {SYMBOLS[0]}", count)


def _snapshots(bench: Bench, server: Server, market: Market) -> None:
    snapshot = _selective(server, market)
    bench.measure("A snapshot of one symbol", snapshot, unit=MILLISECONDS, target=Target(most=2))

    def longest_wait() -> float:
        with ExitStack() as stack, ThreadPoolExecutor(1) as pool:
            wires = route(stack, server.port, server.port, ["--topic other *"], "TOPIC other")
            wires.subscribers[0].reset_on_close()
            running, waits = pool.submit(snapshot), list[float]()
            while not (waits and running.done()):
                waits.append(timed(lambda: _round_trip(wires)))
            running.result()
        return max(waits)

    bench.measure(
        "The longest round trip of another subscriber meanwhile",
        longest_wait,
        unit=MILLISECONDS,
        target=Target(most=0.05),
    )


def _round_trip(wires: Route) -> None:
    wires.publisher.sendall(OTHER)
    wires.subscribers[0].skip(len(OTHER) + 1)


def _memory(bench: Bench, keyed: str, market: Market) -> None:
    with seshat(bench, keyed, "--retain=1MiB") as server, ExitStack() as stack:
        before = server.memory()
        Feed(stack, server, market).fill(4 * PARTS)
        messages = sum(len(part.data) - part.quotes for part in market.parts[PARTS:])
        spent = (server.memory() - before - messages) / market.keys
    bench.record(
        "Memory for each key beyond its message, after three updates", spent, BYTES, Target(most=200)
    )


def _on_disk(bench: Bench, keyed: str, market: Market) -> None:
    options = keyed, f"--data-dir={bench.scratch / 'keyed'}", "--retain=256MiB"
    with (
        seshat(bench, *options) as ours,
        seshat(bench, f"--data-dir={bench.scratch / 'unkeyed'}", "--retain=256MiB") as unkeyed,
        ExitStack() as stack,
    ):
        feed, plain = (Feed(stack, server, market).fill() for server in (ours, unkeyed))

        def sustained(each: Feed) -> Measure:
            """Goes on for long enough to take in its share of the copies of state."""
            return lambda: market.keys * 3 / PARTS / timed(lambda: each.fill(3))

        bench.measure("Updates on disk", sustained(feed), Side("without a key", sustained(plain)))

    def restart() -> float:
        start = time.perf_counter()
        with seshat(bench, *options) as server:
            elapsed = time.perf_counter() - start
            _selective(server, market)()
        return elapsed

    bench.measure("A restart from disk, after SIGKILL", restart, unit=MILLISECONDS, target=Target(most=5))


def _beside_nats(bench: Bench, keyed: str, market: Market) -> None:
    with seshat(bench, keyed) as ours, jetstream(bench, servers=1) as servers, ExitStack() as stack:
        if not servers:
            return
        feed, bucket = Feed(stack, ours, market).fill(), KeyValueBucket(stack, servers[0])
        puts = [bucket.puts((line[ID], line) for line in part.data.splitlines()) for part in market.parts]
        for block in puts[:PARTS]:
            bucket.put(block)
        blocks = itertools.cycle(puts[PARTS:] + puts[:PARTS])
        theirs = Side(
            "NATS KV", lambda: market.keys / PARTS / timed(lambda: bucket.put(next(blocks))), is_peer=True
        )
        bench.measure(f"Updates, with {market.keys:,} keys", feed.rate, theirs)
        bench.measure(
            f"A whole snapshot of {market.keys:,} keys",
            lambda: _snapshot(ours, "*", market.keys),
            Side("NATS KV", lambda: timed(lambda: bucket.watch(market.keys)), is_peer=True),
            unit=MILLISECONDS,
        )
