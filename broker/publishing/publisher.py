"""Publishers of any protocol: their totals, and the limit that makes them wait."""

import asyncio
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace

from seshat.filters.batch import Batch
from seshat.filters.framing import Rejected
from seshat.overlay.envelope import Envelope
from seshat.overlay.stream import BatchReceipt

from ..access.grants import Grants
from ..common.errors import BrokerError
from ..config import Limits
from ..input import Decoder, Event, InputOptions
from ..network.input import INPUT_TIME_SLICE
from ..routing.router import Router

MAX_IN_FLIGHT = 16 << 20  # what all publishers together may have on its way to the log
BATCH_COST = 1024  # the objects around a batch, and its way through every hop
ROOT_TIMEOUT = 10.0  # how long `sync` waits while the broker is not connected to the root


@dataclass(slots=True)
class Totals:
    """What has become of one publisher's messages."""

    accepted: int = 0
    rejected: int = 0
    refused: int = 0
    duplicates: int = 0
    position: int = 0  # of the last accepted message


class Intake:
    """What a broker's publishers share. It bounds the bytes that await a receipt.

    That bound is how a slow log, a slow reader or a lost parent slows publishers down.
    """

    def __init__(self, router: Router, limits: Limits) -> None:
        self.router = router
        self.limits = limits
        self.names = router.index.names  # the fields that a scan must record
        self.messages = 0
        self.size = 0
        self._room = asyncio.Event()

    @property
    def has_room(self) -> bool:
        return self.size < MAX_IN_FLIGHT

    async def room(self) -> None:
        if not self.has_room:
            self._room.clear()
            await self._room.wait()

    def release(self, messages: int, size: int) -> None:
        self.messages -= messages
        self.size -= size
        if self.size < MAX_IN_FLIGHT <= self.size + size:
            self._room.set()

    def decoder(
        self,
        options: InputOptions,
        name: str = "",
        charset: str | None = None,
        *,
        charset_is_hint: bool = False,
    ) -> Decoder:
        """Returns a decoder with this broker's limits, whose scan the router can use."""
        return Decoder(
            options,
            self.names,
            name=name,
            message_size=self.limits.message_size,
            depth=self.limits.depth,
            charset=charset,
            charset_is_hint=charset_is_hint,
        )


class Publisher:
    """One connection, request or source that publishes. `warn` writes a log line that names it."""

    def __init__(self, intake: Intake, grants: Grants, warn: Callable[..., None]) -> None:
        self.intake = intake
        self.grants = grants
        self.totals = Totals()
        self.refusal_reason: str | None = None  # the latest that the root has given
        self.outstanding = 0  # batches that await their receipt
        self.blocked = False  # it is waiting for the intake to have room
        self.on_refusal: Callable[[int, str | None], None] | None = None  # is told how many, and perhaps why
        self._warn = warn
        self._settled: asyncio.Event | None = None
        self._failure: str | None = None
        self._time_used = 0.0

    def publish(self, topic: str, batch: Batch) -> None:
        """Publishes a batch, without waiting. The caller awaits the intake's room before it reads more."""
        if count := batch.count:
            intake, cost = self.intake, batch.size + BATCH_COST
            self.outstanding += 1
            intake.messages += count
            intake.size += cost
            intake.router.publish(Envelope(topic, batch), self.grants, PendingBatch(self, count, cost))

    def reject(self, reason: str, times: int = 1, **details: object) -> None:
        """Counts and logs a malformed or oversized message, or several alike."""
        self.totals.rejected += times
        self.intake.router.counters.rejected += times
        self._warn("rejected a message", **details, reason=reason)

    def refuse(self, count: int) -> None:
        """Counts well-formed messages that have no topic to go to."""
        self.totals.refused += count
        self.intake.router.counters.messages_in += count
        self.intake.router.counters.refused += count

    async def publish_all(
        self, topic: str, events: Iterable[Event], observe: Callable[[Event], None]
    ) -> None:
        """Publishes a decoder's output as the broker has room. `observe` sees each event first."""
        began = time.perf_counter()
        for event in events:
            observe(event)
            if isinstance(event, Batch):
                self.publish(topic, event)
            elif isinstance(event, Rejected):
                self.reject(event.reason, event.times, line=event.line)
            if self._time_used + time.perf_counter() - began > INPUT_TIME_SLICE or not self.intake.has_room:
                await self._yield()
                began = time.perf_counter()
        self._time_used += time.perf_counter() - began  # reads may follow each other without a wait

    async def sync(self) -> Totals:
        """Returns the totals once the root has dealt with every batch. A failure to store is raised once."""
        loop = asyncio.get_running_loop()
        deadline = loop.time() + ROOT_TIMEOUT
        while self.outstanding:
            if self.intake.router.root_status.connected:
                deadline = loop.time() + ROOT_TIMEOUT
            elif loop.time() >= deadline:
                raise BrokerError(
                    "no-parent", "the broker is not connected to the root; the messages are held until it is"
                )
            self._settled = asyncio.Event()
            with suppress(TimeoutError):
                async with asyncio.timeout(0.25):
                    await self._settled.wait()
        failure, self._failure, self._settled = self._failure, None, None
        if failure:
            raise BrokerError("storage", failure)
        return replace(self.totals)

    async def _yield(self) -> None:
        await asyncio.sleep(0)
        self._time_used, self.blocked = 0.0, not self.intake.has_room
        await self.intake.room()
        self.blocked = False

    def settle(self, count: int, cost: int, receipt: BatchReceipt) -> None:
        """Takes the receipt for a batch of so many messages, and frees its room in the intake."""
        totals = self.totals
        totals.accepted += receipt.accepted
        totals.position = max(totals.position, receipt.position)
        if receipt.accepted != count:
            self._note_losses(receipt)
        self.intake.release(count, cost)
        self.outstanding -= 1
        if self._settled and not self.outstanding:
            self._settled.set()

    def _note_losses(self, receipt: BatchReceipt) -> None:
        self.totals.refused += receipt.refused
        self.totals.duplicates += receipt.duplicates
        self._failure = receipt.failure or self._failure
        self.refusal_reason = receipt.reason or self.refusal_reason
        if receipt.refused and self.on_refusal:
            self.on_refusal(receipt.refused, receipt.reason)


class PendingBatch:
    """A batch that awaits its receipt, and is called with it."""

    def __init__(self, publisher: Publisher, count: int, cost: int) -> None:
        self._publisher = publisher
        self._count = count
        self._cost = cost

    def __call__(self, receipt: BatchReceipt) -> None:
        self._publisher.settle(self._count, self._cost, receipt)
