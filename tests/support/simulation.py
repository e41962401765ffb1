"""A tree of real routers and link ends, on a made-up clock and made-up wires."""

import heapq
import itertools
import os
from functools import partial
from random import Random

import pytest

from seshat.broker.access.grants import UNLIMITED
from seshat.broker.config import Config, Limits
from seshat.broker.log import MemoryLog, StorageError
from seshat.broker.root import Root
from seshat.broker.routing.router import Router
from seshat.broker.state import CurrentState
from seshat.broker.tree.child_broker import ChildBroker
from seshat.filters.index import Index
from seshat.overlay.link import TICK, Failover, LinkSettings, LinkToChild, LinkToParent, Uplink
from seshat.overlay.report import Report
from seshat.overlay.stream import LogInfo

LIMITS = Limits()
SETTINGS = LinkSettings("simulated", False, LIMITS.message_size, LIMITS.query_length)


def seed_ranges(usual, at_once):
    """Returns the seeds to play, in ranges that are one test each.

    All but the first two ranges are marked slow, unless SESHAT_SEEDS gives the number of seeds.
    """
    given = os.environ.get("SESHAT_SEEDS")
    ranges = [range(first, first + at_once) for first in range(0, int(given or usual), at_once)]
    return ranges[:2] + [pytest.param(each, marks=() if given else pytest.mark.slow) for each in ranges[2:]]


def readers_of_checked(story_class, seeds):
    """Plays and checks the story of each seed, and yields its readers. A failure names the seed."""
    for seed in seeds:
        story = story_class(seed)
        try:
            story.play()
            story.check()
        except Exception as failure:
            failure.add_note(f"seed {seed}")
            raise
        yield from story.readers


def outcome_of(work):
    try:
        return work()
    except Exception as error:
        return error


class Clock:
    def __init__(self):
        self.now = 0.0
        self._events, self._order = [], itertools.count()

    def call_soon(self, callback):
        self.call_later(0, callback)

    def call_later(self, delay, callback):
        self.call_at(self.now + delay, callback)

    def call_in_thread(self, work, then):
        self.call_later(0.01, lambda: then(outcome_of(work)))

    def call_at(self, time, callback):
        heapq.heappush(self._events, (time, next(self._order), callback))

    def run(self, seconds):
        end = self.now + seconds
        while self._events and self._events[0][0] <= end:
            self.now, _, callback = heapq.heappop(self._events)
            callback()
        self.now = end


class Life:
    """One run of a broker's process. Its scheduled callbacks are dropped when it ends."""

    def __init__(self, clock, chance):
        self.alive = True
        self._clock, self._chance = clock, chance

    def time(self):
        """Returns the time, which sometimes jumps so that work seems slow and is split into slices."""
        return self._clock.now + 0.05 * (self._chance.random() < 0.1)

    def call_soon(self, callback):
        self.call_later(0, callback)

    def call_later(self, delay, callback):
        self._clock.call_later(delay, lambda: self.alive and callback())

    def call_in_thread(self, work, then):
        outcome = outcome_of(work)  # now, so that it misses whatever changes before it ends
        self.call_later(self._chance.choice([0, 0.002, 0.1]), lambda: then(outcome))


class Wire:
    """One direction of a connection: in order, late, in arbitrary pieces, and perhaps never."""

    def __init__(self, world, life, on_close=None):
        self.world, self.life, self.on_close = world, life, on_close
        self.end = self.far = None
        self.mute = self._suspended = False
        self._arrival = 0.0

    def write(self, data):
        cut = self.world.chance.randrange(len(data)) if self.world.chance.random() < 0.1 else 0
        for piece in filter(None, (data[:cut], data[cut:])):
            self._later(partial(self.far.arrive, piece))

    def gather(self):
        pass

    def close(self, reason):
        self._later(self.far.break_off)
        self.world.reasons.add(reason)
        if self.on_close:
            self.on_close()

    def arrive(self, data):
        if self.life.alive and not self.end.ended:
            self.end.feed(data)
            self._work()

    def suspend(self):
        self._suspended = True

    def proceed(self):
        self._suspended = False
        self._work()

    def _work(self):
        while not self._suspended and self.end.step():
            pass

    def break_off(self):
        if self.life.alive:
            self.end.end("closed")

    def tick(self):
        if not self.end.ended:
            self.end.tick()
            self.life.call_later(TICK, self.tick)

    def _later(self, event):
        chance, clock = self.world.chance, self.world.clock
        delay = chance.uniform(0, 0.4 if chance.random() < 0.02 and self.world.stormy else 0.01)
        self._arrival = max(self._arrival, clock.now + delay)
        clock.call_at(self._arrival, lambda: self.mute or event())


