"""The base of every source: it retries for ever, publishes like any client, and reports its state."""

import asyncio
import time
import traceback
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

from seshat.overlay.backoff import Backoff
from seshat.overlay.report import SourceReport

from ..access.credentials import Credentials
from ..access.grants import UNLIMITED
from ..common.errors import BrokerError, describe, short_line
from ..common.logger import Throttle
from ..common.meter import Meter
from ..config import Limits, SourceSettings
from ..input import Event, InputError, Notice
from ..input.record_decoder import RecordDecoder
from ..publishing import InputReader, Intake, Publisher
from ..storage import DataDir

READ_SIZE = 256 << 10
FIRST_DELAY = 0.1
MAX_DELAY = 10.0
STABLE_AFTER = 1.0  # an attempt that was up for this long was a success, whatever ended it


class SourceError(Exception):
    """An error that ends an attempt to read a source. Its text holds no secret."""


def no_answer(limits: Limits) -> SourceError:
    return SourceError(f"no answer within limits.handshake_timeout, {limits.handshake_timeout:g} s")


class Source(ABC):
    """One configured source. For a bad setting, a subclass raises a ValueError that starts with the key."""

    is_open_to_network = False  # whether other hosts can send to it without signing in

    def __init__(self, settings: SourceSettings, name: str, intake: Intake) -> None:
        self.settings = settings
        self.name = name
        self.limits = intake.limits
        self.publisher = Publisher(intake, UNLIMITED, self.warn)
        self.login = Credentials(settings.url, settings)
        self._records = RecordDecoder(settings, intake.names, self.limits.message_size, self.limits.depth)
        self.backoff = Backoff(FIRST_DELAY, MAX_DELAY)
        self._throttle = Throttle()  # its own, so that one noisy source does not hide another's faults
        self._rate = Meter()
        self._state, self._reason = "starting", ""
        self._up_at: float | None = None
        self._heard_at: float | None = None
        self._awaits_root = False
        self._task: asyncio.Task[None] | None = None

    @abstractmethod
    async def attempt(self) -> None:
        """Reads until something fails. It calls `up` once it is connected."""

    async def open(self, broker_name: str, data_dir: DataDir | None) -> None:  # noqa: B027
        """Prepares the source. A failure here stops the broker from starting."""

    def take_over(self, previous: "Source") -> None:  # noqa: B027
        """Goes on from where the source of the same name had got to, before a reload changed its settings."""

    def start(self) -> None:
        self._task = asyncio.create_task(self._run())

    async def stop(self) -> None:
        if self._task:
            self._task.cancel()
            await asyncio.wait([self._task])

    async def retire(self) -> None:
        """Stops, because a reload has changed or removed it."""
        await self.stop()

    async def _run(self) -> None:
        while True:
            self._up_at = None
            try:
                await self.attempt()
                return
            except OSError as error:
                self.down(describe(error) or type(error).__name__)
            except (SourceError, InputError) as error:
                self.down(str(error))
            except Exception as error:  # it must not end a feed for good, and its text may hold a secret
                frame = traceback.extract_tb(error.__traceback__)[-1]
                self.down(f"an internal error: {type(error).__name__} at {frame.filename}:{frame.lineno}")
            if self._up_at is not None and time.monotonic() - self._up_at >= STABLE_AFTER:
                self.backoff.reset()
            await asyncio.sleep(self.backoff.next_delay())

    # Publishing

    def reader(
        self, name: str = "", charset: str | None = None, observe: Callable[[Event], None] | None = None
    ) -> InputReader:
        """Returns a reader for one connection, response or file. Its `name` may tell its format."""

        def note(event: Event) -> None:
            self._log_notice(event)
            if observe:
                observe(event)

        decoder = self.publisher.intake.decoder(self.settings, name, charset, charset_is_hint=True)
        return InputReader(self.publisher, self.settings.topic, decoder, note, on_input=self.heard)

    async def publish_records(self, bodies: Sequence[bytes], encoded_headers: Sequence[bytes]) -> None:
        """Publishes records, of which each is one message, as the broker has room."""
        self.heard()
        events = self._records.decode(bodies, encoded_headers)
        await self.publisher.publish_all(self.settings.topic, events, self._log_notice)

    def _log_notice(self, event: Event) -> None:
        if isinstance(event, Notice):
            self._throttle.info("made a guess about a source", source=self.name, guess=event.text)

    async def settle(self) -> None:
        """Returns once the root has dealt with all that was published, however long it takes to connect."""
        self._awaits_root = not self.publisher.intake.router.root_status.connected
        try:
            while True:
                try:
                    await self.publisher.sync()
                    return
                except BrokerError as error:
                    if error.code != "no-parent":
                        raise SourceError(f"its messages could not be stored: {error}") from None
        finally:
            self._awaits_root = False

    # State

    def up(self, **details: object) -> None:
        self._up_at = self._up_at or time.monotonic()
        if self._state != "up":
            self._throttle.info("a source is up", source=self.name, **details)
            self._state, self._reason = "up", ""

    def down(self, reason: str) -> None:
        reason = short_line(self.login.hide(reason))
        if reason != self._reason:  # one line, however long it lasts
            self.warn("a source is down", reason=reason)
        self._state, self._reason = "down", reason

    def warn(self, event: str, **details: object) -> None:
        self._throttle.warning(event, source=self.name, **details)

    def heard(self) -> None:
        """Records that input has arrived."""
        self._heard_at = time.monotonic()

    def tick(self, now: float) -> None:
        self._rate.read(now, self.publisher.totals.accepted)
        self._throttle.tick()

    def report(self) -> SourceReport:
        totals = self.publisher.totals
        return SourceReport(
            name=self.name,
            topic=self.settings.topic,
            state="paused" if self._awaits_root or self.publisher.blocked else self._state,
            reason=self._reason,
            accepted=totals.accepted,
            rejected=totals.rejected,
            refused=totals.refused,
            duplicates=totals.duplicates,
            rate=round(self._rate.rate, 1),
            idle=None if self._heard_at is None else round(time.monotonic() - self._heard_at, 1),
        )
