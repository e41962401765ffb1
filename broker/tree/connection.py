"""Runs one end of a link on a transport whose handshake is done."""

import asyncio
from typing import Any

from seshat.overlay.link import TICK, LinkEnd, Terms

from ..config import Config
from ..protocols.common.turn_taking import TurnTakingProtocol

LAST_WORDS = 2.0


class LinkConnection(TurnTakingProtocol):
    """A `Wire`. It needs no queue: credits bound what is written to a peer that keeps the rules."""

    end: LinkEnd[Any]

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.terms = Terms(config.day_first, config.limits.message_size, config.limits.query_length)
        self._most_unread = config.limits.pending_total + 8 * config.limits.message_size
        self._unsent: list[bytes] = []
        self.closed: asyncio.Future[str] = asyncio.get_running_loop().create_future()

    def take_over(self, transport: asyncio.Transport) -> None:
        transport.pause_reading()  # uvloop chooses how to read only when it starts to
        transport.set_protocol(self)
        transport.resume_reading()
        self.connection_made(transport)
        self._timer = asyncio.get_running_loop().call_later(TICK, self._tick)

    def feed(self, data: memoryview) -> None:
        if not self.end.ended:
            self.end.feed(data)

    def step(self) -> bool:
        return self.end.step()

    def write(self, data: bytes) -> None:
        """The frames of one turn share a system call."""
        if not self._unsent:
            asyncio.get_running_loop().call_soon(self._flush)
        self._unsent.append(data)

    def close(self, reason: str) -> None:
        self._timer.cancel()
        self._flush()
        self.transport.close()
        asyncio.get_running_loop().call_later(LAST_WORDS, self.transport.abort)
        self.closed.set_result(reason)

    def connection_lost(self, exc: Exception | None) -> None:
        self.end.end("the connection broke" if exc else "the other end closed the connection")

    def _flush(self) -> None:
        frames, self._unsent = self._unsent, []
        if self.transport.is_closing():
            return
        if self.transport.get_write_buffer_size() > self._most_unread:
            self.transport.abort()
        elif frames:
            self.transport.writelines(frames)

    def _tick(self) -> None:
        self._timer = asyncio.get_running_loop().call_later(TICK, self._tick)
        self.end.tick()
