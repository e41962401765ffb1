"""A subscription. Each has its own connection, so that a slow reader delays nothing else of its client."""

import asyncio
import logging
import random
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Self

from seshat.overlay.backoff import Backoff

from ..common.errors import BrokerError
from . import wire
from .connection import BrokerInfo, ClientConnection, Connector, Unsolicited
from .resume_point import ResumePoint, Start
from .wire import BrokerWarning, GapError, Message, PositionReached, Reply, numbers

FIRST_PAUSE, MAX_PAUSE = 0.05, 2.0
EVICTIONS = frozenset({"exists", "not-found"})  # its name, group or keyed topic was taken over or removed
# These end a subscription if they are the answer to a fresh connection.
FINAL_ERRORS = frozenset({"denied", "syntax", "too-large", "no-data-dir", "refused"})

NO_LIST = "only a subscription that was given a list of queries can change them"

log = logging.getLogger(__package__)

CAPACITY = 2 << 20
OVERHEAD = 150  # the bytes of the objects around a message or a gap

ACK_INTERVAL = 0.02  # each ACK is a write to the broker's disk, so those of a burst go as one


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
        while error.code not in (*EVICTIONS, "dropped"):  # an operator would not want it back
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


class ReceiveQueue:
    """Holds messages and gaps for the application. `on_full` is told when to pause and resume reading."""

    def __init__(self, on_full: Callable[[bool], None]) -> None:
        self.room = asyncio.Event()
        self.room.set()
        self._on_full = on_full
        self._items: deque[tuple[list[Message] | GapError, int]] = deque()
        self._size = 0
        self._bounded = True
        self._changed = asyncio.Event()
        self._closed = False
        self._failure: BrokerError | None = None

    def put(self, item: list[Message] | GapError) -> None:
        if self._closed or not item:
            return
        size = OVERHEAD
        if isinstance(item, list):
            size = OVERHEAD * len(item) + sum([len(message.body) for message in item])
        self._items.append((item, size))
        self._grow(size)
        self._changed.set()

    async def take(self) -> list[Message]:
        """Return the next messages, or none once closed. A gap or a failure is raised in its position."""
        while not self._items:
            if self._closed:
                return []
            self.raise_failure()
            self._changed.clear()
            await self._changed.wait()
        item, size = self._items.popleft()
        self._grow(-size)
        if isinstance(item, GapError):
            raise item
        return item

    @contextmanager
    def unbounded(self) -> Iterator[None]:
        """Keep the connection being read meanwhile, however much is waiting."""
        self._bounded = False
        self._grow(0)
        try:
            yield
        finally:
            self._bounded = True
            self._grow(0)

    def raise_failure(self) -> None:
        if self._failure:
            raise self._failure.with_traceback(None)

    def fail(self, failure: BrokerError) -> None:
        self._failure = self._failure or failure
        self._changed.set()

    def close(self) -> None:
        self._closed = True
        self._items.clear()
        self._grow(-self._size)
        self._changed.set()

    def _grow(self, size: int) -> None:
        self._size += size
        full = self._bounded and self._size >= CAPACITY
        (self.room.clear if full else self.room.set)()
        self._on_full(full)


class Acknowledger:
    """Sends a durable subscription's ACKs. Nobody waits for one, as its reply is behind unread messages."""

    def __init__(
        self, request: wire.SubscribeCommand, point: ResumePoint, connection: Callable[[], ClientConnection]
    ) -> None:
        self._loop = asyncio.get_running_loop()
        self._request = request
        self._point = point
        self._connection = connection
        self._sent_at = 0.0
        self._timer: asyncio.TimerHandle | None = None
        self._stored = 0

    @property
    def pending(self) -> bool:
        """Whether something is acknowledged that the broker is not known to have stored."""
        return self._point.acknowledged > self._stored

    def acknowledge(self, position: int) -> None:
        self._point.acknowledge(position)
        if self._sent_at + ACK_INTERVAL <= self._loop.time():
            self.send()
        elif not self._timer:
            self._timer = self._loop.call_later(ACK_INTERVAL, self.send)

    def send(self) -> None:
        self.cancel_timer()
        self._sent_at = self._loop.time()
        connection, position = self._connection(), self._point.acknowledged

        def answered(answer: Reply | BrokerError) -> None:
            if isinstance(answer, Reply):
                self._stored = position
            elif not connection.error:
                log.warning("an acknowledgement was not stored: %s", answer.reason)

        if position:
            connection.send(self._request.ack(position), answered)

    async def store(self) -> None:
        """Send the last acknowledgement, and wait until it is stored."""
        if position := self._point.acknowledged:
            await self._connection().ask(self._request.ack(position))

    def cancel_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
