"""Reading from a socket: a little at a time, and within the broker's limit on input that is not yet whole."""

import asyncio
import threading
import time
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Protocol, cast

from ..config import Address
from .sockets import keep_last_input

if TYPE_CHECKING:
    from seshat.filters.framing.read_block import ReadBlock

INPUT_TIME_SLICE = 0.01  # seconds of work on one connection's input, after which the others are served
READ_AHEAD = 128 << 10  # what may be read while the connection is suspended
SHORT_READ = 128 << 10
LONG_READ = 1 << 20  # so that many messages share the cost of a batch


class _ReadBuffer(threading.local):
    """What a read lands in. It is copied out at once, so all connections of an event loop can share it."""

    def __init__(self) -> None:
        self.view = memoryview(bytearray(LONG_READ))
        self.short_view = self.view[:SHORT_READ]
        self.block: ReadBlock | None = None  # kept here, or a read that finds nothing would leave it in use


_read_buffer = _ReadBuffer()


class BlockTaker(Protocol):
    """A parser that can have a long read go straight into memory of its own, which saves a copy."""

    def block_for(self, size: int) -> "ReadBlock | None":
        """Returns room for the next read, or None if that should be fed as usual."""

    def feed_block(self, block: "ReadBlock", size: int) -> None:
        """Takes a read of `size` bytes that went into a block from `block_for`."""


class CooperativeProtocol(asyncio.BufferedProtocol, ABC):
    """A connection that handles its input in steps, and yields to the event loop after each time slice.

    It stops reading while it is suspended, which is how back-pressure reaches the sender.
    """

    transport: asyncio.Transport

    def __init__(self) -> None:
        self.reading = True
        self.suspended = False
        self.block_taker: BlockTaker | None = None
        self.in_bulk = False  # the last read was long, so the next is worth a block of its own
        self._reads_long = False  # from the first time that a short read is full
        self._reads_into_block = False
        self._read_ahead = 0
        self._time_used = 0.0

    @abstractmethod
    def feed(self, data: memoryview) -> None:
        """Takes the bytes of one read. It must copy what it keeps."""

    @abstractmethod
    def step(self) -> bool:
        """Handles one piece of input. Returns False if there is none."""

    @property
    def trusted(self) -> bool:
        """Whether it may have long reads."""
        return True

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self.peer = Address.of_peer(transport)
        self.encrypted = bool(transport.get_extra_info("ssl_object"))
        self.read_buffer, self._short_buffer = _read_buffer.view, _read_buffer.short_view
        keep_last_input(transport)

    def get_buffer(self, sizehint: int) -> "memoryview | ReadBlock":
        if self.in_bulk and self.block_taker:
            block = _read_buffer.block = None if self.suspended else self.block_taker.block_for(LONG_READ)
            self._reads_into_block = block is not None
            if block is not None:
                return block
        # TLS holds one read's worth already, and may lose what does not fit.
        long = self.encrypted or (self._reads_long and not self.suspended)
        return self.read_buffer if long else self._short_buffer

    def buffer_updated(self, nbytes: int) -> None:
        if nbytes == SHORT_READ:
            self._reads_long = self.trusted
        if self._reads_into_block:
            assert self.block_taker and _read_buffer.block is not None
            self.block_taker.feed_block(_read_buffer.block, nbytes)
        else:
            self.feed(self.read_buffer[:nbytes])
        self.in_bulk, self._reads_into_block = nbytes > SHORT_READ and not self.encrypted, False
        if self.suspended:
            self._read_ahead += nbytes
            self._set_reading(self._read_ahead < READ_AHEAD)
        else:
            self.work()

    def suspend(self) -> None:
        """Takes no further step until `proceed`."""
        self.suspended = True

    def proceed(self) -> None:
        self.suspended = False
        self.work()

    def work(self) -> None:
        """Takes steps until the input or the time slice is used up."""
        deadline = time.perf_counter() + INPUT_TIME_SLICE - self._time_used
        while not self.suspended:
            if not self.step():
                self._read_ahead = 0
                if not self.reading:
                    self._set_reading(True)
                break
            if not self.suspended and time.perf_counter() > deadline:
                self.suspend()
                asyncio.get_running_loop().call_soon(self.proceed)
        # The event loop may hand over dozens of reads in a row, so a time slice is counted across them.
        self._time_used = 0.0 if self.suspended else INPUT_TIME_SLICE - (deadline - time.perf_counter())

    def _set_reading(self, reading: bool) -> None:
        if reading != self.reading and not self.transport.is_closing():
            self.reading = reading
            (self.transport.resume_reading if reading else self.transport.pause_reading)()


class InputHolder(Protocol):
    def holds_too_much(self, reason: str) -> None:
        """Drops its input and ends its connection."""


class InputBudget:
    """Counts the half-received input of all connections. Past the limit, it ends the one that has most."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._sizes: dict[InputHolder, int] = {}
        self._total = 0

    def hold(self, holder: InputHolder, size: int) -> None:
        """Records how many bytes a connection holds now. It must report 0 when it ends."""
        self._total += size - self._sizes.pop(holder, 0)
        if size:
            self._sizes[holder] = size
        while self._total > self._limit:
            largest = max(self._sizes, key=self._sizes.__getitem__)
            self._total -= self._sizes.pop(largest)
            largest.holds_too_much(
                f"half-sent messages have reached limits.partial_total, {self._limit} bytes"
            )
