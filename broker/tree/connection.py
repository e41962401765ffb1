"""Runs one end of a link on a transport whose handshake is done."""

import asyncio
from typing import Any

from seshat.overlay.link import TICK, LinkEnd

from ..common.logger import logger
from ..config import Limits
from ..network.input import CooperativeProtocol
from .link_writer import LinkWriter

CLOSE_TIMEOUT = 2.0


class LinkConnection(CooperativeProtocol):
    """The `Wire` of a link."""

    end: LinkEnd[Any]

    def __init__(self, limits: Limits) -> None:
        super().__init__()
        self._limits = limits
        self.closed: asyncio.Future[str] = asyncio.get_running_loop().create_future()

    def take_over(self, transport: asyncio.Transport) -> None:
        transport.pause_reading()  # uvloop chooses how to read only when it starts to
        transport.set_protocol(self)
        transport.resume_reading()
        self.connection_made(transport)
        self._writer = LinkWriter(transport, self._limits)
        self.write, self.gather = self._writer.write, self._writer.gather
        self._timer = asyncio.get_running_loop().call_later(TICK, self._tick)

    def feed(self, data: memoryview) -> None:
        if not self.end.ended:
            self.end.feed(data)

    def step(self) -> bool:
        return self.end.step()

    def close(self, reason: str) -> None:
        self._timer.cancel()
        self._writer.flush()
        self.transport.close()
        asyncio.get_running_loop().call_later(CLOSE_TIMEOUT, self.transport.abort)
        self.closed.set_result(reason)

    def warn(self, text: str) -> None:
        logger.warning(text, peer=self.peer)

    def connection_lost(self, exc: Exception | None) -> None:
        self.end.end("the connection broke" if exc else "the other end closed the connection")

    def _tick(self) -> None:
        self._timer = asyncio.get_running_loop().call_later(TICK, self._tick)
        self.end.tick()
