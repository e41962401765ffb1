"""What every log does. Answers come by callback, at once if they can, and always on the event loop."""

import secrets
from collections.abc import Callable, Sequence
from time import time_ns
from typing import Protocol

from msgspec import Struct

from seshat.overlay.envelope import Envelope
from seshat.overlay.stream import LogInfo, Page

from ..storage import StorageError

PAGE_SIZE = 1 << 20  # a read ends with the batch that takes it past this many bytes
OVERHEAD = 640  # the objects around one batch, which outweigh a lone small message


class OvertakenError(StorageError):
    """Another writer appended first. Its envelopes have been handed over, so ours must be judged again."""

    def __init__(self) -> None:
        super().__init__("another root wrote first")


class LogReport(Struct):
    id: str
    kind: str
    first: int
    bytes: int
    seconds: float  # how far back it reaches


class Follower(Protocol):
    paused: bool  # it wants no envelopes of other writers for now

    def checkpoint(self) -> bytes:
        """What it remembers of all envelopes so far. A log keeps that when it evicts them."""

    def restore(self, checkpoint: bytes) -> None:
        """Takes the place of the envelopes up to that summary. Those after it follow, also as a log opens."""

    def passed(self, position: int, *, lost: bool) -> None:
        """The head has moved with no envelopes: there were none, or they were evicted before it had them."""

    def committed(self, envelope: Envelope) -> None:
        """Every new envelope, in order, whoever appended it. For our own it is the same object."""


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

    def append(
        self, envelopes: Sequence[Envelope], since: float, then: Callable[[StorageError | None], None]
    ) -> None:
        """Assigns positions to the envelopes, and commits all of them or none. An envelope may be empty.

        `since` is when the first publisher began to wait. The next append waits until `then` has been called.
        """

    def refresh(self, then: Callable[[], None]) -> None:
        """Calls back, in order, once the head takes in all that any writer had committed by now."""

    def read(self, first: int, then: Callable[[Page], None]) -> None:
        """The page from `first` on. One that ends near the head ends at it, or no reader would catch up."""

    def locate(self, time: float, then: Callable[[int], None]) -> None:
        """The first position given out from `time` on: one below `first`, if that has been evicted."""

    def would_evict(self, position: int, size: int) -> bool:
        """Whether appending so many bytes would push out that position."""

    def report(self) -> LogReport: ...


def cost_of(envelope: Envelope) -> int:
    """Returns the bytes of memory that keeping an envelope takes."""
    cost = OVERHEAD + len(envelope.unique_keys)
    for batch in (envelope.batch, *envelope.columns.values()):
        cost += len(batch.data) + 4 * len(batch.bounds)
    return cost


def new_log(*, on_disk: bool) -> LogInfo:
    """It starts at the clock, so that the positions of an earlier log are too old for it."""
    return LogInfo(secrets.token_hex(8), start=time_ns() // 1000, on_disk=on_disk)
