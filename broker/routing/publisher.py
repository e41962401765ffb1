"""One source of messages, whatever its protocol: its totals, and when it must wait."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from seshat.filters.batch import Batch
from seshat.overlay.stream import Publication, Receipt

from ..access.grants import Grants
from ..common.errors import BrokerError
from .router import Router

IN_FLIGHT = 16 << 20  # what all publishers together may have on its way to the log
BATCH_COST = 1024  # the objects around a batch, and its way through every hop
ROOT_PATIENCE = 10.0


@dataclass
class Totals:
    accepted: int = 0
    rejected: int = 0
    refused: int = 0
    duplicates: int = 0
    position: int = 0


class Intake:
    """Bounds what is in flight. This is how a slow log, a slow reader or a lost parent stops publishers."""

    def __init__(self, router: Router) -> None:
        self.router = router
        self.messages = 0
        self._size = 0
        self._room = asyncio.Event()
        self._empty = asyncio.Event()
        self.change(0, 0)

    @property
    def has_room(self) -> bool:
        return self._room.is_set()

    async def room(self) -> None:
        await self._room.wait()

    async def empty(self) -> None:
        await self._empty.wait()

    def change(self, messages: int, size: int) -> None:
        self.messages += messages
        self._size += size
        (self._room.set if self._size < IN_FLIGHT else self._room.clear)()
        (self._empty.clear if self._size else self._empty.set)()


class Publisher:
    def __init__(
        self, intake: Intake, grants: Grants, on_refusal: Callable[[int], None] | None = None
    ) -> None:
        self.grants = grants
        self.totals = Totals()
        self._intake = intake
        self._on_refusal = on_refusal
        self.outstanding = 0
        self._settled = asyncio.Event()
        self._failure: str | None = None

    def publish(self, topic: str, batch: Batch) -> None:
        """Never waits. The caller awaits the intake's room before it reads more."""
        cost = batch.size + BATCH_COST
        self.outstanding += 1
        self._intake.change(len(batch), cost)
        settle = partial(self._settle, len(batch), cost)
        self._intake.router.publish(Publication(topic, batch), self.grants, settle)

    def reject(self, count: int = 1) -> None:
        self.totals.rejected += count
        self._intake.router.counters.rejected += count

    async def sync(self) -> Totals:
        """The totals, once the root has dealt with everything. A failure to store is raised once."""
        loop = asyncio.get_running_loop()
        deadline = loop.time() + ROOT_PATIENCE
        while self.outstanding:
            if self._intake.router.reach.connected:
                deadline = loop.time() + ROOT_PATIENCE
            elif loop.time() >= deadline:
                raise BrokerError(
                    "no-parent", "the root is out of reach; the messages are held until it is back"
                )
            self._settled.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(0.25):
                    await self._settled.wait()
        failure, self._failure = self._failure, None
        if failure:
            raise BrokerError("storage", failure)
        return replace(self.totals)

    def _settle(self, messages: int, cost: int, receipt: Receipt) -> None:
        totals = self.totals
        totals.accepted += receipt.accepted
        totals.refused += receipt.refused
        totals.duplicates += receipt.duplicates
        totals.position = max(totals.position, receipt.position)
        self._failure = receipt.failure or self._failure
        if receipt.refused and self._on_refusal:
            self._on_refusal(receipt.refused)
        self._intake.change(-messages, -cost)
        self.outstanding -= 1
        if not self.outstanding:
            self._settled.set()
