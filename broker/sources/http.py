"""`http://` and `https://`: a page that is fetched at an interval, unless it has not changed."""

from __future__ import annotations

import asyncio
import time
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from typing import TYPE_CHECKING, Any

import aiohttp

from ..common.errors import describe
from ..common.version import VERSION
from ..config import SourceSettings
from ..protocols.common.sockets import keep_last_input
from .base import LONGEST_DELAY, Source, SourceError, silence
from .reading import Reading
from .tls import context_for

if TYPE_CHECKING:
    from ..node import Node

INTERVAL = 60.0
IDLE_TIMEOUT = 60.0
LONGEST_RETRY_AFTER = 3600.0
# The decoder unpacks gzip, in bounded memory, so aiohttp is told not to.
HEADERS = {"User-Agent": f"seshat-broker/{VERSION}", "Accept-Encoding": "gzip"}
VALIDATORS = {"ETag": "If-None-Match", "Last-Modified": "If-Modified-Since"}


class _Connector(aiohttp.TCPConnector):
    async def connect(self, *args: Any, **options: Any) -> aiohttp.connector.Connection:
        connection = await super().connect(*args, **options)
        if connection.transport:
            keep_last_input(connection.transport)
        return connection


class HttpSource(Source):
    def __init__(self, node: Node, settings: SourceSettings, name: str) -> None:
        super().__init__(node, settings, name)
        self._interval = settings.interval or INTERVAL
        self._idle_timeout = settings.idle_timeout or IDLE_TIMEOUT
        self._context = context_for(settings)
        self._conditions: dict[str, str] = {}
        self.first_delay, self.longest_delay = min(1.0, self._interval), max(LONGEST_DELAY, self._interval)

    async def attempt(self) -> None:
        async with aiohttp.ClientSession(
            connector=_Connector(ssl=self._context, force_close=True, use_dns_cache=False),
            headers=HEADERS,
            timeout=aiohttp.ClientTimeout(),
            auto_decompress=False,
        ) as session:
            while True:
                began = time.monotonic()
                try:
                    await self._poll(session)
                except (aiohttp.ClientError, aiohttp.http.HttpProcessingError) as error:
                    raise SourceError(_reason(error)) from None
                self.up()
                await asyncio.sleep(began + self._interval - time.monotonic())

    async def _poll(self, session: aiohttp.ClientSession) -> None:
        try:
            async with asyncio.timeout(self._idle_timeout):
                response = await session.get(self.settings.url.secret_text, headers=self._conditions)
        except TimeoutError:
            raise SourceError(silence(self._idle_timeout)) from None
        async with response:
            if response.status == HTTPStatus.OK:
                await self._read(response)
                return
            if response.status in (HTTPStatus.NOT_MODIFIED, HTTPStatus.NO_CONTENT):
                self.heard()
                return
        self.down(reason := f"it answered with status {response.status}")
        await asyncio.sleep(_retry_after(response.headers.get("Retry-After", "")))
        raise SourceError(reason)

    async def _read(self, response: aiohttp.ClientResponse) -> None:
        async def read() -> bytes:
            data = await response.content.readany()
            if data and not response.content.is_eof():  # it may stream for days
                self.up()
            return data

        await Reading(self, self.settings.url.path, response.charset).pour(read, self._idle_timeout)
        await self.settle()  # only a page that is wholly in the log need not be fetched again
        self._conditions = {
            condition: response.headers[validator]
            for validator, condition in VALIDATORS.items()
            if validator in response.headers
        }


def _retry_after(value: str) -> float:
    try:
        seconds = int(value) if value.isdecimal() else parsedate_to_datetime(value).timestamp() - time.time()
    except (ValueError, OverflowError):
        return 0.0
    return min(seconds, LONGEST_RETRY_AFTER)


def _reason(error: Exception) -> str:
    """aiohttp's own words may quote the URL."""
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
