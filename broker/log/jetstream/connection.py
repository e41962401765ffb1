"""Requests to whichever NATS server answers.

It dials by itself: nats-py would give up in the end, and would send stale requests once it got through.
"""

import asyncio
import math
import ssl
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import nats.errors
from nats.aio.client import Client
from nats.aio.msg import Msg

from ...common.errors import describe
from ...config import StreamUrl
from ...storage import StorageError

TIMEOUT = 2.0
DOUBT = 5.0
SLOWEST = 4 << 20  # bytes a second; a request is given that much longer for what is on its way
OPTIONS: dict[str, Any] = {
    "name": "seshat-broker",
    "no_echo": True,
    "allow_reconnect": False,
    "max_reconnect_attempts": 1,
    "reconnect_time_wait": 0,
    "ping_interval": 2,
    "pending_size": 1 << 40,  # requests are bounded already, and at this limit a cancellation would be lost
}


class UnavailableError(StorageError):
    """No answer came. A request that was sent may yet have its effect."""


class UnwelcomeError(UnavailableError):
    """The credentials or a certificate will not do."""


class Connection:
    def __init__(
        self, url: StreamUrl, credentials: dict[str, Any], subject: str, hear: Callable[[bytes], None]
    ) -> None:
        """`hear` gets what other roots `tell` on that subject."""
        self._servers = deque(f"{url.scheme}://{server}" for server in url.servers)
        self._credentials = credentials
        self._subject = subject
        self._hear = hear
        self._client = Client()
        self._dialling = asyncio.Lock()
        self._trouble: Exception | None = None
        self._leave_at = math.inf
        self._under_way = 0
        self._telling: set[asyncio.Task[None]] = set()

    @property
    def max_payload(self) -> int:
        return self._client.max_payload

    async def request(
        self, subject: str, data: bytes = b"", headers: dict[str, str] | None = None, *, expect: int = 0
    ) -> bytes:
        """`expect` is the size of the answer, if that is large."""
        if not self._client.is_connected or time.monotonic() > self._leave_at:
            await self._dial()
        self._under_way += (size := len(data) + expect)
        try:
            timeout = TIMEOUT + self._under_way / SLOWEST
            return (await self._client.request(subject, data, timeout, headers=headers)).data
        except (nats.errors.Error, OSError) as error:
            self.doubt()
            raise self._reworded(self._trouble or error) from None
        finally:
            self._under_way -= size
            self._trouble = None
            _heed_cancellation()

    def doubt(self) -> None:
        """This server may be cut off from the others. Unless trusted again soon, the next is dialled."""
        self._leave_at = min(self._leave_at, time.monotonic() + DOUBT)

    def trust(self) -> None:
        self._leave_at = math.inf

    def tell(self, data: bytes) -> None:
        async def publish() -> None:
            with suppress(nats.errors.Error, OSError):
                await self._client.publish(self._subject, data)

        if self._client.is_connected:
            self._telling.add(task := asyncio.create_task(publish()))
            task.add_done_callback(self._telling.discard)

    async def close(self) -> None:
        client = self._client
        with suppress(nats.errors.Error, OSError):
            async with asyncio.timeout(TIMEOUT / 4):
                await client.close()
        # nats-py first sends what is queued. If the server does not take that, it leaves these behind.
        for subscription in client._subs.values():
            subscription._stop_processing()
        if writer := getattr(client._transport, "_bare_io_writer", None):
            writer.transport.abort()

    async def _dial(self) -> None:
        async def note(error: Exception) -> None:
            self._trouble = error

        async def hear(message: Msg) -> None:
            self._hear(message.data)

        async with self._dialling:
            if time.monotonic() > self._leave_at:
                self.trust()
                await self.close()
            for _ in range(len(self._servers)):
                if self._client.is_connected:
                    return
                await self.close()
                self._servers.rotate(-1)
                self._client, self._trouble = Client(), None
                try:
                    await self._client.connect(self._servers[-1], note, **OPTIONS, **self._credentials)
                    await self._client.subscribe(self._subject, cb=hear)
                except (nats.errors.Error, OSError) as error:
                    failure = self._reworded(self._trouble or error)
                    await self.close()
                _heed_cancellation()
            if not self._client.is_connected:
                raise failure

    def _reworded(self, error: Exception) -> UnavailableError:
        if isinstance(error, TimeoutError):
            reason = "no answer; JetStream may have no quorum"
        elif isinstance(error, nats.errors.NoRespondersError):
            reason = "JetStream is not enabled, or the stream has no leader"
        else:
            reason = describe(error) if isinstance(error, OSError) else str(error).removeprefix("nats: ")
        refused = (
            isinstance(error, ssl.SSLError | nats.errors.SecureConnWantedError)
            or "violation" in reason.lower()
        )
        return (UnwelcomeError if refused else UnavailableError)(f"{self._servers[-1]}: {reason}")


def _heed_cancellation() -> None:
    """nats-py can swallow one, and a root that is stopping would then carry on, and dial again."""
    if (task := asyncio.current_task()) and task.cancelling():
        raise asyncio.CancelledError
