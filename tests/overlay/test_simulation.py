"""Random trees under random faults, judged by the plain evaluator.

SESHAT_SEEDS=10000 scripts/test tests/overlay/test_simulation.py runs more of them.
"""

import functools
import itertools
import math
import random
from dataclasses import dataclass, field

import pytest

from seshat.broker.access.grants import UNLIMITED
from seshat.broker.routing.subscriber import Since, Subscriber
from seshat.filters.batch import Batch
from seshat.filters.evaluator import evaluate
from seshat.filters.index import OverBudgetError
from seshat.filters.scan import parse_message
from seshat.filters.syntax import parse
from seshat.overlay.envelope import Envelope
from seshat.overlay.interest import Interest
from seshat.overlay.topics import topic_matches
from support.simulation import LIMITS, World, readers_of_checked, seed_ranges

QUERIES = ["*", "a > 1", "a > 3", "a > 3 & b = x", "a = 2", "a ! 2", "b = x", "b = y | a < 1", "NOT a > 3"]
GLOBS = ["*", "*", "rail", "r*"]
TOPICS = ["rail", "road", "sea"]
CONTENTS = [
    f"{a}{b}"
    for a in ["", *(f"<a>{n}</a>" for n in range(6)), "<a>2</a><a>5</a>"]
    for b in ("", "<b>x</b>", "<b>y</b>")
]

tree_of = functools.cache(parse)


@functools.cache
def holds(query, content):
    return evaluate(tree_of(query), parse_message(f"<m>{content}</m>".encode())) is True


@dataclass
class Wish:
    query: str
    glob: str
    replay: bool
    promised_from: int | None = None  # everything from here on must come, or be announced as lost
    cancelled: bool = False
    received: list = field(default_factory=list)
    gaps: list = field(default_factory=list)


class Reader:
    """A client, with all that it was promised and told."""

    def __init__(self, story, broker):
        self.story, self.life, self.router = story, broker.life, broker.router
        self.subscriber = Subscriber(broker.router, self, UNLIMITED, LIMITS.subscriptions)
        self.wishes, self.live_positions = {}, []

    def subscribe(self):
        chance, logs = self.story.chance, self.story.world.logs
        name, since = str(len(self.wishes)), None
        wish = self.wishes[name] = Wish(chance.choice(QUERIES), chance.choice(GLOBS), chance.random() < 0.3)
        if wish.replay:
            wish.promised_from = chance.randint(logs[-1].info.start, logs[-1].head + 1)
            since = Since(position=wish.promised_from)

        def acknowledged(at_root):
            if at_root and not wish.replay:
                wish.promised_from = logs[-1].head + 1

        self.subscriber.subscribe(name, Interest(wish.glob, tree_of(wish.query)), since, acknowledged)

    def unsubscribe(self):
        if names := list(self.subscriber.subscriptions):
            self.subscriber.unsubscribe([name := self.story.chance.choice(names)])
            self.wishes[name].cancelled = True

    def deliver(self, delivery):
        messages = delivery.envelope
        for position, names, body in zip(messages.positions, delivery.names(), messages.batch, strict=True):
            for wish in map(self.wishes.get, names):
                assert not wish.cancelled
                wish.received.append((position, messages.topic, body))
            if not all(self.wishes[name].replay for name in names):
                self.live_positions.append(position)

    def gap(self, name, first, last):
        self.wishes[name].gaps.append(range(first, last + 1))


