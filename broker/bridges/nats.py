"""A connection to a NATS server, through nats-py. It does not reconnect: its owner makes a new one."""

import asyncio
import re
import ssl
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, TypeVar

import nats.errors
from nats.aio.client import Client

from ..access.credentials import Credentials
from ..common.errors import describe
from ..config import Address, Url
from ..config.urls import NATS_PORT

T = TypeVar("T")

PING_INTERVAL = 20
CLOSE_TIMEOUT = 0.25


def subject_of(url: Url, *, wildcards: bool) -> str:
    token = r"[^\s.]+" if wildcards else r"[^\s.*>]+"
    if not re.fullmatch(rf"{token}(\.{token})*", url.after_host):
        raise ValueError(
            f"url: expected nats://HOST:PORT/SUBJECT{'' if wildcards else ', without wildcards'}"
        )
    return url.after_host


class CoreNatsConnection:
    """One connection. Any error that the server reports ends it."""

    def __init__(self, url: Url, login: Credentials, tls: ssl.SSLContext | None, timeout: float) -> None:
        self.client = Client()
        self.on_drop: Callable[[], None] = lambda: None  # a subscription had no room for a message
        self._server = f"{'tls' if tls else 'nats'}://{Address(url.host, url.port or NATS_PORT)}"
        self._login, self._tls, self._timeout = login, tls, timeout
        self._failure = asyncio.Future[str]()

    @property
    def is_open(self) -> bool:
        return self.client.is_connected and not self._failure.done()

    async def open(self) -> None:
        login = self._login
        connecting = self.client.connect(
            self._server,
            self._report,
            closed_cb=self._closed,
            name="seshat-broker",
            allow_reconnect=False,
            connect_timeout=self._timeout,  # type: ignore[arg-type]
            ping_interval=PING_INTERVAL,
            tls=self._tls,
            user=login.user if login.password else None,
            password=login.password or None,
            token=login.token or (None if login.password else login.user or None),
        )
        await self.wait(connecting, self._timeout)

    async def confirm(self) -> None:
        """Returns once the server has dealt with all that was sent."""
        for _ in range(2):  # the library's first ping may overtake what it has queued
            await self.wait(self.client.flush(timeout=1 << 30), self._timeout)
        if not self.is_open:
            await self.wait(asyncio.Future(), self._timeout)

    async def wait(self, work: Awaitable[T], timeout: float | None = None) -> T:
        """Awaits a call of the library in a task of its own, as the library swallows cancellations."""
        task = asyncio.ensure_future(work)
        failure: asyncio.Future[Any] = self._failure
        try:
            async with asyncio.timeout(timeout):
                await asyncio.wait({task, failure}, return_when=asyncio.FIRST_COMPLETED)
        finally:
            task.cancel()
            task.add_done_callback(lambda task: task.cancelled() or task.exception())
        if self._failure.done():
            raise ConnectionError(self._failure.result())
        try:
            return task.result()
        except nats.errors.Error as error:
            raise ConnectionError(_reason(error)) from None

    async def close(self) -> None:
        with suppress(nats.errors.Error, OSError):
            async with asyncio.timeout(CLOSE_TIMEOUT):
                await self.client.close()

    async def _report(self, error: Exception | None) -> None:
        if isinstance(error, nats.errors.SlowConsumerError):
            self.on_drop()
        elif not self._failure.done():
            self._failure.set_result(_reason(error))

    async def _closed(self) -> None:
        await self._report(self.client.last_error)


def _reason(error: Exception | None) -> str:
    if error is None or isinstance(error, nats.errors.UnexpectedEOF):
        return "the server closed the connection"
    if isinstance(error, TimeoutError):
        return "the server does not answer"
    return describe(error) if isinstance(error, OSError) else str(error).removeprefix("nats: ")
