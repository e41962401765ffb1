"""Runs one end of a link on a transport whose handshake is done."""

import asyncio
from time import perf_counter
from typing import Any

from seshat.overlay.link import TICK, LinkEnd

from ..common.logger import logger
from ..config import Limits
from ..network.input import CooperativeProtocol

CLOSE_TIMEOUT = 2.0
BUSY_WITHIN = 30e-6  # seconds since the last write; making a frame takes less


class LinkConnection(CooperativeProtocol):
    """The `Wire` of a link. It needs no queue, as credits bound what is written to a well-behaved peer."""

    end: LinkEnd[Any]

    def __init__(self, limits: Limits) -> None:
        super().__init__()
        self._max_pending = limits.pending_total
        self._largest: int = limits.message_size  # or a larger frame, as the root's limit may be higher
        self._unsent: list[bytes] = []
        self._last_write = 0.0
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
        """Writes at once if the link is idle. Otherwise the frames of one turn of the loop share a write."""
        if len(data) > self._largest:
            self._largest = len(data)
        if self._unsent:
            self._unsent.append(data)
        elif perf_counter() - self._last_write < BUSY_WITHIN:
            self._unsent.append(data)
            asyncio.get_running_loop().call_soon(self._flush)
        else:
            self._write([data])

    def close(self, reason: str) -> None:
        self._timer.cancel()
        self._flush()
        self.transport.close()
        asyncio.get_running_loop().call_later(CLOSE_TIMEOUT, self.transport.abort)
        self.closed.set_result(reason)

    def warn(self, text: str) -> None:
        logger.warning(text, peer=self.peer)

    def connection_lost(self, exc: Exception | None) -> None:
        self.end.end("the connection broke" if exc else "the other end closed the connection")

    def _flush(self) -> None:
        frames, self._unsent = self._unsent, []
        if frames:
            self._write(frames)

    def _write(self, frames: list[bytes]) -> None:
        transport = self.transport
        if transport.is_closing():
            return
        if len(frames) == 1:
            transport.write(frames[0])
        else:
            transport.writelines(frames)
        if transport.get_write_buffer_size() > self._max_pending + 8 * self._largest + sum(map(len, frames)):
            transport.abort()
        self._last_write = perf_counter()

    def _tick(self) -> None:
        self._timer = asyncio.get_running_loop().call_later(TICK, self._tick)
        self.end.tick()
