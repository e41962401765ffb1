"""One HTTP connection. aiohttp reads its requests, while the broker's session and limits apply here."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import cast

from aiohttp import EMPTY_PAYLOAD, StreamReader, web
from aiohttp.base_protocol import BaseProtocol
from aiohttp.http import HttpProcessingError, HttpRequestParser

from ...common.errors import BrokerError
from ...config import Address
from ...network.output import CLOSE_TIMEOUT, LINGER, Budgets, OutputQueue
from ...routing.changes import Changes
from ...routing.delivery import Delivery
from ...session import Sessions
from .changes import ChangeStream
from .event_stream import EventStream

MALFORMED = "the body's chunks are malformed"


class SyntaxMonitor:
    """Parses a connection's input a second time, to learn at once that it is malformed.

    aiohttp's server reports a bad chunk only after the request's handler has returned, while the handler
    waits for the rest of the body. This parser stores nothing.
    """

    def __init__(self, max_line_size: int) -> None:
        loop = asyncio.get_running_loop()
        self.failed = False
        self._body: StreamReader = EMPTY_PAYLOAD
        self._parser = HttpRequestParser(
            BaseProtocol(loop), loop, 1 << 28, max_line_size=max_line_size, auto_decompress=False
        )

    def feed(self, data: bytes) -> None:
        try:
            while data and not self.failed:
                requests, _, data = self._parser.feed_data(data)
                self._parser.set_upgraded(False)  # no route upgrades, so what follows is HTTP again
                self._body = requests[-1][1] if requests else self._body
                self._body.read_nowait()
        except HttpProcessingError:
            self.failed = True


class HttpConnection(asyncio.Protocol):
    """The `SessionClient` of an HTTP socket. Each request signs in afresh."""

    protocol = "http"

    def __init__(
        self, sessions: Sessions, budgets: Budgets, new_handler: Callable[[], web.RequestHandler]
    ) -> None:
        self.ending: BrokerError | None = None  # why the current request is the last
        self.stream: EventStream | None = None
        self.cors_headers: dict[str, str] = {}  # for a handler that writes the head of its answer itself
        self._sessions = sessions
        self._budgets = budgets
        self._http = new_handler()
        self._syntax = SyntaxMonitor(self._http.max_line_size)
        self._serving = False
        self._body: StreamReader = EMPTY_PAYLOAD
        self._input_ended = False
        self._head_size = 0
        self._timer: asyncio.TimerHandle | None = None
        self._reading: asyncio.Timeout | None = None

    @staticmethod
    def of(request: web.Request) -> "HttpConnection":
        if not request.transport:
            raise asyncio.CancelledError  # as aiohttp is about to do, for the client has gone
        return cast(HttpConnection, request.transport.get_protocol())

    # For a request's handler

    @contextmanager
    def serving(self, request: web.Request) -> Iterator[None]:
        self.session.sign_out()
        self._serving, self._body, self._head_size = True, request.content, 0
        self._budgets.input.hold(self, 0)
        self._stop_timer()
        try:
            yield
        finally:
            self._serving = False
            self._budgets.input.hold(self, 0)
            self._await_request()

    async def read(self, held: int) -> bytes:
        """Returns more of the body, or nothing at its end. The caller is holding `held` bytes of it."""
        body = self._body
        if body.at_eof():
            return b""
        self._budgets.input.hold(self, held)
        try:
            if not (self.ending or self._broken()):
                with suppress(TimeoutError):  # which is how `_interrupt` ends the wait
                    async with asyncio.timeout(None) as self._reading:
                        return await body.readany()
            if not self.ending and ((data := body.read_nowait()) or body.at_eof()):
                return data
        except web.RequestPayloadError:
            self._syntax.failed = True
        finally:
            self._reading = None
        self.ending = self.ending or BrokerError("syntax", self._broken() or MALFORMED)
        raise self.ending

    def _broken(self) -> str | None:
        """Returns why the body will never be whole, if that is so."""
        if self._syntax.failed:
            return MALFORMED
        return "the input ends before the body does" if self._input_ended else None

    # From the transport

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self.session = self._sessions.open(self, Address.of_peer(transport))
        self.output = OutputQueue(self.transport, self, self._budgets.output)
        self._await_request()
        if not transport.is_closing():
            self._http.connection_made(transport)

    def data_received(self, data: bytes) -> None:
        self._http.data_received(data)
        self._syntax.feed(data)
        if self._serving:
            if self._broken():
                self._interrupt()
        elif self._body.is_eof() and not self.ending:
            self._head_size += len(data)
            # The read that ends a head may bring much of the body, which is not half-sent.
            self._budgets.input.hold(self, self._head_size - len(data))

    def eof_received(self) -> bool:
        """Keeps a half-closed connection open for its answer. The reader of a stream has left, though."""
        self._input_ended = True
        self._interrupt()
        self._await_request()
        return not self.stream and self.transport.can_write_eof()

    def pause_writing(self) -> None:
        self._http.pause_writing()
        self.output.pause_writing()

    def resume_writing(self) -> None:
        self._http.resume_writing()
        self.output.resume_writing()

    def connection_lost(self, exc: Exception | None) -> None:
        self.session.disconnected()
        self.output.connection_lost()
        self._budgets.input.hold(self, 0)
        self._stop_timer()
        self._http.connection_lost(exc)

    # From the session, and from the budgets

    def deliver(self, delivery: Delivery) -> None:
        assert self.stream
        self.stream.deliver(delivery)

    def deliver_changes(self, changes: Changes) -> None:
        assert isinstance(self.stream, ChangeStream)
        self.stream.deliver_changes(changes)

    def live(self, name: str, position: int) -> None:
        assert isinstance(self.stream, ChangeStream)
        self.stream.live(position)

    def reset(self, name: str) -> None:
        assert isinstance(self.stream, ChangeStream)
        self.stream.reset()

    def gap(self, name: str, first: int, last: int) -> None:
        assert self.stream
        self.stream.notice("gap", {"from": first, "to": last})

    def warn(self, name: str, code: str, text: str) -> None:
        assert self.stream
        self.stream.notice("warning", {"code": code, "reason": text})

    def subscription_lost(self, name: str, code: str, text: str) -> None:
        self.goodbye(code, text)

    def tick(self) -> None:
        if self.stream:
            self.stream.tick()

    def set_full(self, full: bool) -> None:
        self.session.set_full(full)

    def too_slow(self, reason: str) -> None:
        self._close_with("slow-consumer", reason)  # with no position, as messages before it were dropped

    def holds_too_much(self, reason: str) -> None:
        self.goodbye("too-large", reason)

    def stop_reading(self) -> None:
        self._end(BrokerError("shutdown", "the broker is stopping"))

    def goodbye(self, code: str, text: str) -> None:
        if self.stream:
            self.stream.tell_position()
        self._close_with(code, text)

    def abort(self) -> None:
        self.transport.abort()

    def _close_with(self, code: str, text: str) -> None:
        self._end(BrokerError(code, text))
        self.session.close()
        if self.stream:
            self.stream.close(code, text)
        elif not self._serving:
            self._close()

    def _end(self, reason: BrokerError) -> None:
        self.ending = self.ending or reason
        self._interrupt()

    def _interrupt(self) -> None:
        if self._reading and not self._reading.expired():
            self._reading.reschedule(0)

    def _await_request(self) -> None:
        if not (self._serving or self.output.closing):
            self._stop_timer()
            timeout = LINGER if self._input_ended or self.ending else self._sessions.limits.handshake_timeout
            self._timer = asyncio.get_running_loop().call_later(timeout, self._close)

    def _close(self) -> None:
        self._stop_timer()
        self._timer = asyncio.get_running_loop().call_later(CLOSE_TIMEOUT, self.transport.abort)
        self._http.force_close()

    def _stop_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
