"""One topic's table in plain Python. It defines what the compiled table does, and stands in for it."""

import math
from array import array
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import repeat

import msgspec
from sortedcontainers import SortedDict

from seshat.filters.batch import Batch

from .rows import KEY_COST, ChangeRows, FormerRows, KeptRows


@dataclass(slots=True)
class KeptMessage:
    """The latest message of one key."""

    key: bytes
    message: bytes
    headers: bytes
    position: int = 0
    time: float = 0.0
    expiry: float = math.inf
    ended: float = math.inf  # the position that replaced or removed it

    @property
    def size(self) -> int:
        return KEY_COST + len(self.key) + len(self.message) + len(self.headers)


class PlainTable:
    """The latest message of each key. While snapshots are open, it retains what they have yet to read."""

    def __init__(self) -> None:
        self.size = 0
        self.retained_size = 0
        self.by_key: dict[bytes, KeptMessage] = {}
        self._by_position: SortedDict[int, KeptMessage] = SortedDict()
        self._by_expiry: SortedDict[tuple[float, int], KeptMessage] = SortedDict()
        self._retained: deque[KeptMessage] = deque()
        self._newest_snapshot = 0

    def __len__(self) -> int:
        return len(self.by_key)

    def draft(self) -> "PlainDraft":
        return PlainDraft(self)

    def apply(self, rows: ChangeRows, first: int, time: float, expiries: "array[float] | None") -> None:
        """Makes changes that have consecutive positions from `first` on."""
        for at, (key, message, headers, unkept) in enumerate(_each(rows)):
            if former := self.by_key.pop(key, None):
                self._end(former, first + at)
            if key and not unkept:
                expiry = expiries[at] if expiries else math.inf
                self._add(KeptMessage(key, message, headers, first + at, time, expiry))

    def restore(self, rows: KeptRows) -> None:
        """Adds the messages of those keys that it does not have."""
        columns = rows.keys, rows.messages, rows.messages.headers or repeat(b""), *rows[2:]
        for kept in map(KeptMessage, *columns):
            if kept.key not in self.by_key:
                self._add(kept)

    def sort(self) -> None:
        """Does at once the work that `restore` may have left for the next `read`."""

    def read(self, after: int, last: int, as_of: int, size: int) -> tuple[KeptRows, int]:
        """Returns the messages in a range of positions that were current at `as_of`, and how far it has got.

        It stops at the message that takes it to `size` bytes.
        """
        found = []
        for position in self._by_position.irange(after + 1, last):
            if (kept := self._by_position[position]).ended > as_of:
                found.append(kept)
                if (size := size - kept.size) <= 0:
                    last = position
                    break
        return KeptRows(
            Batch.of(kept.key for kept in found),
            _messages_of(found),
            array("q", [kept.position for kept in found]),
            array("d", [kept.time for kept in found]),
            array("d", [kept.expiry for kept in found]),
        ), last

    def expired(self, now: float, size: int) -> Batch:
        """Returns the keys of expired messages, in no particular order, up to about `size` bytes of them."""
        keys = []
        for (expiry, _), kept in self._by_expiry.items():
            if expiry > now or size <= 0:
                break
            keys.append(kept.key)
            size -= kept.size
        return Batch.of(keys)

    def retain(self, oldest: int, newest: int) -> None:
        """Sets the positions of the oldest and the newest open snapshot, which are 0 if none is open."""
        self._newest_snapshot = newest
        while self._retained and (not oldest or self._retained[0].ended <= oldest):
            kept = self._by_position.pop(self._retained.popleft().position)
            self.retained_size -= kept.size

    def _add(self, kept: KeptMessage) -> None:
        self.by_key[kept.key] = self._by_position[kept.position] = kept
        self.size += kept.size
        if kept.expiry < math.inf:
            self._by_expiry[kept.expiry, kept.position] = kept

    def _end(self, kept: KeptMessage, position: int) -> None:
        self.size -= kept.size
        self._by_expiry.pop((kept.expiry, kept.position), None)
        if kept.position <= self._newest_snapshot:
            kept.ended = position
            self._retained.append(kept)
            self.retained_size += kept.size
        else:
            del self._by_position[kept.position]


class PlainDraft:
    """A table as it will be after changes that are not committed yet. The table itself stays as it is."""

    def __init__(self, table: PlainTable) -> None:
        self.count = len(table)
        self.size = table.size
        self._table = table
        self._changed: dict[bytes, KeptMessage | None] = {}

    def change(self, rows: ChangeRows, max_count: int, max_size: int) -> FormerRows:
        """Adds changes. A new key is refused past either limit, unless its message has just removed one."""
        formers, refused, void, has_removed = [], [], [], False
        for at, (key, message, headers, unkept) in enumerate(_each(rows)):
            former = self._changed.get(key, self._table.by_key.get(key))
            kept = KeptMessage(key, message, headers) if key and not unkept else None
            formers.append(former or KeptMessage(b"", b"", b""))
            if former:
                self.count, self.size, self._changed[key] = self.count - 1, self.size - former.size, None
            elif not message:
                void.append(at)
            if kept and (
                former or has_removed or (self.count < max_count and self.size + kept.size <= max_size)
            ):
                self.count, self.size, self._changed[key] = self.count + 1, self.size + kept.size, kept
            elif kept:
                refused.append(at)
            has_removed = not message and (has_removed or bool(former))
        return FormerRows(
            _messages_of(formers),
            array("d", [former.time for former in formers]),
            refused,
            void,
        )


def json_keys(parts: Sequence[Batch]) -> tuple[Batch, list[int]]:
    """Joins each row's texts to a JSON array. Also returns the rows that lack one, whose keys are empty."""
    keys = [
        msgspec.json.encode([text.decode() for text in texts]) if all(texts) else b""
        for texts in zip(*parts, strict=True)
    ]
    return Batch.of(keys), [at for at, key in enumerate(keys) if not key]


def _each(rows: ChangeRows) -> Iterable[tuple[bytes, bytes, bytes, bytes]]:
    return zip(
        rows.keys,
        rows.messages,
        rows.messages.headers or repeat(b""),
        rows.unkept or repeat(b""),
        strict=False,
    )


def _messages_of(found: list[KeptMessage]) -> Batch:
    return Batch.of([kept.message for kept in found], [kept.headers for kept in found])
