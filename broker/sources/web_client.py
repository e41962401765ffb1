"""The HTTP client of the sources that fetch pages, read events or open a WebSocket."""

import re
from typing import Any

import aiohttp
from yarl import URL

from ..access.credentials import Credentials
from ..access.tls import client_context
from ..common.errors import describe
from ..common.http_client import MAX_HEADER_SIZE, USER_AGENT, url_as_written
from ..config import SourceSettings
from ..network.sockets import keep_last_input

_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)


class WebClient:
    """Makes the sessions of one source. A bad setting raises a ValueError that starts with its key."""

    def __init__(self, settings: SourceSettings, login: Credentials) -> None:
        self.url = url_as_written(settings.url.without_login)
        self._tls = client_context(settings.ca, settings.cert, settings.key)
        for name, value in settings.headers.items():
            if not (_HEADER_NAME.fullmatch(name) and value.isprintable()):
                raise ValueError(f"headers: {name!r} needs a name of one word, and a value of one line")
        self._own_headers = settings.headers | login.http_headers()

    def session(self) -> aiohttp.ClientSession:
        return aiohttp.ClientSession(
            connector=_LosslessConnector(ssl=self._tls, force_close=True, use_dns_cache=False),
            # We unpack gzip ourselves, to keep what came before any damage, so aiohttp is told not to.
            headers={"User-Agent": USER_AGENT, "Accept-Encoding": "gzip"},
            auto_decompress=False,
            timeout=aiohttp.ClientTimeout(),
            requote_redirect_url=False,
            middlewares=[self._prepare],
            max_line_size=MAX_HEADER_SIZE,
            max_field_size=MAX_HEADER_SIZE,
        )

    async def _prepare(
        self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        """Keeps a redirect's URL as it is written, and sends the user's headers only to their own server."""
        request.url = url_as_written(str(request.url))
        if _server(request.url) == _server(self.url):
            request.headers.update(self._own_headers)
        return await send(request)


def _server(url: URL) -> tuple[bool, str | None, int | None]:
    return url.scheme in ("https", "wss"), url.host, url.port


class _LosslessConnector(aiohttp.TCPConnector):
    """Keeps the last bytes of an answer over TLS, which uvloop would drop."""

    async def connect(self, *args: Any, **options: Any) -> Any:
        connection = await super().connect(*args, **options)
        if connection.transport:
            keep_last_input(connection.transport)
        return connection


def failure_reason(error: Exception) -> str:
    """Describes a failure without aiohttp's own text, which may quote the URL."""
    match error:
        case aiohttp.ClientConnectorCertificateError():
            return str(error.certificate_error)
        case aiohttp.ClientConnectorError():
            return describe(error.os_error)
        case aiohttp.TooManyRedirects():
            return "too many redirects"
        case aiohttp.InvalidURL() | aiohttp.NonHttpUrlClientError():
            return "the URL, or the one that it redirects to, is not valid"
        case aiohttp.ClientPayloadError() | aiohttp.ClientConnectionError():
            return "the server's answer broke off"
        case _:
            return "the server's answer is not HTTP"
