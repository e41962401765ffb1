"""The source for `http://` and `https://`: a page that is fetched at an interval, unless it is unchanged."""

import asyncio
import time
from collections.abc import Iterator
from http import HTTPStatus
from typing import Any

import aiohttp

from seshat.filters.encoding import UNDECODED
from seshat.overlay.backoff import Backoff

from ..access.tls import client_context
from ..common.errors import describe
from ..common.http_client import MAX_HEADER_SIZE, USER_AGENT, retry_after, url_as_written
from ..config import SourceSettings
from ..input.decoder import Unpacker
from ..network.sockets import keep_last_input
from ..publishing import Intake
from ..publishing.reading import idle_reason
from .base import MAX_DELAY, Source, SourceError

INTERVAL = 60.0
IDLE_TIMEOUT = 60.0
MAX_BACKOFF = 3600.0  # after refusals, unless the interval is longer still
# We unpack gzip ourselves, to keep what came before any damage, so aiohttp is told not to.
HEADERS = {"User-Agent": USER_AGENT, "Accept-Encoding": "gzip"}
VALIDATORS = {"ETag": "If-None-Match", "Last-Modified": "If-Modified-Since"}


async def _as_written(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """Encode only what a request line cannot carry, so that a redirect to a signed URL works too."""
    request.url = url_as_written(str(request.url))
    return await send(request)


class _LosslessConnector(aiohttp.TCPConnector):
    """Keeps the last bytes of an answer over TLS, which uvloop would drop."""

    async def connect(self, *args: Any, **options: Any) -> Any:
        connection = await super().connect(*args, **options)
        if connection.transport:
            keep_last_input(connection.transport)
        return connection


class HttpSource(Source):
    """Polls a URL, and publishes the messages of each new version of its page."""

    def __init__(self, settings: SourceSettings, name: str, intake: Intake) -> None:
        super().__init__(settings, name, intake)
        self._interval = settings.interval or INTERVAL
        self._idle_timeout = settings.idle_timeout or IDLE_TIMEOUT
        self._context = client_context(settings.ca, settings.cert, settings.key)
        self._backoff = self._interval
        self._conditions: dict[str, str] = {}
        self.backoff = Backoff(min(1.0, self._interval), max(MAX_DELAY, self._interval))

    async def attempt(self) -> None:
        async with aiohttp.ClientSession(
            connector=_LosslessConnector(ssl=self._context, force_close=True, use_dns_cache=False),
            headers=HEADERS,
            timeout=aiohttp.ClientTimeout(),
            auto_decompress=False,
            requote_redirect_url=False,
            middlewares=[_as_written],
            max_line_size=MAX_HEADER_SIZE,
            max_field_size=MAX_HEADER_SIZE,
        ) as session:
            while True:
                began = time.monotonic()
                try:
                    await self._poll(session)
                except (aiohttp.ClientError, aiohttp.http.HttpProcessingError) as error:
                    raise SourceError(_reason(error)) from None
                self.up()
                self._backoff = self._interval
                await asyncio.sleep(began + self._interval - time.monotonic())

    async def _poll(self, session: aiohttp.ClientSession) -> None:
        try:
            async with asyncio.timeout(self._idle_timeout):
                response = await session.get(
                    url_as_written(self.settings.url.secret_text), headers=self._conditions
                )
        except TimeoutError:
            raise SourceError(idle_reason(self._idle_timeout)) from None
        async with response:
            if response.status in (HTTPStatus.OK, HTTPStatus.NON_AUTHORITATIVE_INFORMATION):
                await self._read(response)
                return
            if response.status in (HTTPStatus.NOT_MODIFIED, HTTPStatus.NO_CONTENT):
                self.heard()
                return
        self.down(reason := f"it answered with status {response.status}")
        await asyncio.sleep(self._pause_after(response))
        raise SourceError(reason)

    def _pause_after(self, failure: aiohttp.ClientResponse) -> float:
        """Return the seconds to wait. A server that keeps refusing is polled less and less often."""
        pause = retry_after(failure.headers.get("Retry-After"), failure.headers.get("Date"))
        if 400 <= failure.status < 500 and failure.status != HTTPStatus.REQUEST_TIMEOUT:
            pause = max(pause, self._backoff)
            self._backoff = max(self._interval, min(2 * self._backoff, 16 * self._interval, MAX_BACKOFF))
        return pause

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
        """Return the next bytes, or none at the end. It is safe to cancel."""
        while not (piece := next(self._pieces, b"")):
            data = await self._content.readany()
            if not self._unpacker:
                return data
            if not data:
                self._pieces, self._unpacker = self._unpacker.finish(), None
            else:
                self._pieces = self._unpacker.feed(data)
        return piece


def _reason(error: Exception) -> str:
    """Describe a failure without aiohttp's own text, which may quote the URL."""
    match error:
        case aiohttp.ClientConnectorCertificateError():
            return str(error.certificate_error)
        case aiohttp.ClientConnectorError():
            return describe(error.os_error)
        case aiohttp.TooManyRedirects():
            return "it redirects again and again"
        case aiohttp.InvalidURL() | aiohttp.NonHttpUrlClientError():
            return "its URL, or the one that it redirects to, is not valid"
        case aiohttp.ClientPayloadError() | aiohttp.ClientConnectionError():
            return "its answer broke off"
        case _:
            return "its answer is not HTTP"
