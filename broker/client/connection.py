"""One connection to a broker: replies paired with their commands, flow control, and a watch for silence."""

import asyncio
from collections import deque
from collections.abc import Callable
from typing import cast

from ..common.errors import BrokerError, describe
from . import wire
from .reader import Notice, Reached, Reader, Reply
from .results import Message

LOOKS = 3  # silence is counted in looks, not by the clock: a blocked event loop is not the broker's fault

Unprompted = list[Message] | Notice | Reached


class Connection(asyncio.Protocol):
    def __init__(self, address: str, timeout: float) -> None:
        self.address = address
        self.error: BrokerError | None = None  # why it ended
        self.listener: Callable[[Unprompted], None] = lambda event: None
        self.ended = asyncio.Event()
        self._loop = asyncio.get_running_loop()
        self._timeout = timeout
        self._reader = Reader()
        self._waiting: deque[Callable[[Reply | BrokerError], None]] = deque()
        self._writable = asyncio.Event()
        self._silent_looks = 0
        self._unsent = 0
        self._paused = False

    def send(self, command: bytes, then: Callable[[Reply | BrokerError], None]) -> None:
        """Calls `then` with the reply, in its place among the other events, or with why there is none."""
        if self.error:
            then(self.error)
        else:
            self._waiting.append(then)
            self._transport.write(command)

    async def ask(self, command: bytes) -> str:
        """The text of the `+OK`, or BrokerError."""
        answer: asyncio.Future[Reply | BrokerError] = self._loop.create_future()
        self.send(command, lambda outcome: None if answer.done() else answer.set_result(outcome))
        if isinstance(outcome := await answer, BrokerError):
            raise BrokerError(outcome.code, outcome.reason)
        return outcome.text

    async def write(self, data: bytes) -> None:
        """For what draws no reply. It waits while the broker is behind."""
        await self._writable.wait()
        if self.error:
            raise BrokerError(self.error.code, self.error.reason)
        self._transport.write(data)

    def set_paused(self, paused: bool) -> None:
        if paused != self._paused and not self.error:
            self._paused = paused
            (self._transport.pause_reading if paused else self._transport.resume_reading)()

    def close(self, error: BrokerError | None = None) -> None:
        """Drops what is unsent. Everyone who waits gets the error."""
        if self.error:
            return
        self.error = error or BrokerError("closed", "the client was closed")
        self._timer.cancel()
        if not self._transport.is_closing():
            self._transport.write(wire.QUIT)  # a subscriber that only closes is taken to have half-closed
        self._transport.abort()
        self._writable.set()
        self.ended.set()
        while self._waiting:
            self._waiting.popleft()(self.error)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._timer = self._loop.call_later(self._timeout / LOOKS, self._look)
        self._writable.set()

    def data_received(self, data: bytes) -> None:
        self._silent_looks = 0
        try:
            events = self._reader.feed(data)
        except BrokerError as error:
            self._lose(error.reason)
            return
        for event in events:
            if self.error:
                return
            if isinstance(event, Reply):
                if self._waiting:
                    self._waiting.popleft()(BrokerError(event.code, event.text) if event.code else event)
            elif isinstance(event, Notice) and event.final:
                self.close(BrokerError(event.code, event.text))
            else:
                self.listener(event)

    def connection_lost(self, exc: Exception | None) -> None:
        self._lose(describe(exc) if isinstance(exc, OSError) else "the other end closed the connection")

    def pause_writing(self) -> None:
        self._writable.clear()

    def resume_writing(self) -> None:
        self._silent_looks = 0
        self._writable.set()

    def _look(self) -> None:
        before, self._unsent = self._unsent, self._transport.get_write_buffer_size()
        if self._paused or self._unsent < before:
            self._silent_looks = 0
        if self._silent_looks == LOOKS:
            self._lose(f"no answer for {self._timeout:g} s")
            return
        self._timer = self._loop.call_later(self._timeout / LOOKS, self._look)
        if self._silent_looks and not self._waiting:
            self.send(wire.PING, lambda outcome: None)
        self._silent_looks += 1

    def _lose(self, reason: str) -> None:
        self.close(BrokerError("disconnected", f"{self.address}: {reason}"))
