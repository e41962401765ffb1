"""Publishing a stream of bytes, such as an HTTP body, a source's connection or a file, through a decoder."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable, Iterable, Iterator

from seshat.filters.batch import Batch

from ..input import Decoder, Event, InputError
from .publisher import Publisher


class InputReader:
    """Feeds one input to its decoder, and publishes what comes out. `observe` sees each event first.

    Every message gets the encoded `headers`.

    There are two timeouts: for an idle input, and for the rest of a message that may have been cut off. Only
    time spent waiting for input counts towards them. So a broker that is busy neither drops a healthy feed
    nor gives up a message whose rest is waiting to be read.
    """

    def __init__(
        self,
        publisher: Publisher,
        topic: str,
        decoder: Decoder,
        observe: Callable[[Event], None],
        on_input: Callable[[], None] = lambda: None,
        headers: bytes = b"",
    ) -> None:
        self.decoder = decoder
        self.idle_for = 0.0
        self._publisher = publisher
        self._topic = topic
        self._observe = observe
        self._on_input = on_input
        self._headers = headers
        self._held_for = 0.0

    async def read_all(self, read: Callable[[], Awaitable[bytes]], idle_timeout: float | None = None) -> None:
        """Publishes all that `read` returns, up to the empty bytes. `read` must be safe to cancel."""
        while True:
            try:
                data = await self._next(read, idle_timeout or math.inf)
            except Exception:
                await self.publish(self.decoder.abandon())
                raise
            if not data:
                return await self.finish()
            await self.feed(data)

    async def feed(self, data: bytes) -> None:
        self.idle_for = 0.0
        self._on_input()
        await self.publish(self.decoder.feed(data))
        if self.decoder.timeout is None:
            self._held_for = 0.0

    async def waited(self, seconds: float, *, in_vain: bool) -> None:
        """Records a wait for input. If none came, it releases messages that were held for long enough."""
        self.idle_for += seconds
        self._held_for += 0 if self.decoder.timeout is None else seconds
        if in_vain and self._hold_time_left <= 0:
            self._held_for = 0.0
            await self.publish(self.decoder.expire())

    async def finish(self) -> None:
        await self.publish(self.decoder.finish())

    async def publish(self, events: Iterable[Event]) -> None:
        events = self._with_headers(events) if self._headers else events
        await self._publisher.publish_all(self._topic, events, self._observe)

    def _with_headers(self, events: Iterable[Event]) -> Iterator[Event]:
        for event in events:
            yield from event.with_headers(self._headers) if isinstance(event, Batch) and event else [event]

    @property
    def _hold_time_left(self) -> float:
        timeout = self.decoder.timeout
        return math.inf if timeout is None else timeout - self._held_for

    async def _next(self, read: Callable[[], Awaitable[bytes]], idle_timeout: float) -> bytes:
        while self.idle_for < idle_timeout:
            began, wait = time.monotonic(), min(idle_timeout - self.idle_for, self._hold_time_left)
            timer = asyncio.timeout(None if wait == math.inf else wait)
            try:
                async with timer:
                    data = await read()
            except TimeoutError:
                if not timer.expired():  # it is the system's own
                    raise
                await self.waited(max(wait, 0.0) + 1e-6, in_vain=True)
            else:
                await self.waited(time.monotonic() - began, in_vain=False)
                return data
        raise InputError(idle_reason(idle_timeout))


def idle_reason(seconds: float) -> str:
    return f"nothing came for {seconds:g} s, the idle_timeout"
