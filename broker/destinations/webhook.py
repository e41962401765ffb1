"""Sends a POST for each match, whose body is the message as it was published, or a template's text."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import suppress
from http import HTTPStatus

import aiohttp

from ..common.http_client import MAX_HEADER_SIZE, USER_AGENT, retry_after, url_as_written
from .base import Destination, Endpoint, RefusedError, UnavailableError
from .match import Match

# With these 4xx statuses the URL, the login or the timing is at fault and not the match, so it is sent again.
RETRIED_STATUSES = {401, 403, 404, 405, 407, 408, 410, 421, 425, 426, 429}
CONFLICT_TIMEOUT = 600.0  # a 409 often means that an earlier attempt with this key is still being processed


class Webhook(Destination):
    """An HTTP endpoint. The answer's status decides whether a match is done, refused or sent again."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._url = url_as_written(endpoint.url.without_login)
        self._tls = endpoint.tls()
        self._timeout = aiohttp.ClientTimeout(total=endpoint.timeout)
        self._headers = {"User-Agent": USER_AGENT} | endpoint.login.http_headers()
        self._session: aiohttp.ClientSession | None = None
        self._conflict = "", 0.0  # the key of the last match that got a 409, and when it first did

    async def send(self, matches: Sequence[Match]) -> None:
        [match] = matches
        self._session = self._session or aiohttp.ClientSession(
            timeout=self._timeout, max_line_size=MAX_HEADER_SIZE, max_field_size=MAX_HEADER_SIZE
        )
        endpoint = self._endpoint
        body = (
            await asyncio.to_thread(endpoint.body, match) if endpoint.text or endpoint.json else match.message
        )
        headers = self._headers | match.description()
        headers |= {"Idempotency-Key": match.key, "Content-Type": endpoint.content_type(match)}
        try:
            async with self._session.post(
                self._url, data=body, headers=headers, ssl=self._tls, allow_redirects=False
            ) as response:
                status, pause = response.status, response.headers.get("Retry-After")
        except aiohttp.ClientConnectorError as error:
            raise error.os_error from None
        except TimeoutError:
            raise
        except aiohttp.ClientError as error:  # aiohttp's text may quote the URL, which may be a secret
            raise UnavailableError(f"the request failed: {type(error).__name__}") from None
        if self._is_refusal(status, match, has_retry_after=pause is not None):
            raise RefusedError(_describe(status))
        if status >= 300:
            raise UnavailableError(_describe(status), retry_after(pause, response.headers.get("Date")))

    async def close(self) -> None:
        session, self._session = self._session, None
        if session:
            await session.close()

    def _is_refusal(self, status: int, match: Match, *, has_retry_after: bool) -> bool:
        if status == HTTPStatus.CONFLICT:
            if self._conflict[0] != match.key:
                self._conflict = match.key, time.monotonic()
            return time.monotonic() - self._conflict[1] >= CONFLICT_TIMEOUT
        if status == HTTPStatus.REQUEST_ENTITY_TOO_LARGE:
            return not has_retry_after  # with it, RFC 9110 says that the condition is temporary
        return 400 <= status < 500 and status not in RETRIED_STATUSES


def _describe(status: int) -> str:
    """Names a status. The receiver's own reason phrase is left out, as it may echo a secret."""
    with suppress(ValueError):
        return f"HTTP {status} {HTTPStatus(status).phrase}"
    return f"HTTP {status}"
