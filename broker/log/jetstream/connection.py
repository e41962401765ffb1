"""Sends requests to whichever of the NATS servers answers.

Reconnecting is done here and not by nats-py, which would give up in the end, and would send stale requests
once it got through.
"""

import asyncio
import base64
import math
import re
import ssl
import time
from collections import deque
from collections.abc import Callable, Coroutine
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

import nats.errors
import nkeys
from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.aio.subscription import Subscription

from ...access.secrets import secret
from ...access.tls import client_context
from ...common.errors import ConfigError, as_config_error, describe
from ...config import Config
from ...storage import StorageError

TIMEOUT = 2.0
CLOSE_TIMEOUT = 0.5
SWITCH_AFTER = 5.0  # how long a server may keep failing before the next one is tried
MIN_RATE = 4 << 20  # bytes a second; a request's timeout grows by the time that the bytes in flight need
NO_RESPONDERS = "503"
OPTIONS: dict[str, Any] = {
    "name": "seshat-broker",
    "no_echo": True,
    "allow_reconnect": False,
    "max_reconnect_attempts": 1,
    "reconnect_time_wait": 0,
    "ping_interval": 2,
    "pending_size": 1 << 40,  # requests are bounded already, and at this limit a cancellation would be lost
}


class TemporaryError(StorageError):
    """A request may succeed if it is repeated. If it was sent, it may also yet have its effect."""


class AccessError(TemporaryError):
    """The credentials or a certificate were rejected."""


