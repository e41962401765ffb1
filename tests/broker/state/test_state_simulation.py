"""Keyed topics on random trees under random faults, judged by a dictionary that the plain evaluator keeps.

SESHAT_SEEDS=10000 scripts/test tests/broker/state/test_state_simulation.py runs more of them.
"""

import functools
import itertools
import json
import random
from datetime import UTC, datetime
from typing import NamedTuple

import pytest

from seshat.broker.access.grants import UNLIMITED, Grants
from seshat.broker.config import make_config
from seshat.broker.routing.changes import ChangeOptions
from seshat.broker.routing.subscriber import Since, Subscriber
from seshat.broker.routing.watch import Watch
from seshat.filters.batch import Batch
from seshat.filters.evaluator import evaluate
from seshat.filters.scan import parse_message
from seshat.filters.syntax import parse
from seshat.overlay.envelope import Envelope
from seshat.overlay.interest import Interest
from seshat.overlay.topics import topic_matches
from support.simulation import LIMITS, World, readers_of_checked, seed_ranges

KEYED = {"key": ["@id"], "expires": "@stale", "delete": "@op = drop", "removes": "@replaces"}
CONFIG = make_config({"topics": {"rail": KEYED, "road": KEYED}})
QUERIES = ["*", "a > 1", "a > 3", "a > 3 & b = x", "a = 2", "b = y | a < 1", "NOT a > 3"]
RESTRICTIONS = ["*", "*", "b = x"]
OPTIONS = [
    *[ChangeOptions(current=True)] * 4,
    ChangeOptions(current=True, every=0.5),
    ChangeOptions(gone=True),
    ChangeOptions(entering=True),
    ChangeOptions(gone=True, entering=True),
]

tree_of = functools.cache(parse)


@functools.cache
def holds(query, content):
    return evaluate(tree_of(query), parse_message(f"<m>{content}</m>".encode())) is True


class Sent(NamedTuple):
    """What the story knows of a message, without asking the broker."""

    key: str | None
    content: str
    expiry: float
    deletes: bool
    removes: list


class Step(NamedTuple):
    """One position of a log: the key that it changed, and all that was kept after it."""

    position: int
    key: tuple
    before: bytes | None
    reason: str
    kept: dict


class Reader:
    """A client with one subscription, and all that it was told."""

    def __init__(self, story, broker):
        chance, log = story.chance, story.world.logs[-1]
        self.story, self.life, self.events, self.gaps = story, broker.life, [], []
        self.query, self.restriction = chance.choice(QUERIES), chance.choice(RESTRICTIONS)
        self.glob, self.options = chance.choice(["*", "rail", "r*"]), chance.choice(OPTIONS)
        self.start = None if self.options.current else chance.randint(log.info.start, log.head + 1)
        grants = Grants("reader", subscribe=("*",), restrict=tree_of(self.restriction))
        self.subscriber = Subscriber(broker.router, self, grants, LIMITS.subscriptions)
        watch = Watch("it", self.glob, self.options, self, broker.life, LIMITS.pending)
        interest, since = (
            Interest(self.glob, tree_of(self.query), changes=True),
            self.start and Since(self.start),
        )
        self.subscriber.subscribe("it", interest, since, lambda _: None, watch=watch)

    def deliver_changes(self, changes):
        envelope = changes.batch.envelope
        for row, position, key, reason in changes:
            self.events.append((position, (envelope.topic, *json.loads(key)), reason or envelope.batch[row]))

    def live(self, name, position):
        self.events.append((position, None, "LIVE"))

    def reset(self, name):
        self.events.append((None, None, "RESET"))

    def gap(self, name, first, last):
        self.gaps.append(range(first, last + 1))

    def subscription_lost(self, name, code, text):
        raise AssertionError(text)

    def wants(self, key, body):
        content = body and self.story.sent[body].content
        return (
            bool(body)
            and topic_matches(self.glob, key[0])
            and holds(self.query, content)
            and holds(self.restriction, content)
        )

    def matches_in(self, kept):
        return {key: body for key, body in kept.items() if self.wants(key, body)}

    def check_picture(self, kept_at, final):
        """Applies the events to a dictionary, which must be true after each. With `every`, it may lag."""
        held, live, latest = {}, False, 0
        for position, key, what in self.events:
            if what == "RESET":
                held, live, latest = {}, False, 0
                continue
            if what == "LIVE":
                assert not live and position >= latest
                live = True
            elif isinstance(what, str):
                assert live and held.pop(key)
            else:
                assert live or key not in held
                held[key] = what
            if what == "LIVE" or not (live and self.options.every):
                assert position > latest or what == "LIVE"
                assert not live or held == self.matches_in(kept_at(position))
            latest = position
        assert not self.gaps
        assert not self.life.alive or (live and held == self.matches_in(final))

    def check_stream(self, steps):
        expected = []
        for position, key, before, reason, kept in steps:
            had, has = self.wants(key, before), self.wants(key, kept.get(key))
            if has and not (had and self.options.entering):
                expected.append((position, key, kept[key]))
            elif had and not has and self.options.gone:
                expected.append((position, key, reason))
        missing = set(expected) - set(self.events)
        assert self.events == [event for event in expected if event not in missing]
        if self.life.alive:
            assert all(at < self.start or any(at in gap for gap in self.gaps) for at, _, _ in missing)


