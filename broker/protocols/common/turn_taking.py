"""A connection that takes turns: it reads only while it can deal with its input, a little at a time."""

import asyncio
import threading
import time
from abc import ABC, abstractmethod
from typing import cast

from ...config import Address
from .sockets import keep_last_input

TURN = 0.01  # seconds of work, after which the other connections get theirs
READ_AHEAD = 128 << 10  # what may gather while it waits
SHORT_READ = 128 << 10
LONG_READ = 1 << 20  # so that many messages share the cost of a batch


class _Scratch(threading.local):
    """What a read lands in. It is copied out at once, so all connections of a loop can share it."""

    def __init__(self) -> None:
        self.view = memoryview(bytearray(LONG_READ))


_scratch = _Scratch()


class TurnTakingProtocol(asyncio.BufferedProtocol, ABC):
    transport: asyncio.Transport

    def __init__(self) -> None:
        self._waiting = False
        self._reading = True
        self._unread = 0
        self._worked = 0.0

    @abstractmethod
    def feed(self, data: memoryview) -> None:
        """Must copy what it keeps."""

    @abstractmethod
    def step(self) -> bool:
        """Deals with one piece of input. False if there is none."""

    @property
    def trusted(self) -> bool:
        """May it have long reads?"""
        return True

    @property
    def peer(self) -> str:
        return Address.of_peer(self.transport)

    @property
    def reading(self) -> bool:
        return self._reading

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self._encrypted = bool(transport.get_extra_info("ssl_object"))
        keep_last_input(transport)

    def get_buffer(self, sizehint: int) -> memoryview:
        if self._encrypted:  # it holds one read's worth already, and may lose what does not fit
            return _scratch.view
        return _scratch.view if self.trusted and not self._waiting else _scratch.view[:SHORT_READ]

    def buffer_updated(self, nbytes: int) -> None:
        self.feed(_scratch.view[:nbytes])
        if self._waiting:
            self._unread += nbytes
            self._set_reading(self._unread < READ_AHEAD)
        else:
            self.work()

    def wait(self) -> None:
        """No further step is taken until `carry_on`."""
        self._waiting = True

    def carry_on(self) -> None:
        self._waiting = False
        self.work()

    def work(self) -> None:
        deadline = time.perf_counter() + TURN - self._worked
        while not self._waiting:
            if not self.step():
                self._unread = 0
                self._set_reading(True)
                break
            if not self._waiting and time.perf_counter() > deadline:
                self.wait()
                asyncio.get_running_loop().call_soon(self.carry_on)
        # The loop may hand over dozens of reads in a row, so a turn is counted across them.
        self._worked = 0.0 if self._waiting else TURN - (deadline - time.perf_counter())

    def _set_reading(self, reading: bool) -> None:
        if reading != self._reading and not self.transport.is_closing():
            self._reading = reading
            (self.transport.resume_reading if reading else self.transport.pause_reading)()
