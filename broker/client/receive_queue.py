"""The messages that a subscription has received, and that the application has not taken yet."""

import asyncio
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ..common.errors import BrokerError
from .messages import GapError, Message

CAPACITY = 2 << 20  # with so many bytes waiting, the connection is no longer read
OVERHEAD = 150  # the bytes of the objects around a message or a gap


class ReceiveQueue:
    """Holds messages and gaps for the application. `on_full` is told when to pause and resume reading."""

    def __init__(self, on_full: Callable[[bool], None]) -> None:
        self.room = asyncio.Event()
        self.room.set()
        self._on_full = on_full
        self._items: deque[tuple[list[Message] | GapError, int]] = deque()
        self._size = 0
        self._bounded = True
        self._changed = asyncio.Event()
        self._closed = False
        self._failure: BrokerError | None = None

    def put(self, item: list[Message] | GapError) -> None:
        if self._closed or not item:
            return
        size = OVERHEAD
        if isinstance(item, list):
            size = OVERHEAD * len(item) + sum([len(message.body) for message in item])
        self._items.append((item, size))
        self._grow(size)
        self._changed.set()

    async def take(self) -> list[Message]:
        """Return the next messages, or none once closed. A gap or a failure is raised in its position."""
        while not self._items:
            if self._closed:
                return []
            self.raise_failure()
            self._changed.clear()
            await self._changed.wait()
        item, size = self._items.popleft()
        self._grow(-size)
        if isinstance(item, GapError):
            raise item
        return item

    @contextmanager
    def unbounded(self) -> Iterator[None]:
        """Keep the connection being read meanwhile, however much is waiting."""
        self._bounded = False
        self._grow(0)
        try:
            yield
        finally:
            self._bounded = True
            self._grow(0)

    def raise_failure(self) -> None:
        if self._failure:
            raise self._failure.with_traceback(None)

    def fail(self, failure: BrokerError) -> None:
        self._failure = self._failure or failure
        self._changed.set()

    def close(self) -> None:
        self._closed = True
        self._items.clear()
        self._grow(-self._size)
        self._changed.set()

    def _grow(self, size: int) -> None:
        self._size += size
        full = self._bounded and self._size >= CAPACITY
        (self.room.clear if full else self.room.set)()
        self._on_full(full)
