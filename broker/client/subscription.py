"""A subscription. Each has its own connection, so that a slow reader delays nothing else of its client."""

import asyncio
import random
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack
from typing import Self

from seshat.overlay.backoff import Backoff

from ..common.errors import BrokerError
from . import wire
from .acknowledger import Acknowledger
from .connection import BrokerInfo, ClientConnection, Connector, Unsolicited, log
from .messages import GapError, Message
from .receive_queue import ReceiveQueue
from .replies import BrokerWarning, PositionReached, Reply, numbers
from .resume_point import ResumePoint, Start

FIRST_PAUSE, MAX_PAUSE = 0.05, 2.0
EVICTIONS = frozenset({"exists", "not-found"})  # its name, group or keyed topic was taken over or removed
# These end a subscription if they are the answer to a fresh connection.
FINAL_ERRORS = frozenset({"denied", "syntax", "too-large", "no-data-dir", "refused"})

NO_LIST = "only a subscription that was given a list of queries can change them"


class Subscription:
    """Yields each matching message once and in order, across lost connections: `async for message in it`."""

    def __init__(
        self,
        connector: Connector,
        request: wire.SubscribeCommand,
        start: Start | None,
        on_gap: Callable[[GapError], object] | None,
        on_close: Callable[["Subscription"], None],
    ) -> None:
        self._loop = asyncio.get_running_loop()
        self._connector = connector
        self._request = request
        self._on_gap = on_gap
        self._on_close = on_close
        self._point = ResumePoint(start, self._loop.time(), durable=bool(request.durable))
        self._queue = ReceiveQueue(lambda full: self._connection.set_paused(full))
        self._unread: deque[Message] = deque()
        self._acknowledger = Acknowledger(request, self._point, lambda: self._connection)
        self._closed = False

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Message:
        while not self._unread:
            if not (messages := await self.receive()):
                raise StopAsyncIteration
            self._unread.extend(messages)
        return self._unread.popleft()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def receive(self) -> list[Message]:
        """Return the next messages that arrived together, or none once closed. It is safe to cancel."""
        if messages := list(self._unread):
            self._unread.clear()
            return messages
        while True:
            try:
                return await self._take()
            except GapError as gap:
                if not self._on_gap:
                    raise
                self._on_gap(gap)

    def ack(self, message: Message) -> None:
        """Mark a message as done: in a group that one alone, and in a durable subscription all up to it.

        `close` waits until that is on disk.
        """
        self._check_answer(done=True)
        self._answer(message, done=True)

    def nack(self, message: Message) -> None:
        """Tell the group that the work on a message has failed, so that it gets another attempt."""
        self._check_answer(done=False)
        self._answer(message, done=False)

    async def add(self, query: str, *, name: str | None = None) -> None:
        """Add a query to a list of them, and return once it is active. By default its name is its text."""
        raise ValueError(NO_LIST)

    async def remove(self, name: str) -> None:
        """Remove a query from a list of them. Messages that have arrived already may still name it."""
        raise ValueError(NO_LIST)

    async def close(self) -> None:
        """Close the subscription. Raises BrokerError if the last acknowledgement could not be stored."""
        if self._closed:
            return
        self._closed = True
        self._on_close(self)
        self._reconnector.cancel()
        self._unread.clear()
        self._queue.close()
        self._acknowledger.cancel_timer()
        try:
            await asyncio.wait([self._reconnector])
            await self._settle()
        finally:
            self._connection.close()

    # What a member of a group does differently

    async def _take(self) -> list[Message]:
        return await self._queue.take()

    def _check_answer(self, *, done: bool) -> None:
        if not done:
            raise ValueError("only a member of a group can reject a message")
        if not self._request.durable:
            raise ValueError("only a durable subscription or a member of a group takes acknowledgements")
        self._check_open()

    def _answer(self, message: Message, *, done: bool) -> None:
        self._acknowledger.acknowledge(message.position)

    async def _settle(self) -> None:
        """Wait until the last acknowledgement is stored."""
        if self._acknowledger.pending:
            if self._connection.error and not self._evicted:
                await self._attach(*await self._connector.connect(avoid=self._connection))
            await self._acknowledger.store()

    # Connections

    @property
    def _evicted(self) -> bool:
        return self._connection.error is not None and self._connection.error.code in EVICTIONS

    def _check_open(self) -> None:
        if self._closed:
            raise BrokerError("closed", "the subscription was closed")

    async def _open(self) -> None:
        await self._attach(*await self._connector.connect())
        self._reconnector = asyncio.create_task(self._stay_connected())

    async def _attach(self, connection: ClientConnection, hello: BrokerInfo) -> None:
        self._connection, connection.listener = connection, self._on_event
        with ExitStack() as on_failure:
            on_failure.callback(connection.close)
            await connection.ask(wire.FRAMED)
            await self._subscribe(connection, self._resume(hello))
            on_failure.pop_all()
        self._point.begin()
        if self._acknowledger.pending:
            self._acknowledger.send()

    async def _subscribe(self, connection: ClientConnection, start: str | None) -> None:
        await connection.ask(self._request.subscribe(start))

    def _resume(self, hello: BrokerInfo) -> str | None:
        """Return the `--from` for a new connection, and report what is lost with the old one."""
        start, gap = self._point.resume(hello.log, hello.position, self._loop.time())
        if gap:
            self._queue.put(gap)
        return start

    async def _stay_connected(self) -> None:
        try:
            while True:
                await self._connection.ended.wait()
                assert self._connection.error
                await self._reconnect(self._connection.error)
        except BrokerError as error:
            self._queue.fail(error)

    async def _reconnect(self, error: BrokerError) -> None:
        backoff, logged = Backoff(FIRST_PAUSE, MAX_PAUSE), set()
        while error.code not in (*EVICTIONS, "dropped"):  # a client that an operator has dropped stays away
            if error.reason not in logged:
                logged.add(error.reason)
                log.warning("%s; trying again", error.reason)
            await self._queue.room.wait()
            share = random.uniform(0.5, 1)  # so that clients do not all return at once
            await asyncio.sleep(share * backoff.next_delay())
            try:
                await self._attach(*await self._connector.connect(avoid=self._connection))
            except BrokerError as latest:
                if latest.code in FINAL_ERRORS:
                    raise
                error = latest
            else:
                log.info("resumed at %s", self._connection.address)
                return
        raise error

    # Events from the broker

    def _on_event(self, event: Unsolicited) -> None:
        self._point.hear(self._loop.time())
        match event:
            case list():
                self._queue.put(self._point.receive(event))
            case PositionReached(position):
                self._point.reach(position)
            case BrokerWarning("gap", text):
                bounds = numbers(text)
                self._queue.put(GapError(bounds.get("from"), bounds.get("to")))
                self._point.log = None  # the root may have begun another
                self._connection.send(wire.HELLO, self._learn_log)
            case BrokerWarning(code, text) if code in EVICTIONS and (
                self._request.durable or self._request.group
            ):
                self._connection.close(BrokerError(code, text))
            case BrokerWarning(code, text):
                log.warning("%s: %s", code, text)

    def _learn_log(self, answer: Reply | BrokerError) -> None:
        if isinstance(answer, Reply):
            self._point.log = BrokerInfo.of(answer.text).log
