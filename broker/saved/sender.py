"""Sends the matches that are queued for a destination: in order, and at least once."""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from seshat.overlay.backoff import Backoff

from ..common.logger import Throttle
from ..destinations import Match
from ..destinations.base import (
    Destination,
    Endpoint,
    RefusedError,
    SomeRefusedError,
    UnavailableError,
)
from ..storage import Database
from . import match_store, outbox
from .outbox import Ref
from .runner import QueryRunner

FIRST_PAUSE, MAX_PAUSE = 1.0, 60.0
SENDS_PER_PAGE = 100
MAX_PAGE_LENGTH = 10_000
CLOSE_TIMEOUT = 0.3
WITHHELD = "the user's grants no longer allow it"

GrantCheck = Callable[[dict[Ref, Match]], dict[Ref, Match]]


class Sender:
    """Works through one queue. After a failure it waits, and then tries the same match again."""

    def __init__(self, name: str, destination: Destination, endpoint: Endpoint, throttle: Throttle) -> None:
        self.name = name
        self.kind = endpoint.url.scheme
        self.login = endpoint.login
        self.wanted = asyncio.Event()  # set when something has been queued
        self._queue = name
        self._destination = destination
        self._reason = endpoint.reason
        self._throttle = throttle
        self._failure: str | None = None
        self._backoff = Backoff(FIRST_PAUSE, MAX_PAUSE)
        self._found_empty = False
        self._sending = asyncio.Lock()
        self._ended = False

    @property
    def failure(self) -> str | None:
        """Says why the queue is stuck, if it is."""
        return self._failure

    async def hold(self) -> None:
        """Waits for the current send, and blocks further ones, so that cancelling repeats no match."""
        await self._sending.acquire()

    def end(self) -> None:
        """Notes that its task is being cancelled, so that it ends even if a library swallows that."""
        self._ended = True

    async def run(self, database: Database, runner: QueryRunner, allowed: GrantCheck) -> None:
        self._runner = runner
        limit = min(MAX_PAGE_LENGTH, SENDS_PER_PAGE * self._destination.batch_size)
        try:
            while not self._ended:
                self.wanted.clear()
                self._found_empty = False
                try:
                    page = await match_store.read(database, match_store.waiting, self._queue, limit)
                    await self._deliver(page, allowed)
                except Exception as error:  # whatever a library raises, the queue must not be given up
                    await self._back_off(error)
                else:
                    self._failure, self._found_empty = None, not page
                    if not page:
                        await self._idle()
                        continue
                while not await runner.writer.flush():  # or the same page would be read again
                    pass
        finally:
            await self._disconnect()

    async def _deliver(self, page: dict[Ref, Match], allowed: GrantCheck) -> None:
        refs, size = list(page), self._destination.batch_size
        groups = deque(refs[at : at + size] for at in range(0, len(refs), size))
        while groups and not self._ended:
            # Checked for each group, as a slow destination may take long over a page.
            group = groups.popleft()
            sendable = allowed({ref: page[ref] for ref in group if self._runner.sends(ref.query, self.name)})
            if withheld := [ref for ref in group if ref not in sendable]:
                self._settle(withheld, WITHHELD)
            if not (refs := list(sendable)):
                continue
            try:
                async with self._sending:
                    await self._send(sendable)
            except SomeRefusedError as error:
                self._settle([ref for at, ref in enumerate(refs) if at not in error.reasons], None)
                for at, reason in error.reasons.items():
                    self._settle([refs[at]], self._log_refusal(RefusedError(reason)))
            except RefusedError as error:
                if half := len(refs) // 2:  # send each half by itself, to find the match at fault
                    groups.extendleft([refs[half:], refs[:half]])
                    continue
                self._settle(refs, self._log_refusal(error))
            self._failure = None
            self._backoff.reset()

    async def _send(self, matches: dict[Ref, Match]) -> None:
        await self._destination.send(list(matches.values()))
        self._settle(list(matches), None)

    def _settle(self, refs: Sequence[Ref], refusal: str | None) -> None:
        """Takes matches off the queue, as delivered or, with a reason, as refused."""
        self._runner.writer.add(partial(outbox.settle, queue=self._queue, refs=refs, refusal=refusal))

    def _log_refusal(self, error: Exception) -> str:
        reason = self._reason(error)
        self._throttle.warning("a destination refused a match", destination=self.name, reason=reason)
        return reason

    async def _back_off(self, error: Exception) -> None:
        if (reason := self._reason(error)) != self._failure:
            self._throttle.warning("a destination failed; trying again", destination=self.name, reason=reason)
        self._failure = reason
        await self._disconnect()
        asked = error.retry_after if isinstance(error, UnavailableError) else 0
        await asyncio.sleep(max(self._backoff.next_delay(), asked))

    async def _idle(self) -> None:
        try:
            async with asyncio.timeout(self._destination.idle_timeout):
                await self.wanted.wait()
        except TimeoutError:
            await self._disconnect()
            await self.wanted.wait()

    async def _disconnect(self) -> None:
        await disconnect(self._destination)
        if self._ended:  # or it would go on to wait
            raise asyncio.CancelledError


async def disconnect(destination: Destination) -> None:
    with suppress(Exception):  # nothing depends on a clean close
        async with asyncio.timeout(CLOSE_TIMEOUT):
            await destination.close()
