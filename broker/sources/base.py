"""What every source does: it tries again for ever, publishes in turns, and tells how it is."""

from __future__ import annotations

import asyncio
import time
import traceback
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import TYPE_CHECKING

from seshat.filters.batch import Batch
from seshat.filters.framing import Rejected
from seshat.overlay.report import SourceReport

from ..access.grants import UNLIMITED
from ..common.errors import BrokerError, describe
from ..common.logger import Throttle
from ..common.meter import Meter
from ..config import SourceSettings
from ..input import Decoder, Event, InputError
from ..protocols.common.turn_taking import TURN
from ..routing.publisher import Publisher

if TYPE_CHECKING:
    from ..node import Node

FIRST_DELAY = 0.1
LONGEST_DELAY = 10.0
STEADY = 1.0  # an attempt that was up for this long was a success, whatever ended it


class SourceError(Exception):
    """Why an attempt ended, in words that hold no secret."""


class Source(ABC):
    """Its constructor raises ValueError with a text that starts with the key."""

    def __init__(self, node: Node, settings: SourceSettings, name: str) -> None:
        self.node = node
        self.settings = settings
        self.name = name
        self.first_delay, self.longest_delay = FIRST_DELAY, LONGEST_DELAY
        self._publisher = Publisher(node.intake, UNLIMITED)
        self._throttle = Throttle()  # its own, so that one noisy source does not hide another's faults
        self._rate = Meter()
        self._state, self._reason = "starting", ""
        self._up_at: float | None = None
        self._heard_at: float | None = None
        self._worked = 0.0
        self._held_up = False
        self._task: asyncio.Task[None] | None = None

    @abstractmethod
    async def attempt(self) -> None:
        """Reads until something fails. It calls `up` once it has got through."""

    async def open(self) -> None:  # noqa: B027
        """Whatever must succeed for the broker to start."""

    def start(self) -> None:
        self._task = asyncio.create_task(self._run())

    async def stop(self) -> None:
        if self._task:
            self._task.cancel()
            await asyncio.wait([self._task])

    async def _run(self) -> None:
        delay = self.first_delay
        while True:
            self._up_at = None
            try:
                await self.attempt()
                return
            except OSError as error:
                self.down(describe(error) or type(error).__name__)
            except (SourceError, InputError) as error:
                self.down(str(error))
            except Exception as error:  # it must not end a feed for good, and its words may hold a secret
                frame = traceback.extract_tb(error.__traceback__)[-1]
                self.down(f"an internal error: {type(error).__name__} at {frame.filename}:{frame.lineno}")
            if self._up_at is not None and time.monotonic() - self._up_at >= STEADY:
                delay = self.first_delay
            await asyncio.sleep(delay)
            delay = min(2 * delay, self.longest_delay)

    # Publishing

    def decoder(self, name: str = "", charset: str | None = None) -> Decoder:
        limits, names = self.node.config.limits, self.node.router.table.index.names
        return Decoder(
            self.settings,
            names,
            name=name,
            message_size=limits.message_size,
            depth=limits.depth,
            charset=charset,
            charset_is_hint=True,
        )

    async def take(self, events: Iterable[Event]) -> Rejected | None:
        """Publishes no faster than the broker has room. Gives the last rejection."""
        rejected, began = None, time.perf_counter()
        for event in events:
            if isinstance(event, Rejected):
                self.reject(rejected := event)
            elif not isinstance(event, Batch):
                self._throttle.info("made a guess about a source", source=self.name, guess=event.text)
            elif event:
                self._publisher.publish(self.settings.topic, event)
            if self._worked + time.perf_counter() - began > TURN or not self.node.intake.has_room:
                await self._give_way()
                began = time.perf_counter()
        self._worked += time.perf_counter() - began  # reads may follow each other without a wait
        return rejected

    def reject(self, rejected: Rejected) -> None:
        self._publisher.reject(rejected.times)
        self.warn("rejected a message", line=rejected.line, reason=rejected.reason)

    async def settle(self) -> None:
        """Returns once the root has dealt with all that was published, however long it is out of reach."""
        self._held_up = not self.node.router.reach.connected
        try:
            while True:
                try:
                    await self._publisher.sync()
                    return
                except BrokerError as error:
                    if error.code != "no-parent":
                        raise SourceError(f"its messages could not be stored: {error}") from None
        finally:
            self._held_up = False

    async def _give_way(self) -> None:
        await asyncio.sleep(0)
        self._worked, self._held_up = 0.0, not self.node.intake.has_room
        await self.node.intake.room()
        self._held_up = False

    # State

    def up(self) -> None:
        self._up_at = self._up_at or time.monotonic()
        if self._state != "up":
            self._throttle.info("a source is up", source=self.name)
            self._state, self._reason = "up", ""

    def down(self, reason: str) -> None:
        if reason != self._reason:  # said once, however long it lasts
            self.warn("a source is down", reason=reason)
        self._state, self._reason = "down", reason

    def warn(self, event: str, **details: object) -> None:
        self._throttle.warning(event, source=self.name, **details)

    def heard(self) -> None:
        self._heard_at = time.monotonic()

    def tick(self, now: float) -> None:
        self._rate.read(now, self._publisher.totals.accepted)
        self._throttle.tick()

    def report(self) -> SourceReport:
        totals = self._publisher.totals
        return SourceReport(
            name=self.name,
            topic=self.settings.topic,
            state="paused" if self._held_up else self._state,
            reason=self._reason,
            accepted=totals.accepted,
            rejected=totals.rejected,
            refused=totals.refused,
            duplicates=totals.duplicates,
            rate=round(self._rate.rate, 1),
            idle=None if self._heard_at is None else round(time.monotonic() - self._heard_at, 1),
        )


def silence(seconds: float) -> str:
    return f"nothing came for {seconds:g} s, the idle_timeout"
