"""Keeps replies in the order of their commands, while many SUBSCRIBEs wait for the root at once."""

import asyncio
from collections import deque
from collections.abc import Callable

from .output_queue import OutputQueue

MOST_RESERVED = 1000


class Replies:
    def __init__(self, output: OutputQueue) -> None:
        self._output = output
        self._slots: deque[list[bytes]] | None = None  # an idle connection does without
        self._changed = asyncio.Event()

    def __len__(self) -> int:
        """How many have not been written yet."""
        return len(self._slots or ())

    def send(self, reply: bytes) -> None:
        self.reserve()(reply)

    def reserve(self) -> Callable[[bytes], None]:
        """Takes the next place. The reply given for it is written as soon as those before it are."""
        slot: list[bytes] = []
        self._slots = self._slots or deque()
        self._slots.append(slot)

        def fill(reply: bytes) -> None:
            slot.append(reply)
            while self._slots and self._slots[0]:
                self._output.answer(self._slots.popleft()[0])
            self._slots = self._slots or None
            self._changed.set()

        return fill

    async def room(self) -> None:
        await self._fewer_than(MOST_RESERVED)

    async def all_sent(self) -> None:
        await self._fewer_than(1)

    async def _fewer_than(self, count: int) -> None:
        while len(self) >= count:
            self._changed.clear()
            await self._changed.wait()
