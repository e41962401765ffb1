"""Connects to a broker, pairs its replies with their commands, and notices when it falls silent."""

import asyncio
import logging
import ssl
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import NamedTuple, cast

from ..common.errors import BrokerError, describe
from ..config import Address
from . import wire
from .messages import Message
from .replies import BrokerWarning, PositionReached, Reply, ReplyReader, fields, numbers

SILENCE_CHECKS = 3  # silence is counted in checks, not by the clock, as our own loop may have been blocked

log = logging.getLogger(__package__)

Unsolicited = list[Message] | BrokerWarning | PositionReached


class ClientConnection(asyncio.Protocol):
    """One connection to a broker. `listener` gets whatever is not a reply."""

    def __init__(self, address: str, timeout: float) -> None:
        self.address = address
        self.error: BrokerError | None = None  # why it ended
        self.listener: Callable[[Unsolicited], None] = lambda event: None
        self.ended = asyncio.Event()
        self._loop = asyncio.get_running_loop()
        self._timeout = timeout
        self._reader = ReplyReader()
        self._waiting: deque[Callable[[Reply | BrokerError], None]] = deque()
        self._writable = asyncio.Event()
        self._silent_checks = 0
        self._unsent = 0
        self._paused = False

    def send(self, command: bytes, then: Callable[[Reply | BrokerError], None]) -> None:
        """Send a command. Call `then` with the reply, in order with other events, or with an error."""
        if self.error:
            then(self.error)
        else:
            self._waiting.append(then)
            self._transport.write(command)

    async def ask(self, command: bytes) -> str:
        """Send a command, and return the text of its `+OK`. Raises BrokerError."""
        answer: asyncio.Future[Reply | BrokerError] = self._loop.create_future()
        self.send(command, lambda outcome: None if answer.done() else answer.set_result(outcome))
        if isinstance(outcome := await answer, BrokerError):
            raise BrokerError(outcome.code, outcome.reason)
        return outcome.text

    async def write(self, data: bytes) -> None:
        """Send bytes that get no reply. Wait while the broker is behind."""
        await self._writable.wait()
        if self.error:
            raise BrokerError(self.error.code, self.error.reason)
        self._transport.write(data)

    def name_messages(self, names_of: Callable[[bytes], tuple[str, ...]]) -> None:
        """Give each message the `names` that this function makes of those in its MSG line."""
        self._reader.names_of = names_of

    def set_paused(self, paused: bool) -> None:
        if paused != self._paused and not self.error:
            self._paused = paused
            (self._transport.pause_reading if paused else self._transport.resume_reading)()

    def close(self, error: BrokerError | None = None) -> None:
        """Close at once, dropping what is unsent. Every waiting command gets the error."""
        if self.error:
            return
        self.error = error or BrokerError("closed", "the client was closed")
        self._timer.cancel()
        if not self._transport.is_closing():
            self._transport.write(wire.QUIT)  # a subscriber that only closes is taken to have half-closed
        self._transport.abort()
        self._writable.set()
        self.ended.set()
        while self._waiting:
            self._waiting.popleft()(self.error)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._timer = self._loop.call_later(self._timeout / SILENCE_CHECKS, self._check_silence)
        self._writable.set()

    def data_received(self, data: bytes) -> None:
        self._silent_checks = 0
        try:
            events = self._reader.feed(data)
        except BrokerError as error:
            self._lose(error.reason)
            return
        for event in events:
            if self.error:
                return
            if isinstance(event, Reply):
                if self._waiting:
                    self._waiting.popleft()(BrokerError(event.code, event.text) if event.code else event)
            elif isinstance(event, BrokerWarning) and event.final:
                self.close(BrokerError(event.code, event.text))
            else:
                self.listener(event)

    def connection_lost(self, exc: Exception | None) -> None:
        self._lose(describe(exc) if isinstance(exc, OSError) else "the other end closed the connection")

    def pause_writing(self) -> None:
        self._writable.clear()

    def resume_writing(self) -> None:
        self._silent_checks = 0
        self._writable.set()

    def _check_silence(self) -> None:
        before, self._unsent = self._unsent, self._transport.get_write_buffer_size()
        if self._paused or self._unsent < before:
            self._silent_checks = 0
        if self._silent_checks == SILENCE_CHECKS:
            self._lose(f"no answer for {self._timeout:g} s")
            return
        self._timer = self._loop.call_later(self._timeout / SILENCE_CHECKS, self._check_silence)
        if self._silent_checks and not self._waiting:
            self.send(wire.PING, lambda outcome: None)
        self._silent_checks += 1

    def _lose(self, reason: str) -> None:
        self.close(BrokerError("disconnected", f"{self.address}: {reason}"))


class BrokerInfo(NamedTuple):
    """A broker's answer to HELLO. A value is None if the broker does not know it, or does not say."""

    log: str | None
    position: int | None
    message_size: int | None
    takes_headers: bool

    @classmethod
    def of(cls, text: str) -> "BrokerInfo":
        log, figures = fields(text).get("log", "-"), numbers(text)
        return cls(
            None if log == "-" else log,
            figures.get("position"),
            figures.get("message_size"),
            "header_size" in figures,
        )


class Connector:
    """Finds a broker that answers among a client's addresses, and signs in."""

    def __init__(
        self,
        addresses: Sequence[str],
        user: str | None,
        token: str | None,
        tls: bool | ssl.SSLContext,
        timeout: float,
    ) -> None:
        if (user is None) != (token is None):
            raise ValueError("a user and a token go together")
        if not timeout > 0:
            raise ValueError("the timeout must be above 0")
        self._addresses = [Address.parse(address) for address in addresses]
        self._auth = None if user is None or token is None else wire.auth(user, token)
        self._tls = ssl.create_default_context() if tls is True else tls or None
        self.timeout = timeout

    async def connect(self, avoid: ClientConnection | None = None) -> tuple[ClientConnection, BrokerInfo]:
        """Try each address once, in order. The address of `avoid`, which has just failed, comes last."""
        reasons = []
        for address in sorted(self._addresses, key=lambda each: bool(avoid and avoid.address == str(each))):
            try:
                async with asyncio.timeout(self.timeout):
                    return await self._open(address)
            except TimeoutError:
                reasons.append(f"{address}: no answer for {self.timeout:g} s")
            except OSError as error:
                reasons.append(f"{address}: {_describe(error)}")
            except BrokerError as error:
                if error.code == "denied":
                    raise
                reasons.append(self._explain(address, error))
        raise BrokerError("unreachable", "; ".join(reasons))

    async def _open(self, address: Address) -> tuple[ClientConnection, BrokerInfo]:
        _, connection = await asyncio.get_running_loop().create_connection(
            lambda: ClientConnection(str(address), self.timeout), address.host, address.port, ssl=self._tls
        )
        with ExitStack() as on_failure:
            on_failure.callback(connection.close)
            if self._auth:
                await connection.ask(self._auth)
            hello = BrokerInfo.of(await connection.ask(wire.HELLO))
            on_failure.pop_all()
        return connection, hello

    def _explain(self, address: Address, error: BrokerError) -> str:
        if error.code != "disconnected":
            return f"{address} answered: {error.code} {error.reason.strip()}"
        wanted = "a client certificate" if self._tls else "TLS"
        return f"{error.reason} (does it want {wanted}, or is this the broker's port for HTTP or STOMP?)"


def _describe(error: OSError) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"its certificate cannot be trusted: {error.verify_message}"
    if isinstance(error, ssl.SSLError):
        return f"TLS failed: {str(error.reason).replace('_', ' ').lower()}"
    return describe(error) or "the connection was closed during the TLS handshake"
