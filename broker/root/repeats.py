"""`unique`: the keys that each topic has had lately. A key counts as seen only once the log has it."""

import math
from array import array
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

from msgspec import Struct

from seshat.filters.batch import Batch

from ..common.errors import keyed
from ..config import Topic
from .keys import KEY_SIZE, Keys

PERIODS = 256  # keys are forgotten together, in so many parts of their time or of their number


class Period(Struct, array_like=True):
    end: float
    keys: bytearray


class Seen:
    def __init__(self, keys: Keys, seconds: float, most: int, warn: Callable[[str], None]) -> None:
        self.keys = keys
        self.periods: deque[Period] = deque()
        self._all: set[bytes] = set()
        self._seconds = seconds
        self._most = most
        self._warn = warn
        self._first = True

    def sift(
        self, batch: Batch, keys: Sequence[bytes | None], pending: set[bytes], now: float
    ) -> tuple[Batch, bytes]:
        """The messages that are new, and their keys. Those join `pending`, the keys of the same append."""
        self.expire(now)
        if self._first and not any(keys):
            self._warn(
                "the first messages lack a field of unique, so they are never repeats; is it misspelt?"
            )
        self._first = False
        new, new_keys = array("I"), []
        for at, key in enumerate(keys):
            if key is None:
                new.append(at)
            elif key not in self._all and key not in pending:
                pending.add(key)
                new.append(at)
                new_keys.append(key)
        return batch if len(new) == len(batch) else batch.take(new), b"".join(new_keys)

    def add(self, keys: bytes, time: float) -> None:
        self.expire(time)
        periods, length = self.periods, self._seconds / PERIODS
        size = KEY_SIZE * math.ceil(self._most / PERIODS)
        for start in range(0, len(keys), size):
            if not periods or periods[-1].end < time or len(periods[-1].keys) >= size:
                periods.append(Period(math.ceil(time / length) * length, bytearray()))
            periods[-1].keys += keys[start : start + size]
        self._all.update(_split(keys))
        while len(self._all) > self._most:
            self._forget()
            self._warn("keys are forgotten early, as limits.unique_keys is reached")

    def recall(self, periods: Sequence[Period]) -> None:
        self.periods = deque(periods)
        self._all = {key for period in periods for key in _split(bytes(period.keys))}

    def expire(self, now: float) -> None:
        while self.periods and self.periods[0].end + self._seconds < now:
            self._forget()

    def _forget(self) -> None:
        self._all.difference_update(_split(bytes(self.periods.popleft().keys)))


def unique_topics(topics: Mapping[str, Topic], most: int, warn: Callable[..., None]) -> dict[str, Seen]:
    def seen(name: str, topic: Topic) -> Seen:
        with keyed(f"topics.{name}.unique: "):
            return Seen(Keys(topic.unique), topic.unique_for, most, partial(warn, topic=name))

    return {name: seen(name, topic) for name, topic in topics.items() if topic.unique}


def _split(keys: bytes) -> Iterator[bytes]:
    return (keys[at : at + KEY_SIZE] for at in range(0, len(keys), KEY_SIZE))
