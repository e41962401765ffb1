"""One HTTP connection as a client of the node. aiohttp reads its requests; the broker's limits hold here."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import cast

from aiohttp import EMPTY_PAYLOAD, StreamReader, web

from ...common.errors import BrokerError
from ...config import Address
from ...node import Node
from ...routing.subscriber import Subscriber
from ..common.output_queue import LAST_WORDS, LINGER
from .event_stream import EventStream

MALFORMED = "the body's chunks are malformed"


class HttpConnection(asyncio.Protocol):
    def __init__(self, node: Node, http: web.RequestHandler) -> None:
        self.node = node
        self.grants = node.users.anonymous
        self.ending: BrokerError | None = None  # why the request at hand is the last
        self._http = http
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

    @property
    def subscriber(self) -> Subscriber:
        return self.stream.subscriber

    @contextmanager
    def serving(self, request: web.Request) -> Iterator[None]:
        self.grants = self.node.users.anonymous
        self._serving, self._body, self._head_size = True, request.content, 0
        self.node.partial_input.hold(self, 0)
        self._stop_timer()
        try:
            yield
        finally:
            self._serving = False
            self.node.partial_input.hold(self, 0)
            self._await_request()

    async def read(self, held: int, patience: float | None = None) -> bytes | None:
        """More of the body: empty at its end, None if patience ran out. The caller has `held` bytes of it."""
        body = self._body
        if body.at_eof():
            return b""
        self.node.partial_input.hold(self, held)
        try:
            if not (self.ending or self._break()):
                with suppress(TimeoutError):
                    async with asyncio.timeout(patience) as self._reading:
                        return await body.readany()
            if self.ending:
                raise self.ending
            if (data := body.read_nowait()) or body.at_eof():
                return data
            reason = self._break()
        except web.RequestPayloadError:
            reason = MALFORMED
        finally:
            self._reading = None
        if reason:
            self.ending = BrokerError("syntax", reason)
            raise self.ending
        return None

    def _break(self) -> str | None:
        """Why the body will never be whole, if it is not yet."""
        # aiohttp's compiled parser does not tell the body of an error. It queues it as the next request,
        # where nothing public shows it. Were the queue renamed, such a body would wait until its input ends.
        if getattr(self._http, "_messages", None):
            return MALFORMED
        return "the input ends before the body does" if self._input_ended else None

    # From the transport

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self.peer = Address.of_peer(transport)
        self.stream = EventStream(self.node, self.transport)
        self.node.clients.add(self)
        self._await_request()
        if not transport.is_closing():
            self._http.connection_made(transport)

    def data_received(self, data: bytes) -> None:
        self._http.data_received(data)
        if self._serving:
            if self._break():
                self._interrupt()
        elif self._body.is_eof() and not self.ending:
            self._head_size += len(data)
            # The read that ends a head may bring much of the body, which is not half-sent.
            self.node.partial_input.hold(self, self._head_size - len(data))

    def eof_received(self) -> bool:
        """A client that half-closes still gets its answer. The reader of a stream that does so has left."""
        self._input_ended = True
        self._interrupt()
        self._await_request()
        return not self.stream.opened and self.transport.can_write_eof()

    def pause_writing(self) -> None:
        self._http.pause_writing()
        self.stream.output.pause_writing()

    def resume_writing(self) -> None:
        self._http.resume_writing()
        self.stream.output.resume_writing()

    def connection_lost(self, exc: Exception | None) -> None:
        self.node.clients.discard(self)
        self.node.partial_input.hold(self, 0)
        self._stop_timer()
        self.stream.lost()
        self._http.connection_lost(exc)

    # From the node

    def tick(self) -> None:
        self.stream.tick()

    def holds_too_much(self, reason: str) -> None:
        self.goodbye("too-large", reason)

    def stop_reading(self) -> None:
        self._end(BrokerError("shutdown", "the broker is stopping"))

    def goodbye(self, code: str, text: str) -> None:
        self._end(BrokerError(code, text))
        if self.stream.opened:
            self.stream.goodbye(code, text)
        elif not self._serving:
            self._close()

    def _end(self, reason: BrokerError) -> None:
        self.ending = self.ending or reason
        self._interrupt()

    def _interrupt(self) -> None:
        if self._reading and not self._reading.expired():
            self._reading.reschedule(0)

    def _await_request(self) -> None:
        if not self._serving and self in self.node.clients:
            self._stop_timer()
            patience = (
                LINGER if self._input_ended or self.ending else self.node.config.limits.handshake_timeout
            )
            self._timer = asyncio.get_running_loop().call_later(patience, self._close)

    def _close(self) -> None:
        self._stop_timer()
        self._timer = asyncio.get_running_loop().call_later(LAST_WORDS, self.transport.abort)
        self._http.force_close()

    def _stop_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