class Story:
    def __init__(self, seed):
        self.chance = chance = random.Random(seed)
        small_log, on_disk = chance.random() < 0.25, chance.random() < 0.4
        self.root_may_die = on_disk or chance.random() < 0.3
        self.world = World(chance, retain=8000 if small_log else 1 << 30, on_disk=on_disk, config=CONFIG)
        self.readers, self.sent, self.numbers = [], {}, itertools.count()
        self.keys = [f"k{n}" for n in range(chance.choice([2, 8, 30]))]

    def play(self):
        events = {self.publish: 12, self.subscribe: 4, self.cut: 2, self.stall: 2, self.crash: 1}
        for event in self.chance.choices(list(events), list(events.values()), k=50):
            broker = self.chance.choice(self.world.brokers)
            if broker.life.alive:
                event(broker)
            self.world.clock.run(self.chance.choice([0, 0, 0.003, 0.02, 0.3]))
        self.world.stormy = False
        self.world.clock.run(7)  # a silent link has ended by then
        while not all(broker.router.root_status.connected for broker in self.world.brokers):
            assert self.world.clock.now < 100
            self.world.clock.run(1)
        self.world.clock.run(7)

    def message(self):
        chance = self.chance
        sent = Sent(
            chance.choice(self.keys) if chance.random() < 0.95 else None,
            f"<a>{chance.randrange(6)}</a><b>{chance.choice('xy')}</b>",
            round(self.world.clock.now + 1 + chance.uniform(-1, 2), 3) if chance.random() < 0.2 else 1e9,
            chance.random() < 0.05,
            chance.sample(self.keys, 2) if chance.random() < 0.08 else [],
        )
        attributes = {
            "n": next(self.numbers) + 1,
            "id": sent.key,
            "stale": datetime.fromtimestamp(sent.expiry, UTC).isoformat(),
            "op": sent.deletes and "drop",
            "replaces": " ".join(sent.removes),
        }
        tag = " ".join(f'{name}="{value}"' for name, value in attributes.items() if value)
        self.sent[body := f"<m {tag}>{sent.content}</m>".encode()] = sent
        return body

    def publish(self, broker):
        bodies = [self.message() for _ in range(self.chance.randint(1, 8))]

        def settled(receipt):
            assert receipt.failure or receipt.accepted == len(bodies)

        topic = self.chance.choice(["rail", "rail", "road", "sea"])
        broker.router.publish(Envelope(topic, Batch.of(bodies)), UNLIMITED, settled)

    def subscribe(self, broker):
        self.readers.append(Reader(self, broker))

    def cut(self, broker):
        for wire in [wire for wire in broker.wires if not wire.end.ended][:1]:
            wire.mute, wire.far.mute = True, wire.far.mute or self.chance.random() < 0.7
            if self.chance.random() < 0.7:
                wire.break_off()

    def stall(self, broker):
        seconds = self.chance.uniform(0, 2)
        if self.readers and self.chance.random() < 0.6:
            reader = self.chance.choice(self.readers[-2:])
            reader.life.call_soon(lambda: reader.subscriber.set_full(True))
            reader.life.call_later(seconds, lambda: reader.subscriber.set_full(False))
        else:
            broker.router.pause(who := object())
            broker.life.call_later(seconds, lambda: broker.router.resume(who))

    def crash(self, broker):
        if broker.parents or self.root_may_die:
            broker.kill()
            self.world.clock.call_later(self.chance.uniform(0, 3), broker.start)

    def steps_of(self, log):
        """Follows a log with a dictionary. It takes from the root only the rows of expiries and removals."""
        kept = {}
        for envelope in (each for each in log.envelopes if each and each.topic != "sea"):
            removed, now = [], log.times[id(envelope)]
            for position, body, key in zip(
                envelope.positions, envelope.batch, envelope.columns["key"], strict=True
            ):
                sent = self.sent.get(body)
                key = (envelope.topic, sent.key) if sent else (envelope.topic, *json.loads(key))
                before, kept = kept.get(key), {each: kept[each] for each in kept if each != key}
                if not sent and envelope.batch.size:
                    assert before
                    removed.append(key[1])
                    reason = "removed"
                elif not sent:
                    assert self.sent[before].expiry <= now
                    reason = "expired"
                else:
                    assert set(removed) <= set(sent.removes)
                    assert not any((envelope.topic, each) in kept for each in sent.removes)
                    removed, reason = (
                        [],
                        "removed" if sent.deletes else "expired" if sent.expiry <= now else "left",
                    )
                    if sent.key and reason == "left":
                        kept[key] = body
                yield Step(position, key, before, reason, kept)

    def check(self):
        by_log = [list(self.steps_of(log)) for log in self.world.logs]
        steps, final = [step for each in by_log for step in each], by_log[-1][-1].kept if by_log[-1] else {}
        assert all(self.sent[body].expiry > self.world.clock.now for body in final.values())

        def kept_at(position):
            of_log = by_log[(position + 1) // 10**6 - 1]
            return next((step.kept for step in reversed(of_log) if step.position <= position), {})

        for reader in self.readers:
            if reader.options.current:
                reader.check_picture(kept_at, final)
            else:
                reader.check_stream(steps)


@pytest.fixture(autouse=True)
def narrow_everything(monkeypatch):
    """So that a few small messages run out of credit, and a snapshot or a replay takes many pages."""
    monkeypatch.setattr("seshat.overlay.link.to_child.WINDOW", 1500)
    monkeypatch.setattr("seshat.overlay.link.to_parent.WINDOW", 1500)
    monkeypatch.setattr("seshat.broker.log.memory.PAGE_SIZE", 3000)
    monkeypatch.setattr("seshat.broker.state.snapshots.READ_SIZE", 300)
    monkeypatch.setattr("seshat.broker.routing.snapshot.MAX_WAITING", 5000)


@pytest.fixture(autouse=True)
def longer_queries_count_as_large(monkeypatch):
    monkeypatch.setattr("seshat.broker.state.snapshots.MAX_SMALL_QUERY", 100)
    monkeypatch.setattr("seshat.broker.routing.snapshot.MAX_SMALL_QUERY", 100)


@pytest.mark.parametrize("seeds", seed_ranges(200, at_once=25), ids=str)
def test_every_subscriber_holds_exactly_the_kept_messages_that_match(seeds):
    events = [what for reader in readers_of_checked(Story, seeds) for _, _, what in reader.events]
    assert set(events) >= {"LIVE", "left", "removed", "expired"}
