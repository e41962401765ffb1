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
    ListDestination,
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

    @property
    def failure(self) -> str | None:
        """Says why the queue is stuck, if it is."""
        return self._failure

    async def hold(self) -> None:
        """Waits for the matches that are on their way, and sends no more. Cancelling then repeats none."""
        await self._sending.acquire()

    async def run(self, database: Database, runner: QueryRunner, allowed: GrantCheck) -> None:
        self._runner = runner
        limit = min(MAX_PAGE_LENGTH, SENDS_PER_PAGE * self._destination.batch_size)
        try:
            while True:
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
        while groups:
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
                if half := len(refs) // 2:  # which of them is it?
                    groups.extendleft([refs[half:], refs[:half]])
                    continue
                self._settle(refs, self._log_refusal(error))
            self._failure = None
            self._backoff.reset()

    async def _send(self, matches: dict[Ref, Match]) -> None:
        await self._destination.send(list(matches.values()))
        self._settle(list(matches), None)

    def _settle(self, refs: Sequence[Ref], refusal: str | None) -> None:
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


class RecipientSender(Sender):
    """Sends one recipient of a list the matches that it did not take when the others did."""

    def __init__(
        self, name: str, destination: ListDestination, endpoint: Endpoint, throttle: Throttle, recipient: str
    ) -> None:
        super().__init__(name, destination.only(recipient), endpoint, throttle)
        self._queue = outbox.recipient_queue(name, recipient)
        self._arriving = 0  # matches that are on their way into its queue

    @property
    def is_behind(self) -> bool:
        return bool(self._arriving) or self.wanted.is_set() or not self._found_empty

    def take(self, ref: Ref) -> None:
        def arrived() -> None:
            self._arriving -= 1
            self.wanted.set()

        self._arriving += 1
        self._runner.writer.add(partial(outbox.enqueue, queue=self._queue, ref=ref), then=arrived)


class ListSender(Sender):
    """Sends each match to all recipients at once. One that is deferred goes on in a queue of its own.

    So the others get no match twice and do not wait, and every recipient still gets them all, in order.
    """

    _destination: ListDestination

    def __init__(
        self, name: str, destination: ListDestination, endpoint: Endpoint, throttle: Throttle
    ) -> None:
        super().__init__(name, destination, endpoint, throttle)
        self._recipients = {
            recipient: RecipientSender(name, destination, endpoint, throttle, recipient)
            for recipient in destination.recipients
        }

    @property
    def failure(self) -> str | None:
        return self._failure or next(
            (each.failure for each in self._recipients.values() if each.failure), None
        )

    async def hold(self) -> None:
        await asyncio.gather(super().hold(), *(sender.hold() for sender in self._recipients.values()))

    async def run(self, database: Database, runner: QueryRunner, allowed: GrantCheck) -> None:
        async with asyncio.TaskGroup() as tasks:  # theirs first, to know who is behind before the first send
            for sender in self._recipients.values():
                tasks.create_task(sender.run(database, runner, allowed))
            tasks.create_task(super().run(database, runner, allowed))

    async def _send(self, matches: dict[Ref, Match]) -> None:
        [(ref, match)] = matches.items()
        ready = [recipient for recipient, sender in self._recipients.items() if not sender.is_behind]
        errors = await self._destination.send_to(match, ready) if ready else {}
        if ready and len(errors) == len(ready):  # nobody took it, so the fault may lie in the settings
            raise UnavailableError(min(errors.values(), key=lambda error: isinstance(error, RefusedError)))
        refusal = None
        for recipient, sender in self._recipients.items():
            if isinstance(error := errors.get(recipient), RefusedError):
                refusal = self._log_refusal(error)
            elif error or recipient not in ready:
                sender.take(ref)
        self._settle([ref], refusal)


async def disconnect(destination: Destination) -> None:
    with suppress(Exception):  # nothing depends on a clean close
        async with asyncio.timeout(CLOSE_TIMEOUT):
            await destination.close()


def sender_for(name: str, destination: Destination, endpoint: Endpoint, throttle: Throttle) -> Sender:
    if isinstance(destination, ListDestination):
        return ListSender(name, destination, endpoint, throttle)
    return Sender(name, destination, endpoint, throttle)