class NatsConnection:
    """A connection that moves on to the next server whenever the present one fails.

    It reads its subscriptions in tasks of its own. Those that nats-py starts for callbacks and for
    `request` are left running if the server stops reading.
    """

    def __init__(self, config: Config, subject: str, on_notice: Callable[[bytes], None]) -> None:
        """`on_notice` receives what other roots `notify` on that subject."""
        assert config.log
        self._servers = deque(f"{config.log.scheme}://{server}" for server in config.log.servers)
        self._options = OPTIONS | _credentials(config)
        self._handshake_first: set[str] = set()  # the servers that begin with TLS, and only then greet
        self._subject = subject
        self._on_notice = on_notice
        self._client = Client()
        self._inbox = self._client.new_inbox()
        self._request_ids = count()
        self._replies: dict[str, asyncio.Future[Msg]] = {}
        self._connecting = asyncio.Lock()
        self._reported: Exception | None = None  # by nats-py's callback, which knows the first cause
        self._switch_at = math.inf
        self._bytes_in_flight = 0
        self._readers: list[asyncio.Task[None]] = []
        self._tasks: set[asyncio.Task[None]] = set()

    @property
    def max_payload(self) -> int:
        return self._client.max_payload

    async def request(
        self, subject: str, data: bytes = b"", headers: dict[str, str] | None = None, *, expect: int = 0
    ) -> bytes:
        """Returns the reply, or raises TemporaryError. `expect` is the reply's size, if that is large."""
        if self._connecting.locked() or not self._client.is_connected or time.monotonic() > self._switch_at:
            await self._reconnect()
        inbox = f"{self._inbox}.{next(self._request_ids)}"
        self._replies[inbox] = answered = asyncio.Future[Msg]()
        self._bytes_in_flight += (size := len(data) + expect)
        try:
            await self._client.publish(subject, data, inbox, headers)
            async with asyncio.timeout(TIMEOUT + self._bytes_in_flight / MIN_RATE):
                reply = await answered
            if reply.headers and reply.headers.get("Status") == NO_RESPONDERS:
                raise nats.errors.NoRespondersError
            return reply.data
        except (nats.errors.Error, OSError) as error:
            self.mark_failing()
            raise self._explain(error) from None
        finally:
            del self._replies[inbox]
            self._bytes_in_flight -= size
            self._reported = None
            _raise_if_cancelled()

    def mark_failing(self) -> None:
        """Notes that this server may be cut off from the others. Unless it recovers soon, it is left."""
        self._switch_at = min(self._switch_at, time.monotonic() + SWITCH_AFTER)

    def mark_working(self) -> None:
        self._switch_at = math.inf

    def notify(self, data: bytes) -> None:
        """Sends a notice to the other roots. It may get lost."""
        if self._client.is_connected:
            self._start(self._client.publish(self._subject, data))

    async def close(self) -> None:
        self._disconnect()
        if unfinished := (await asyncio.wait(self._tasks, timeout=CLOSE_TIMEOUT))[1]:
            for task in unfinished:
                task.cancel()
            await asyncio.wait(unfinished)

    def _start(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """Runs work in the background. If the connection breaks, the next request will notice."""

        def finished(task: asyncio.Task[None]) -> None:
            self._tasks.discard(task)
            with suppress(nats.errors.Error, OSError, asyncio.CancelledError):
                task.result()

        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(finished)
        return task

    def _disconnect(self) -> None:
        """Closes in the background, as nats-py first waits for the server to read all that is queued."""
        while self._readers:
            self._readers.pop().cancel()
        self._start(self._client.close())
        self._client = Client()

    async def _reconnect(self) -> None:
        async with self._connecting:
            if time.monotonic() > self._switch_at:
                self.mark_working()
                self._disconnect()
            for untried in reversed(range(len(self._servers))):
                if self._client.is_connected:
                    return
                self._servers.rotate(-1)
                try:
                    await self._connect_either_way(self._servers[-1])
                except (nats.errors.Error, OSError) as error:
                    failure = self._explain(error)
                    self._disconnect()
                    if not untried:
                        raise failure from None
                finally:
                    _raise_if_cancelled()

    async def _connect_either_way(self, server: str) -> None:
        """Connects, and finds out by trying whether the server is set to `handshake_first`."""
        first = server in self._handshake_first
        try:
            await self._connect(server, handshake_first=first)
        except ssl.SSLCertVerificationError:
            raise
        except (ssl.SSLError, TimeoutError) as error:
            # An ordinary server's greeting breaks a handshake that comes first. The other kind times out.
            if "tls" not in self._options or not isinstance(error, ssl.SSLError if first else TimeoutError):
                raise
            _raise_if_cancelled()
            self._handshake_first ^= {server}
            await self._connect(server, handshake_first=not first)

    async def _connect(self, server: str, *, handshake_first: bool) -> None:
        async def report(error: Exception) -> None:
            self._reported = error

        self._disconnect()
        self._reported = None
        await self._client.connect(server, report, tls_handshake_first=handshake_first, **self._options)
        for subject in (f"{self._inbox}.*", self._subject):
            self._readers.append(self._start(self._read(await self._client.subscribe(subject))))

    async def _read(self, subscription: Subscription) -> None:
        async for message in subscription.messages:
            if message.subject == self._subject:
                self._on_notice(message.data)
            elif (answered := self._replies.get(message.subject)) and not answered.done():
                answered.set_result(message)

    def _explain(self, error: Exception) -> TemporaryError:
        error = self._reported or error
        if isinstance(error, TimeoutError):
            reason = "no answer; JetStream may have no quorum"
        elif isinstance(error, nats.errors.NoRespondersError):
            reason = "JetStream is not enabled, or the stream has no leader"
        else:
            reason = describe(error) if isinstance(error, OSError) else str(error).removeprefix("nats: ")
        # Once the server has given us an id, the base class is how nats-py passes on its -ERR.
        rejected = type(error) is nats.errors.Error and self._client.client_id is not None
        rejected |= isinstance(error, ssl.SSLError | nats.errors.SecureConnWantedError)
        return (AccessError if rejected else TemporaryError)(f"{self._servers[-1]}: {reason}")


def _raise_if_cancelled() -> None:
    """Raises a cancellation that nats-py has swallowed, or a root that is stopping would connect again."""
    if (task := asyncio.current_task()) and task.cancelling():
        raise asyncio.CancelledError


def _credentials(config: Config) -> dict[str, Any]:
    """Returns the keywords with which nats-py's `connect` signs in."""
    url = config.log
    assert url
    user = config.log_user or url.user
    token = secret("log_token_env", config.log_token_env) if config.log_token_env else url.secret
    keywords: dict[str, Any] = {"user": user, "password": token} if user else {"token": token}
    if config.log_credentials:
        keywords |= _read_credentials(config.log_credentials)
    if url.scheme == "tls":
        with as_config_error("tls."):
            keywords["tls"] = client_context(config.tls.ca, config.tls.cert, config.tls.key)
    return keywords


def _read_credentials(file: Path) -> dict[str, Any]:
    """Reads a .creds file or a seed. nats-py's own reader hangs on any other file, and misreads CRLF."""
    try:
        text = file.read_bytes().replace(b"\0", b"")  # what is wanted is ASCII, also in UTF-16
    except OSError as error:
        raise ConfigError(f"log_credentials: {describe(error)}") from None
    jwt, seed = re.search(rb"eyJ[\w-]+\.[\w-]+\.[\w-]+", text), re.search(rb"\bSU[A-Z2-7]{56}\b", text)
    if not seed:
        raise ConfigError(f"log_credentials: {file} is neither a NATS .creds file nor a user's NKey seed")
    if not jwt:
        return {"nkeys_seed_str": seed[0].decode()}
    pair = nkeys.from_seed(bytearray(seed[0]))
    return {
        "user_jwt_cb": lambda: jwt[0],
        "signature_cb": lambda nonce: base64.b64encode(pair.sign(nonce.encode())),
    }
