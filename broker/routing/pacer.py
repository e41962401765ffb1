"""The option `--every`: for each key, the first change passes at once, then the latest of each interval."""

import heapq
from array import array
from collections.abc import Callable
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from seshat.filters.batch import Batch
from seshat.overlay.changes import KEY, UNKEPT
from seshat.overlay.envelope import Envelope

from ..common.scheduler import Scheduler
from .changes import Changes, KeyChange
from .delivery import RENDER_BUDGET, RoutedBatch

KEY_COST = 256  # the objects around a key that is being paced
MIN_DELAY = 0.01  # so that the keys that are due at about the same time are sent together
FLUSH_SIZE = 256 << 10  # in one iteration of the event loop

TopicKey = tuple[str, bytes]


class HeldChange(NamedTuple):
    position: int
    topic: str
    key: bytes
    reason: str | None
    message: bytes
    headers: bytes

    @property
    def size(self) -> int:
        return len(self.message) + len(self.headers)


@dataclass(slots=True)
class PacedKey:
    told_gone: bool  # the last that the subscriber heard of the key
    held: HeldChange | None = None


class Pacer:
    """Paces one subscription's changes. `size` is the memory that this takes."""

    def __init__(
        self, name: str, interval: float, scheduler: Scheduler, send: Callable[[Changes], None]
    ) -> None:
        self.size = 0
        self._name = name
        self._interval = interval
        self._scheduler = scheduler
        self._send = send
        self._keys: dict[TopicKey, PacedKey] = {}
        self._due: list[tuple[float, TopicKey]] = []  # a heap, with one item for each of the keys
        self._snapshot_due = 0.0
        self._wakes_at: float | None = None
        self._full = False

    def snapshot_sent(self) -> None:
        """Begins the interval of all keys that the snapshot had."""
        self._snapshot_due = self._scheduler.time() + self._interval

    def add(self, changes: Changes, entering: "array[int]") -> None:
        """Sends or holds changes. `entering` are the rows whose key did not match before."""
        now, envelope = self._scheduler.time(), changes.batch.envelope
        new_rows = set(entering) if now < self._snapshot_due else None
        passed = Changes(self._name, changes.batch, array("I"), array("I"))
        for change in changes:
            key = envelope.topic, change.key
            if paced := self._keys.get(key):
                self._hold(paced, envelope, change)
            elif new_rows is not None and change.row not in new_rows:
                self._hold(self._begin(key, self._snapshot_due, told_gone=False), envelope, change)
            else:
                self._begin(key, now + self._interval, told_gone=bool(change.reason))
                (passed.gone if change.reason else passed.messages).append(change.row)
        self._set_timer()
        if passed.messages or passed.gone:
            self._send(passed)

    def set_full(self, full: bool) -> None:
        """Keeps what is due while the subscriber is full. Later changes may then still replace it."""
        self._full = full
        self._set_timer()

    def clear(self) -> None:
        self._keys, self._due, self.size = {}, [], 0

    def _begin(self, key: TopicKey, due: float, *, told_gone: bool) -> PacedKey:
        paced = self._keys[key] = PacedKey(told_gone)
        heapq.heappush(self._due, (due, key))
        self.size += KEY_COST + len(key[1])
        return paced

    def _hold(self, paced: PacedKey, envelope: Envelope, change: KeyChange) -> None:
        if paced.held:
            self.size -= paced.held.size
        batch, (row, position, key, reason) = envelope.batch, change
        if not reason:
            headers = batch.headers[row] if batch.headers else b""
            paced.held = HeldChange(position, envelope.topic, key, None, batch[row], headers)
            self.size += paced.held.size
        else:
            paced.held = (
                None if paced.told_gone else HeldChange(position, envelope.topic, key, reason, b"", b"")
            )

    def _set_timer(self) -> None:
        if self._due and not self._full and (self._wakes_at is None or self._due[0][0] < self._wakes_at):
            self._wakes_at = due = self._due[0][0]
            self._scheduler.call_later(max(MIN_DELAY, due - self._scheduler.time()), lambda: self._wake(due))

    def _wake(self, due: float) -> None:
        if due == self._wakes_at:  # or an earlier timer has taken its place
            self._flush()

    def _flush(self) -> None:
        now, ready, size = self._scheduler.time(), [], 0
        while self._due and self._due[0][0] <= now and size < FLUSH_SIZE and not self._full:
            _, key = heapq.heappop(self._due)
            size += KEY_COST + len(key[1])
            self.size -= KEY_COST + len(key[1])
            if held := self._keys.pop(key).held:
                ready.append(held)
                size += held.size
                self.size -= held.size
                self._begin(key, now + self._interval, told_gone=bool(held.reason))
        if size >= FLUSH_SIZE:
            self._scheduler.call_soon(self._flush)
        else:
            self._wakes_at = None
            self._set_timer()
        for topic, run in groupby(sorted(ready), attrgetter("topic")):
            if self._keys:  # or sending has ended the subscription
                self._send(self._changes_of(topic, list(run)))

    def _changes_of(self, topic: str, run: list[HeldChange]) -> Changes:
        columns = {
            KEY: Batch.of(held.key for held in run),
            UNKEPT: Batch.of((held.reason or "").encode() for held in run),
        }
        batch = Batch.of([held.message for held in run], [held.headers for held in run])
        envelope = Envelope(topic, batch, array("q", [held.position for held in run]), columns=columns)
        messages = array("I", [row for row, held in enumerate(run) if not held.reason])
        gone = array("I", [row for row, held in enumerate(run) if held.reason])
        return Changes(self._name, RoutedBatch(envelope, RENDER_BUDGET, False), messages, gone)
