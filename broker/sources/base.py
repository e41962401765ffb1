"""The base of every source: it retries for ever, publishes like any client, and reports its state."""

import asyncio
import ssl
import time
import traceback
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager

from seshat.overlay.backoff import Backoff
from seshat.overlay.report import SourceReport

from ..access.credentials import Credentials
from ..access.grants import UNLIMITED
from ..access.tls import client_context
from ..common.errors import BrokerError, describe, short_line
from ..common.logger import Throttle
from ..common.meter import Meter
from ..config import SourceSettings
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


@asynccontextmanager
async def time_limit(seconds: float | None, reason: Callable[[float], str]) -> AsyncIterator[None]:
    """Ends the attempt with a SourceError if the block takes longer than `seconds`."""
    try:
        async with asyncio.timeout(seconds) as timer:
            yield
    except TimeoutError:
        if seconds is None or not timer.expired():  # the operating system has timed the connection out
            raise
        raise SourceError(reason(seconds)) from None


def no_answer(handshake_timeout: float) -> str:
    return f"no answer within limits.handshake_timeout, {handshake_timeout:g} s"


class Source(ABC):
    """One configured source. A subclass implements `attempt`, which is called again after each failure.

    For a bad setting, the subclass's constructor raises a ValueError whose text starts with its key.
    """

    is_open_to_network = False  # whether other hosts can send to it without signing in

    def __init__(self, settings: SourceSettings, name: str, intake: Intake) -> None:
        self.settings = settings
        self.name = name
        self.limits = intake.limits
        self.publisher = Publisher(intake, UNLIMITED, self.warn)
        self.login = Credentials(settings.url, settings)
        self._records = RecordDecoder(settings, intake.names, self.limits.message_size, self.limits.depth)
        self.backoff = Backoff(FIRST_DELAY, MAX_DELAY)
        self._throttle = Throttle()  # not shared, so that one noisy source does not hide another's faults
        self._rate = Meter()
        self._state, self._reason = "starting", ""
        self._up_at: float | None = None
        self._heard_at: float | None = None
        self._awaits_root = False
        self._told_of_conversion = False
        self._task: asyncio.Task[None] | None = None

    @abstractmethod
    async def attempt(self) -> None:
        """Connects, calls `up`, and reads until something fails. Returning ends the source for good."""

    async def open(self, broker_name: str, data_dir: DataDir | None) -> None:  # noqa: B027
        """Prepares the source. A failure here stops the broker from starting."""

    def take_over(self, previous: "Source") -> None:  # noqa: B027
        """Continues from where `previous` stopped. That is the same source before a reload changed it."""

    def tls(self) -> ssl.SSLContext:
        """Returns the context for its settings `ca`, `cert` and `key`."""
        return client_context(self.settings.ca, self.settings.cert, self.settings.key)

    def start(self) -> None:
        self._task = asyncio.create_task(self._run())

    async def stop(self) -> None:
        if self._task:
            self._task.cancel()
            await asyncio.wait([self._task])

    async def retire(self) -> None:
        """Stops the source because a reload has changed or removed it. The broker goes on running."""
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
            except Exception as error:  # a bug must not end the source. Its text may hold a secret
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

        if self.settings.converts_json_unasked(name) and not self._told_of_conversion:
            self._told_of_conversion = True
            self.warn("JSON is converted to XML because of its file's name; set format to json")
        decoder = self.publisher.intake.decoder(self.settings, name, charset, charset_is_hint=True)
        return InputReader(self.publisher, self.settings.topic, decoder, note, on_input=self.heard)

    async def publish_records(self, bodies: Sequence[bytes], encoded_headers: Sequence[bytes]) -> None:
        """Publishes each record as one message, and waits whenever the broker has no room."""
        self.heard()
        events = self._records.decode(bodies, encoded_headers)
        await self.publisher.publish_all(self.settings.topic, events, self._log_notice)

    def _log_notice(self, event: Event) -> None:
        if isinstance(event, Notice):
            self._throttle.info("made a guess about a source", source=self.name, guess=event.text)

    async def settle(self) -> None:
        """Waits until the root has dealt with all that was published, even while the root is away."""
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
        """Records that the source is connected. `details` go into the log."""
        self._up_at = self._up_at or time.monotonic()
        if self._state != "up":
            self._throttle.info("a source is up", source=self.name, **details)
            self._state, self._reason = "up", ""

    def down(self, reason: str) -> None:
        """Records why the source has failed."""
        reason = short_line(self.login.hide(reason))
        if reason != self._reason:  # an outage is logged once, however long it lasts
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
