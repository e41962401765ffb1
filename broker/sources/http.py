"""The source for `http://` and `https://`: a page that is fetched at an interval, or a stream of events."""

import asyncio
import time
from collections.abc import Iterator
from http import HTTPStatus

import aiohttp

from seshat.filters.encoding import UNDECODED
from seshat.filters.headers import encode_headers
from seshat.filters.scan.document import too_large
from seshat.overlay.backoff import Backoff

from ..common.http_client import retry_after
from ..config import SourceSettings
from ..input.unpacker import Unpacker
from ..publishing import Intake
from ..publishing.reading import idle_reason
from .base import FIRST_DELAY, MAX_DELAY, Source, SourceError, time_limit
from .server_sent_events import EventParser
from .web_client import WebClient, failure_reason

INTERVAL = 60.0
IDLE_TIMEOUT = 60.0
MAX_BACKOFF = 3600.0  # after refusals, unless the interval is longer still
VALIDATORS = {"ETag": "If-None-Match", "Last-Modified": "If-Modified-Since"}


class HttpSource(Source):
    """Polls a URL, and publishes the messages of each new version of its page."""

    def __init__(self, settings: SourceSettings, name: str, intake: Intake) -> None:
        super().__init__(settings, name, intake)
        self._interval = settings.interval or INTERVAL
        self._idle_timeout = settings.idle_timeout or IDLE_TIMEOUT
        self._client = WebClient(settings, self.login)
        self._events: EventParser | None = None  # once an answer has been a stream of events
        longest_pause = max(self._interval, min(16 * self._interval, MAX_BACKOFF))
        self._refusal_backoff = Backoff(self._interval, longest_pause)
        self._conditions: dict[str, str] = {}
        self.backoff = Backoff(min(1.0, self._interval), max(MAX_DELAY, self._interval))

    async def attempt(self) -> None:
        if self._events:
            await asyncio.sleep(min(self._events.retry, MAX_BACKOFF))
        async with self._client.session() as session:
            while True:
                began = time.monotonic()
                try:
                    await self._poll(session)
                except (aiohttp.ClientError, aiohttp.http.HttpProcessingError) as error:
                    raise SourceError(failure_reason(error)) from None
                self.up()
                self._refusal_backoff.reset()
                await asyncio.sleep(began + self._interval - time.monotonic())

    async def _poll(self, session: aiohttp.ClientSession) -> None:
        async with time_limit(self._idle_timeout, idle_reason):
            response = await session.get(self._client.url, headers=self._request_headers())
        async with response:
            if response.status == HTTPStatus.OK and response.content_type == "text/event-stream":
                await self._read_events(response)
                raise SourceError("the server ended the stream of events")
            if response.status in (HTTPStatus.OK, HTTPStatus.NON_AUTHORITATIVE_INFORMATION):
                if self._events:  # perhaps a proxy's error page, so reconnect without the interval
                    raise SourceError("the server's answer is no longer a stream of events")
                await self._read(response)
                return
            if response.status in (HTTPStatus.NOT_MODIFIED, HTTPStatus.NO_CONTENT):
                self.heard()
                return
        self.down(reason := f"the server answered with status {response.status}")
        await asyncio.sleep(self._pause_after(response))
        raise SourceError(reason)

    def _request_headers(self) -> dict[str, str]:
        last_id = self._events.last_id.decode(errors="replace") if self._events else ""
        return {"Last-Event-ID": last_id} if last_id and last_id.isprintable() else self._conditions

    def _pause_after(self, failure: aiohttp.ClientResponse) -> float:
        """Returns the seconds to wait. A server that keeps refusing is polled less and less often."""
        pause = retry_after(failure.headers.get("Retry-After"), failure.headers.get("Date"))
        refuses = 400 <= failure.status < 500 and failure.status != HTTPStatus.REQUEST_TIMEOUT
        if refuses and not self._events:
            pause = max(pause, self._refusal_backoff.next_delay())
        return pause

    async def _read_events(self, response: aiohttp.ClientResponse) -> None:
        """Publishes each event's data, up to the end of the answer."""
        limit, body, before = self.limits.message_size, _ResponseBody(response), self._events
        if not before:  # from now on, it reconnects quickly instead of polling
            self.backoff = Backoff(FIRST_DELAY, MAX_DELAY)
        self._events = parser = EventParser(limit, before)
        resumed_after = parser.last_id
        self.up()
        while True:
            async with time_limit(self._idle_timeout, idle_reason):
                data = await body.read()
            if not data:
                return
            bodies, headers = [], []
            for event in parser.feed(data):
                if event.data is None:
                    self.publisher.reject(str(too_large(limit)))
                else:
                    bodies.append(event.data)
                    headers.append(encode_headers({"sse-event": event.type}) if event.type else b"")
            if parser.last_id != resumed_after:  # a stream that moves on is healthy, however often it ends
                self.backoff.reset()
            await self.publish_records(bodies, headers)
            await asyncio.sleep(0)  # a small gzip body can unpack to a great many comments

    async def _read(self, response: aiohttp.ClientResponse) -> None:
        body = _ResponseBody(response)

        async def read() -> bytes:
            data = await body.read()
            if data and not response.content.is_eof():  # it may stream for days
                self.up()
            return data

        await self.reader(self.settings.url.path, response.charset).read_all(read, self._idle_timeout)
        await self.settle()  # only a page that is wholly in the log need not be fetched again
        self._conditions = {
            condition: response.headers[validator]
            for validator, condition in VALIDATORS.items()
            # aiohttp cannot send bytes that are not UTF-8, and a changed validator could match by accident.
            if validator in response.headers and not UNDECODED.search(response.headers[validator])
        }


class _ResponseBody:
    """An answer's body without its Content-Encoding. The file inside may be gzip too."""

    def __init__(self, response: aiohttp.ClientResponse) -> None:
        self._content = response.content
        self._unpacker = (
            Unpacker() if "gzip" in response.headers.get("Content-Encoding", "").lower() else None
        )
        self._pieces: Iterator[bytes] = iter(())

    async def read(self) -> bytes:
        """Returns the next bytes, or none at the end. It is safe to cancel."""
        while not (piece := next(self._pieces, b"")):
            data = await self._content.readany()
            if not self._unpacker:
                return data
            if not data:
                self._pieces, self._unpacker = self._unpacker.finish(), None
            else:
                self._pieces = self._unpacker.feed(data)
        return piece
