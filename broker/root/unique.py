"""The setting `unique`: the root drops a message whose key its topic has had lately.

A key is a digest of some of a message's fields, or of all its bytes. Keys are stored with their messages, so
how one is made is part of the stored format. A key counts as seen only once the log has it.
"""

import math
from array import array
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from hashlib import blake2b

from msgspec import Struct

from seshat.filters.batch import Batch
from seshat.filters.index import Index
from seshat.filters.operators.presence import Exists
from seshat.filters.tree import Condition, Field
from seshat.overlay.envelope import Envelope

from ..common.errors import as_config_error
from ..config import Topic
from ..state import parse_field

KEY_SIZE = 16
WHOLE_MESSAGE = "*"
BUCKETS = 256  # keys are forgotten in groups: so many to the time for which they are kept, or to their limit

# JSON can hold the two characters that separate a key's values and fields. XML can hold none of the three.
_ESCAPES = {0: "\x020", 1: "\x021", 2: "\x022"}


class KeyMaker:
    """Makes the keys of messages from the scan that the broker's index has of them."""

    def __init__(self, paths: Sequence[str], index: Index) -> None:
        self._whole = WHOLE_MESSAGE in paths
        self._index = index
        self._fields = _fields_of(paths)
        # The scanner records a field for a query, so each has one, in a partition that is never searched.
        self._handles = [index.add(Condition(Exists.name, field), self) for field in self._fields]
        self._digest = blake2b(repr(list(paths)).encode(), digest_size=KEY_SIZE)  # other fields, other keys

    def keys_of(self, batch: Batch) -> list[bytes | None]:
        """Returns each message's key, or None where one of the fields is missing or empty."""
        if self._whole:
            return [self._key(message) for message in batch]
        keys: list[bytes | None] = []
        for fields in self._index.values(batch, self._fields):
            texts = ["\0".join([value.translate(_ESCAPES) for value in values if value]) for values in fields]
            keys.append(self._key("\1".join(texts).encode()) if all(texts) else None)
        return keys

    def close(self) -> None:
        for handle in self._handles:
            self._index.remove(handle, self)

    def _key(self, data: bytes) -> bytes:
        digest = self._digest.copy()
        digest.update(data)
        return digest.digest()


class KeyBucket(Struct, array_like=True):
    """Keys that were stored at about the same time, and are forgotten together."""

    end: float
    keys: bytearray


class RecentKeys:
    """The keys that one topic has had within its `unique_for`."""

    def __init__(self, maker: KeyMaker, seconds: float, limit: int, warn: Callable[[str], None]) -> None:
        self.maker = maker
        self.buckets: deque[KeyBucket] = deque()
        self._all: set[bytes] = set()
        self._seconds = seconds
        self._limit = limit
        self._warn = warn
        self._first = True

    def change(self, maker: KeyMaker, seconds: float) -> None:
        """Applies new settings. The keys stay: those of other fields never equal a new one, and expire."""
        self.maker.close()
        self.maker, self._seconds, self._first = maker, seconds, True

    def drop_repeats(
        self, envelope: Envelope, keys: Sequence[bytes | None], pending: set[bytes], now: float
    ) -> Envelope:
        """Returns an envelope of the new messages. Their keys join `pending`, those of the same append."""
        self._expire(now)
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
        kept = envelope.take(new)
        kept.duplicates, kept.unique_keys = len(envelope) - len(new), b"".join(new_keys)
        return kept

    def take_back(self, envelope: Envelope, refused: Batch, pending: set[bytes]) -> None:
        """Drops the keys of messages that were refused after `drop_repeats`, so they may be sent again."""
        unwanted = set(self.maker.keys_of(refused))
        envelope.unique_keys = b"".join(key for key in _split(envelope.unique_keys) if key not in unwanted)
        pending -= unwanted

    def add(self, keys: bytes, time: float) -> None:
        self._expire(time)
        buckets, length = self.buckets, self._seconds / BUCKETS
        size = KEY_SIZE * math.ceil(self._limit / BUCKETS)
        for start in range(0, len(keys), size):
            if not buckets or buckets[-1].end < time or len(buckets[-1].keys) >= size:
                buckets.append(KeyBucket(math.ceil(time / length) * length, bytearray()))
            buckets[-1].keys += keys[start : start + size]
        self._all.update(_split(keys))
        while len(self._all) > self._limit:
            self._forget_oldest()
            self._warn("keys are forgotten early, as limits.unique_keys is reached")

    def restore(self, buckets: Sequence[KeyBucket]) -> None:
        self.buckets = deque(buckets)
        self._all = {key for bucket in buckets for key in _split(bytes(bucket.keys))}

    def _expire(self, now: float) -> None:
        while self.buckets and self.buckets[0].end + self._seconds < now:
            self._forget_oldest()

    def _forget_oldest(self) -> None:
        self._all.difference_update(_split(bytes(self.buckets.popleft().keys)))


class UniqueTopics:
    """The recent keys of each topic that has `unique`. Its constructor and `prepare` raise ConfigError."""

    def __init__(
        self, topics: Mapping[str, Topic], index: Index, limit: int, warn: Callable[..., None]
    ) -> None:
        self.recent: dict[str, RecentKeys] = {}
        self._topics: Mapping[str, Topic] = {}
        self._index = index
        self._limit = limit
        self._warn = warn
        self.prepare(topics)()

    def prepare(self, topics: Mapping[str, Topic]) -> Callable[[], None]:
        """Checks the topics of a configuration, and returns what applies them."""
        for name, topic in topics.items():
            with as_config_error(f"topics.{name}.unique: "):
                _fields_of(topic.unique)
        return partial(self._replace, {name: topic for name, topic in topics.items() if topic.unique})

    def _replace(self, topics: Mapping[str, Topic]) -> None:
        for name in self.recent.keys() - topics.keys():
            self.recent.pop(name).maker.close()
        for name, topic in topics.items():
            if topic == self._topics.get(name):
                continue
            maker = KeyMaker(topic.unique, self._index)
            if name in self.recent:
                self.recent[name].change(maker, topic.unique_for)
            else:
                warn = partial(self._warn, topic=name)
                self.recent[name] = RecentKeys(maker, topic.unique_for, self._limit, warn)
        self._topics = topics


def _fields_of(paths: Sequence[str]) -> list[Field]:
    return [parse_field(path) for path in paths if path != WHOLE_MESSAGE]


def _split(keys: bytes) -> Iterator[bytes]:
    return (keys[at : at + KEY_SIZE] for at in range(0, len(keys), KEY_SIZE))
