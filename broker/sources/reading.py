"""One connection, response or file, on its way through a decoder and into the broker.

Only time spent waiting for input counts as silence, or tries the decoder's patience. So a broker that is
held up neither drops a healthy feed nor gives up a message whose rest is waiting for it.
"""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable

from .base import Source, SourceError, silence

BLOCK = 256 << 10


class Reading:
    def __init__(self, source: Source, name: str = "", charset: str | None = None) -> None:
        self.decoder = source.decoder(name, charset)
        self.silent_for = 0.0
        self._source = source
        self._held_for = 0.0

    async def feed(self, data: bytes) -> None:
        self.silent_for = 0.0
        self._source.heard()
        await self._source.take(self.decoder.feed(data))
        if self.decoder.timeout is None:
            self._held_for = 0.0

    async def waited(self, seconds: float, *, in_vain: bool) -> None:
        self.silent_for += seconds
        self._held_for += 0 if self.decoder.timeout is None else seconds
        if in_vain and self._patience_left <= 0:
            self._held_for = 0.0
            await self._source.take(self.decoder.expire())

    async def finish(self) -> None:
        await self._source.take(self.decoder.finish())

    async def pour(self, read: Callable[[], Awaitable[bytes]], idle_timeout: float | None) -> None:
        """Takes all that `read` gives, up to the empty bytes. It must be safe to cancel."""
        while True:
            try:
                data = await self._next(read, idle_timeout or math.inf)
            except Exception:
                await self._source.take(self.decoder.abandon())
                raise
            if not data:
                return await self.finish()
            await self.feed(data)

    @property
    def _patience_left(self) -> float:
        patience = self.decoder.timeout
        return math.inf if patience is None else patience - self._held_for

    async def _next(self, read: Callable[[], Awaitable[bytes]], idle_timeout: float) -> bytes:
        while self.silent_for < idle_timeout:
            began, wait = time.monotonic(), min(idle_timeout - self.silent_for, self._patience_left)
            timer = asyncio.timeout(None if wait == math.inf else wait)
            try:
                async with timer:
                    data = await read()
            except TimeoutError:
                if not timer.expired():  # the system's own
                    raise
                await self.waited(max(wait, 0.0) + 1e-6, in_vain=True)
            else:
                await self.waited(time.monotonic() - began, in_vain=False)
                return data
        raise SourceError(silence(idle_timeout))
