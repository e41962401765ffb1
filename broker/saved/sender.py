"""Sends the matches that are queued for one destination: in order, and at least once."""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from ..common.logger import Throttle
from ..destinations import Destination, Endpoint, Match, RefusedError
from ..storage import Database
from . import match_store
from .match_store import Ref
from .runner import Runner

FIRST_PAUSE, MAX_PAUSE = 1.0, 60.0
SENDS_PER_PAGE = 100
MAX_PAGE_LENGTH = 1000
IDLE_TIMEOUT = 2.0  # after which the connection is closed, before the other end would drop it
CLOSE_TIMEOUT = 0.3
WITHHELD = "the user's grants no longer allow it"


class Sender:
    def __init__(self, name: str, destination: Destination, endpoint: Endpoint, throttle: Throttle) -> None:
        self.name = name
        self.kind = endpoint.url.scheme
        self.failure: str | None = None  # why the queue is stuck
        self.wanted = asyncio.Event()
        self._destination = destination
        self._reason = endpoint.reason
        self._throttle = throttle
        self._pause = FIRST_PAUSE

    async def run(
        self, database: Database, runner: Runner, allowed: Callable[[dict[Ref, Match]], dict[Ref, Match]]
    ) -> None:
        self._runner = runner
        limit = min(MAX_PAGE_LENGTH, SENDS_PER_PAGE * self._destination.batch_size)
        try:
            while True:
                self.wanted.clear()
                try:
                    page = await database.run(match_store.waiting, self.name, limit)
                    await self._deliver(page, allowed)
                except Exception as error:  # whatever a library raises, the queue must not be given up
                    await self._back_off(self._reason(error))
                else:
                    self.failure = None
                    if not page:
                        await self._idle()
                        continue
                while not await runner.writer.flush():  # or the same page would be read again
                    pass
        finally:
            await self._disconnect()

    async def _deliver(
        self, page: dict[Ref, Match], allowed: Callable[[dict[Ref, Match]], dict[Ref, Match]]
    ) -> None:
        refs, size = list(page), self._destination.batch_size
        groups = deque(refs[at : at + size] for at in range(0, len(refs), size))
        while groups:
            # Checked for each group, as a slow destination may take long over a page.
            group = {ref: page[ref] for ref in groups.popleft() if ref.query in self._runner}
            sendable = allowed(group)
            self._settle([ref for ref in group if ref not in sendable], WITHHELD)
            if not (refs := list(sendable)):
                continue
            try:
                await self._destination.send(list(sendable.values()))
            except RefusedError as error:
                if half := len(refs) // 2:  # which of them is it?
                    groups.extendleft([refs[half:], refs[:half]])
                    continue
                reason = self._reason(error)
                self._throttle.warning("a destination refused a match", destination=self.name, reason=reason)
                self._settle(refs, reason)
            else:
                self._settle(refs, None)
            self.failure, self._pause = None, FIRST_PAUSE

    def _settle(self, refs: Sequence[Ref], refusal: str | None) -> None:
        if refs:
            step = partial(match_store.settle, destination=self.name, refs=refs, refusal=refusal)
            self._runner.writer.add(step)

    async def _back_off(self, reason: str) -> None:
        if reason != self.failure:
            self._throttle.warning("a destination failed; trying again", destination=self.name, reason=reason)
        self.failure = reason
        await self._disconnect()
        await asyncio.sleep(self._pause)
        self._pause = min(2 * self._pause, MAX_PAUSE)

    async def _idle(self) -> None:
        try:
            async with asyncio.timeout(IDLE_TIMEOUT):
                await self.wanted.wait()
        except TimeoutError:
            await self._disconnect()
            await self.wanted.wait()

    async def _disconnect(self) -> None:
        with suppress(Exception):  # nothing depends on a clean close
            async with asyncio.timeout(CLOSE_TIMEOUT):
                await self._destination.close()
