"""What has arrived for a subscription and waits for the application: messages and gaps, in their order."""

import asyncio
from collections import deque
from collections.abc import Callable

from ..common.errors import BrokerError
from .results import GapError, Message

CAPACITY = 2 << 20
OVERHEAD = 150  # the bytes of the objects around a message or a gap


class ReceiveQueue:
    """It takes all that it is given, and tells `on_full` when the giver must stop and may go on."""

    def __init__(self, on_full: Callable[[bool], None]) -> None:
        self.room = asyncio.Event()
        self.room.set()
        self._on_full = on_full
        self._items: deque[tuple[list[Message] | GapError, int]] = deque()
        self._size = 0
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
        """The next messages, or none once it is closed. A gap or a failure is raised in its turn."""
        while not self._items:
            if self._closed:
                return []
            if self._failure:
                raise self._failure.with_traceback(None)
            self._changed.clear()
            await self._changed.wait()
        item, size = self._items.popleft()
        self._grow(-size)
        if isinstance(item, GapError):
            raise item
        return item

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
        full = self._size >= CAPACITY
        (self.room.clear if full else self.room.set)()
        self._on_full(full)