class SlowLog(MemoryLog):
    """A log that acts like one on disk: it answers later, may fail, and outlives the root.

    It evicts nothing.
    """

    def __init__(self, world, retain, *, on_disk):
        super().__init__(retain, retain_for=1e9)
        number = len(world.logs)
        self.info = LogInfo(f"log-{number}", (number + 1) * 10**6, on_disk)
        self._tail.first, self._tail.head = self.info.start, self.info.start - 1
        self.world, self.envelopes = world, []
        self.times = {}  # when the root asked for each envelope to be appended, by its id
        world.logs.append(self)

    def attach(self, root, life):
        self._follower, self._life = root, life
        for envelope in self.envelopes:
            root.committed(envelope)

    def append(self, envelopes, since, then):
        def commit():
            if self.info.on_disk and self.world.stormy and self.world.chance.random() < 0.02:
                then(StorageError("the disk is full"))
            else:
                self.envelopes += envelopes
                super(SlowLog, self).append(envelopes, since, then)

        self.times |= {id(envelope): self.world.clock.now for envelope in envelopes}
        self._eventually(commit)

    def read(self, first, then):
        self._eventually(partial(super().read, first, then))

    def _eventually(self, work):
        if self.info.on_disk:
            self._life.call_later(self.world.chance.uniform(0, 0.02), work)
        else:
            work()


class SimulatedBroker:
    def __init__(self, world, mirror=False):
        self.world, self.mirror, self.parents = world, mirror, []

    def start(self):
        self.life = Life(self.world.clock, self.world.chance)
        self.router = Router(self.life, Index())
        self.wires = []
        self._connected_for = 0.0
        if self.parents:
            self.router.upstream = self.uplink = Uplink(
                self.router, self.router.id, self.router.admission.admit_page, mirror=self.mirror
            )
            self._failover = Failover(self.parents)
            self.life.call_soon(self._dial)
        else:
            log, clock = self.world.next_log(), self.world.clock
            state = CurrentState(
                self.world.config, self.router.index, lambda *_, **__: None, lambda: clock.now
            )
            self.router.upstream = root = Root(self.router, log, self.life, state=state)
            log.attach(root, self.life)
            root.start()

    def kill(self):
        self.life.alive = False
        for wire in self.wires:
            wire.mute = True
            if self.world.chance.random() < 0.7:  # else the machine vanished, and only silence tells
                wire.far.break_off()

    def _dial(self):
        parent = self._failover.next_address()
        if not parent.life.alive:
            self._redial()
            return
        up, down = Wire(self.world, self.life, self._redial), Wire(self.world, parent.life)
        up.far, down.far = down, up
        self.wires.append(up)
        parent.wires.append(down)
        down.end = LinkToChild(
            down, lambda child, at=parent.router: ChildBroker(at, child, UNLIMITED, LIMITS), SETTINGS
        )
        up.end = LinkToParent(up, self.uplink, lambda: Report("simulated"), SETTINGS)
        for wire in (up, down):
            wire.life.call_later(TICK, wire.tick)
        self._watch(up.end, 0.0)

    def _watch(self, link, orphaned_for):
        if self._failover.should_leave(orphaned_for):
            link.leave("orphaned")
        if not link.ended:
            self._connected_for += 0.25 * self.router.root_status.connected
            self.life.call_later(
                0.25, partial(self._watch, link, (orphaned_for + 0.25) * link.parent_is_orphan)
            )

    def _redial(self):
        self.life.call_later(self._failover.delay_after(self._connected_for) + 0.001, self._dial)
        self._connected_for = 0.0


class World:
    config = Config()

    def __init__(self, chance, *, retain, on_disk, config=config):
        self.config = config
        self.chance, self.clock = chance, Clock()
        self.retain, self.on_disk = retain, on_disk
        self.logs, self.reasons = [], set()
        self.stormy = True
        self.brokers = [SimulatedBroker(self)]
        for _ in range(chance.randint(1, 6)):
            self.brokers.append(SimulatedBroker(self, mirror=chance.random() < 0.15))
        for number, broker in enumerate(self.brokers[1:], 1):
            # One parent is nearer the root. The others may be anywhere, below it too.
            broker.parents = [chance.choice(self.brokers[max(0, number - 2) : number])]
            broker.parents += chance.sample(self.brokers, chance.randint(0, 2))
            chance.shuffle(broker.parents)
        for broker in self.brokers:
            broker.start()

    def next_log(self):
        if not (self.on_disk and self.logs):
            SlowLog(self, self.retain, on_disk=self.on_disk)
        return self.logs[-1]


class Chain(World):
    """A root, its child and its grandchild, with no failures."""

    def __init__(self, on_disk):
        self.chance, self.clock = Random(0), Clock()
        self.retain, self.on_disk, self.stormy = 1 << 20, on_disk, False
        self.logs, self.reasons = [], set()
        self.brokers = [SimulatedBroker(self) for _ in range(3)]
        for depth, broker in enumerate(self.brokers):
            broker.parents = self.brokers[:depth][-1:]
            broker.start()
        self.clock.run(0)
