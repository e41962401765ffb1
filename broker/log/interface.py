"""What every log does. Answers come by callback, at once if they can, and always on the event loop."""

import secrets
from collections.abc import Callable, Sequence
from time import monotonic, time_ns
from typing import Protocol

from msgspec import Struct, field

from seshat.filters.batch import Batch
from seshat.overlay.stream import LogInfo, Numbered, Page, Receipt, Ticket

from ..storage import StorageError

PAGE_SIZE = 1 << 20  # a read ends with the batch that takes it past this many bytes
OVERHEAD = 640  # the objects around one batch, which outweigh a lone small message


class OvertakenError(StorageError):
    """Another writer appended first. Its entries have been handed over, so ours must be judged again."""

    def __init__(self) -> None:
        super().__init__("another root wrote first")


class Entry(Struct):
    """A batch, with what the root must know of it after a restart, or at another root. It may be empty."""

    topic: str
    batch: Batch
    ticket: Ticket | None = None
    duplicates: int = 0  # how many repeats were dropped from the publication
    keys: bytes = b""  # by which later messages are repeats of these
    first: int = 0  # the log sets it; the batch's other messages follow by one
    time: float = 0.0  # the log sets it
    since: float = field(default_factory=monotonic)  # when its publisher began to wait

    def numbered(self) -> Numbered:
        return Numbered(self.topic, self.batch, range(self.first, self.first + len(self.batch)))

    def receipt(self) -> Receipt:
        count = len(self.batch)
        return Receipt(count, duplicates=self.duplicates, position=count and self.first + count - 1)


class LogReport(Struct):
    id: str
    kind: str
    first: int
    bytes: int
    seconds: float  # how far back it reaches


class Follower(Protocol):
    paused: bool  # it wants no entries of other writers for now

    def summary(self) -> bytes:
        """What it remembers of all entries so far. A log keeps that when it evicts them."""

    def recall(self, summary: bytes) -> None:
        """Takes the place of the entries up to that summary. Those after it follow, also as a log opens."""

    def passed(self, position: int, *, lost: bool) -> None:
        """The head has moved with no entries: there were none, or they were evicted before it had them."""

    def committed(self, entry: Entry) -> None:
        """Every new entry, in order, whoever appended it. For our own it is the same object."""


class Log(Protocol):
    @property
    def info(self) -> LogInfo: ...

    @property
    def first(self) -> int:
        """Nothing from this position on has been evicted."""

    @property
    def head(self) -> int:
        """Everything up to this position has been committed."""

    async def open(self, follower: Follower) -> None: ...

    async def close(self) -> None: ...

    def append(self, entries: Sequence[Entry], then: Callable[[StorageError | None], None]) -> None:
        """Commits all of the entries or none. The next append waits until `then` has been called."""

    def refresh(self, then: Callable[[], None]) -> None:
        """Calls back, in order, once the head takes in all that any writer had committed by now."""

    def read(self, first: int, then: Callable[[Page], None]) -> None:
        """The page from `first` on. One that ends near the head ends at it, or no reader would catch up."""

    def locate(self, time: float, then: Callable[[int], None]) -> None:
        """The first position given out from `time` on: one below `first`, if that has been evicted."""

    def would_evict(self, position: int, size: int) -> bool:
        """Whether appending so many bytes would push out that position."""

    def report(self) -> LogReport: ...


def cost_of(batch: Batch) -> int:
    """The bytes that keeping it takes."""
    return len(batch.data) + 8 * len(batch) + OVERHEAD


def new_log(*, on_disk: bool) -> LogInfo:
    """It starts at the clock, so that the positions of an earlier log are too old for it."""
    return LogInfo(secrets.token_hex(8), start=time_ns() // 1000, on_disk=on_disk)