class Story:
    def __init__(self, seed):
        self.chance = chance = random.Random(seed)
        self.small_log, on_disk = chance.random() < 0.25, chance.random() < 0.4
        self.root_may_die = on_disk or chance.random() < 0.3
        self.world = World(chance, retain=6000 if self.small_log else 1 << 30, on_disk=on_disk)
        self.readers, self.publications, self.contents = [], [], {}
        self.numbers = itertools.count()

    def play(self):
        events = {
            self.publish: 12,
            self.subscribe: 5,
            self.unsubscribe: 2,
            self.cut: 2,
            self.stall: 2,
            self.crash: 1,
            self.prove_costly: 1,
            self.overrun: 1,
        }
        for event in self.chance.choices(list(events), list(events.values()), k=120):
            broker = self.chance.choice(self.world.brokers)
            if broker.life.alive:
                event(broker)
            self.world.clock.run(self.chance.choice([0, 0, 0.003, 0.02, 0.3]))
        self.world.stormy = False
        self.world.clock.run(45)
        for broker in self.world.brokers:
            self.publish(broker)
        self.world.clock.run(5)

    def publish(self, broker):
        bodies = []
        for content in self.chance.choices(CONTENTS, k=self.chance.randint(1, 8)):
            bodies.append(f'<m id="{next(self.numbers)}">{content}</m>'.encode())
            self.contents[bodies[-1]] = content
        self.publications.append((broker.life, bodies, receipts := []))
        broker.router.publish(
            Envelope(self.chance.choice(TOPICS), Batch.of(bodies)), UNLIMITED, receipts.append
        )

    def reader_at(self, broker):
        here = [reader for reader in self.readers if reader.life is broker.life]
        if not here or self.chance.random() < 0.2:
            self.readers.append(reader := Reader(self, broker))
            return reader
        return self.chance.choice(here)

    def subscribe(self, broker):
        self.reader_at(broker).subscribe()

    def unsubscribe(self, broker):
        self.reader_at(broker).unsubscribe()

    def cut(self, broker):
        for wire in [wire for wire in broker.wires if not wire.end.ended][:1]:
            wire.mute, wire.far.mute = True, wire.far.mute or self.chance.random() < 0.7
            if self.chance.random() < 0.7:
                wire.break_off()

    def stall(self, broker):
        seconds, subscriber = self.chance.uniform(0, 2), self.reader_at(broker).subscriber
        if self.chance.random() < 0.5:
            broker.router.pause(who := object())
            broker.life.call_later(seconds, lambda: broker.router.resume(who))
        else:
            subscriber.set_full(True)
            broker.life.call_later(seconds, lambda: subscriber.set_full(False))

    def prove_costly(self, broker):
        if subscriptions := list(broker.router.table):
            broker.router.table.set_aside(self.chance.choice(subscriptions).cursor)

    def overrun(self, broker):
        """Makes the next few runs of the shared index miss their deadlines."""
        index, misses = broker.router.index, iter(range(self.chance.randint(1, 6)))

        def select(batch, partitions, only, meter):
            if meter and meter.deadline < math.inf and next(misses, None) is not None:
                raise OverBudgetError
            return type(index).select(index, batch, partitions, only, meter)

        index.select = select

    def crash(self, broker):
        if broker.parents or self.root_may_die:
            broker.kill()
            self.world.clock.call_later(self.chance.uniform(0, 3), broker.start)

    def check(self):
        assert all(broker.router.root_status.connected for broker in self.world.brokers)
        assert not [reason for reason in self.world.reasons if "frame" in reason or "interest" in reason]
        stored = {
            position: (position, entry.topic, body)
            for log in self.world.logs
            for entry in log.envelopes
            for position, body in zip(entry.positions, entry.batch, strict=True)
        }
        self.check_publications(stored)
        for reader in self.readers:
            assert reader.live_positions == sorted(set(reader.live_positions))
            for wish in reader.wishes.values():
                self.check_wish(wish, stored, complete=reader.life.alive and not wish.cancelled)

    def check_publications(self, stored):
        failed = {
            body for _, bodies, got in self.publications if not got or got[0].failure for body in bodies
        }
        for log in self.world.logs:
            bodies = [body for entry in log.envelopes for body in entry.batch]
            assert len(bodies) == len(set(bodies)), "stored twice"
        last_position = {}
        for life, bodies, receipts in self.publications:
            assert len(receipts) == 1 or not (life.alive or receipts)
            if bodies[0] not in failed:
                position = receipts[0].position
                assert [stored[at][2] for at in range(position - len(bodies) + 1, position + 1)] == bodies
                # Only one that a log failed to store, or that went down with an earlier log, is overtaken.
                if not self.world.on_disk and sum(body == bodies[0] for *_, body in stored.values()) == 1:
                    assert position > last_position.get(life, 0)
                    last_position[life] = position

    def check_wish(self, wish, stored, complete):
        wanted = [
            message
            for message in stored.values()
            if topic_matches(wish.glob, message[1]) and holds(wish.query, self.contents[message[2]])
        ]
        assert wish.received == sorted(set(wish.received)), "repeated, or out of order"
        assert set(wish.received) <= set(wanted), "never asked for"
        if not self.small_log and len(self.world.logs) == 1:
            assert not wish.gaps
        if wish.promised_from is not None:
            end = float("inf") if complete else max((at for at, _, _ in wish.received), default=0)
            missing = {at for at, _, _ in set(wanted) - set(wish.received) if wish.promised_from <= at <= end}
            assert not [at for at in missing if not any(at in gap for gap in wish.gaps)], "lost in silence"


@pytest.fixture(autouse=True)
def narrow_links(monkeypatch):
    """So that a few small messages run out of credit, and a replay takes many pages."""
    monkeypatch.setattr("seshat.overlay.link.to_child.WINDOW", 900)
    monkeypatch.setattr("seshat.overlay.link.to_parent.WINDOW", 900)
    monkeypatch.setattr("seshat.overlay.link.to_parent.MAX_REGISTERED_AT_ONCE", 1)
    monkeypatch.setattr("seshat.broker.log.memory.PAGE_SIZE", 2000)


@pytest.fixture(autouse=True)
def short_isolation(monkeypatch):
    monkeypatch.setattr("seshat.broker.routing.table.PROBATION", 0.5)
    monkeypatch.setattr("seshat.broker.routing.isolation.ROUND_TIME", 0)
    monkeypatch.setattr("seshat.broker.tree.child_interests.FIRST_RETRY", 0.5)


@pytest.fixture(autouse=True)
def low_limits_for_threads(monkeypatch):
    """So that the longer queries and messages take the ways of large ones."""
    monkeypatch.setattr("seshat.overlay.link.to_child.MAX_SMALL_QUERY", 100)
    monkeypatch.setattr("seshat.broker.routing.large_queries.MAX_SMALL_QUERY", 100)
    monkeypatch.setattr("seshat.broker.routing.replay.MAX_ON_LOOP", 38)


@pytest.mark.parametrize("seeds", seed_ranges(300, at_once=50), ids=str)
def test_nothing_is_repeated_reordered_or_lost_in_silence(seeds):
    wishes = [wish for reader in readers_of_checked(Story, seeds) for wish in reader.wishes.values()]
    assert sum(len(wish.received) for wish in wishes) > 100 * len(seeds)
