"""The interface of a log. It answers by callback, at once if it can, and always on the event loop."""

import secrets
from collections.abc import Callable, Sequence
from time import time_ns
from typing import Protocol

from msgspec import Struct

from seshat.overlay.envelope import Envelope
from seshat.overlay.stream import LogInfo, Page

from ..storage import StorageError

PAGE_SIZE = 1 << 20  # a read ends with the batch that takes it past this many bytes


class OvertakenError(StorageError):
    """Another writer appended first. Its envelopes have been handed over, so ours must be checked again."""

    def __init__(self) -> None:
        super().__init__("another root wrote first")


class LogReport(Struct):
    id: str
    kind: str
    first: int
    bytes: int
    seconds: float  # how far back it reaches


class Follower(Protocol):
    """The root, as its log sees it: it is told of everything that is committed."""

    @property
    def paused(self) -> bool:
        """Whether it wants no envelopes of other writers for now."""

    def checkpoint(self) -> bytes:
        """Returns what it remembers of all envelopes so far. A log keeps that when it evicts them."""

    def restore(self, checkpoint: bytes) -> None:
        """Loads a checkpoint instead of the envelopes before it. Those after it are then committed again."""

    def state_from(self) -> int | None:
        """Returns the position after which all records are needed to rebuild current state, if there is any.

        A log evicts none of these. After `restore`, it passes `recall` those that precede the checkpoint.
        """

    def recall(self, envelope: Envelope) -> None: ...

    def passed(self, position: int, *, lost: bool) -> None:
        """Moves the head without envelopes: there were none, or they were evicted before it had them."""

    def committed(self, envelope: Envelope) -> None:
        """Receives every new envelope, in order, whoever appended it. Our own is the same object."""


class Log(Protocol):
    @property
    def info(self) -> LogInfo: ...

    @property
    def first(self) -> int:
        """The first position that has not been evicted."""

    @property
    def head(self) -> int:
        """The position up to which everything has been committed."""

    async def open(self, follower: Follower) -> None: ...

    async def close(self) -> None: ...

    def append(
        self, envelopes: Sequence[Envelope], since: float, then: Callable[[StorageError | None], None]
    ) -> None:
        """Assigns positions to the envelopes, and commits all of them or none. An envelope may be empty.

        `since` is when the first publisher began to wait. The next append waits until `then` has been called.
        """

    def refresh(self, then: Callable[[], None]) -> None:
        """Calls back, in order, once the head includes all that any writer had committed by now."""

    def read(self, first: int, then: Callable[[Page], None]) -> None:
        """Reads a page from `first` on. If it ends near the head it ends at it, so readers can catch up."""

    def locate(self, time: float, then: Callable[[int], None]) -> None:
        """Finds the first position given out from `time` on, or one below `first` if that was evicted."""

    def would_evict(self, position: int, size: int) -> bool:
        """Tells whether appending so many bytes would push out that position."""

    def report(self) -> LogReport: ...


def new_log(*, on_disk: bool) -> LogInfo:
    """Identifies a new log. It starts at the clock, so that an earlier log's positions are all below it."""
    return LogInfo(secrets.token_hex(8), start=time_ns() // 1000, on_disk=on_disk)
