"""What a stored log is made of: a chain of records, one for each append, in some store.

A record's header tells the state of the log before and after it, so any record can be found by bisection,
and a missing one shows. Some records hold no envelopes but a checkpoint of what the root must remember. A
root starts from the latest checkpoint, and nothing from there on is evicted.
"""

from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple, Protocol

import msgspec
from msgspec import Struct

from seshat.overlay import envelope as codec
from seshat.overlay.envelope import Envelope, PackedEnvelope
from seshat.overlay.stream import LogInfo

from ...storage import DamageError


class State(Struct, frozen=True, array_like=True):
    """How far a log has got. None of its fields ever decreases."""

    head: int
    last: int  # the position of the latest message, which is below the head after a restart
    time: float  # when that message was stored
    size: int  # the bytes appended so far


class Header(Struct, array_like=True):
    log: LogInfo
    previous: int  # the number of the record before
    latest_checkpoint: int  # the number of that record; 0 if it is this one
    time: float
    before: State
    after: State
    number: int = 0  # the store gives it; numbers rise, not always by one

    @property
    def checkpoint(self) -> int:
        return self.latest_checkpoint or self.number


class LostHeader(Header):
    """Stands for records that cannot be read. The messages between its two states are a gap."""


class LogRecord(NamedTuple):
    header: Header
    envelopes: Sequence[Envelope]


class Store(Protocol):
    """Holds the records of a log. Every call may raise StorageError, and the last four are optional."""

    kind: str
    shared: bool  # other roots may be writing to it

    @property
    def capacity(self) -> int | None:
        """The most bytes that the log may keep in it, if it has such a limit. It is known once open."""

    async def open(self, begin: Callable[[], Awaitable[None]], changed: Callable[[], None]) -> None:
        """Connects and calls `begin`, or raises ConfigError. `changed` hints that another root wrote."""

    async def last(self) -> Header | None: ...

    async def header(self, number: int) -> Header | None:
        """Returns the header of the first record from that number on."""

    async def read(self, number: int) -> list[LogRecord]:
        """Returns about a page of records from that number on. Damaged ones come with a `LostHeader`."""

    async def checkpoint(self, number: int) -> bytes | None:
        """Returns that record's checkpoint, or None if it is damaged or a later one has replaced it."""

    async def write(self, header: Header, body: bytes, since: float) -> int:
        """Appends a record and returns its number, or raises OvertakenError if `previous` is not the last."""

    async def evict(self, kept: Header) -> None:
        """Removes the records before that one."""

    async def close(self) -> None:
        return

    def claim_write(self, wanted: bool) -> None:
        """Asks the other roots to wait, as this one was overtaken, or withdraws that request."""
        return

    async def drop_checkpoint(self, number: int) -> None:
        """Frees the space of a checkpoint, once a later one has been written."""
        return

    async def tidy(self, *, idle: bool) -> bool:
        """Gives back some of the space of evicted records, and returns whether there is more to do."""
        return False


_BODY = msgspec.msgpack.Decoder(list[PackedEnvelope])


def pack(envelopes: Sequence[Envelope]) -> bytes:
    """Returns the body of a record."""
    return msgspec.msgpack.encode([codec.pack(envelope, for_log=True) for envelope in envelopes])


def unpack(header: Header, body: bytes) -> LogRecord:
    try:
        packed = _BODY.decode(body) if header.latest_checkpoint else ()
        return LogRecord(header, [codec.unpack(each, header.time) for each in packed])
    except ValueError as error:
        raise DamageError(f"record {header.number} is damaged: {error}") from None
