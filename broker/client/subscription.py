"""A subscription, on a connection of its own, so that a slow reader holds up nothing else of its client."""

import asyncio
import logging
import random
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack
from typing import Self

from ..common.errors import BrokerError
from . import wire
from .acknowledger import Acknowledger
from .connection import Connection, Unprompted
from .connector import Connector, Hello
from .reader import Notice, Reached, Reply, numbers
from .receive_queue import ReceiveQueue
from .results import GapError, Message
from .resume_point import ResumePoint, Start

FIRST_PAUSE, LONGEST_PAUSE = 0.05, 2.0
EVICTIONS = frozenset({"exists", "not-found"})  # the durable name was taken over, or removed
HOPELESS = frozenset({"denied", "syntax", "too-large", "no-data-dir"})  # as answers to a fresh connection

log = logging.getLogger(__package__)


class Subscription:
    """Gives each matching message once and in order, across lost connections: `async for message in it`."""

    def __init__(
        self,
        connector: Connector,
        request: wire.Request,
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
        self._at_hand: deque[Message] = deque()
        self._acknowledger = Acknowledger(request, self._point, lambda: self._connection)
        self._closed = False

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Message:
        while not self._at_hand:
            if not (messages := await self.receive()):
                raise StopAsyncIteration
            self._at_hand.extend(messages)
        return self._at_hand.popleft()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def receive(self) -> list[Message]:
        """The next messages that arrived together: at least one, or none once closed. Safe to cancel."""
        if messages := list(self._at_hand):
            self._at_hand.clear()
            return messages
        while True:
            try:
                return await self._queue.take()
            except GapError as gap:
                if not self._on_gap:
                    raise
                self._on_gap(gap)

    def ack(self, message: Message) -> None:
        """Marks a durable subscription as done up to this message. `close` waits until that is on disk."""
        self._check_ack()
        self._acknowledger.acknowledge(message.position)

    async def close(self) -> None:
        """Raises BrokerError if the last acknowledgement could not be stored."""
        if self._closed:
            return
        self._closed = True
        self._on_close(self)
        self._keeper.cancel()
        self._at_hand.clear()
        self._queue.close()
        self._acknowledger.cancel_timer()
        try:
            await asyncio.wait([self._keeper])
            if self._acknowledger.pending:
                if (error := self._connection.error) and error.code not in EVICTIONS:
                    await self._attach(*await self._connector.connect(avoid=self._connection))
                await self._acknowledger.store()
        finally:
            self._connection.close()

    def _check_ack(self) -> None:
        if not self._request.durable:
            raise ValueError("only a durable subscription takes acknowledgements")
        if self._closed:
            raise BrokerError("closed", "the subscription was closed")

    # Connections

    async def _open(self) -> None:
        await self._attach(*await self._connector.connect())
        self._keeper = asyncio.create_task(self._keep())

    async def _attach(self, connection: Connection, hello: Hello) -> None:
        self._connection, connection.listener = connection, self._hear
        with ExitStack() as on_failure:
            on_failure.callback(connection.close)
            await connection.ask(wire.FRAMED)
            start, gap = self._point.resume(hello.log, hello.position, self._loop.time())
            if gap:
                self._queue.put(gap)
            await connection.ask(self._request.subscribe(start))
            on_failure.pop_all()
        self._point.begin()
        if self._acknowledger.pending:
            self._acknowledger.send()

    async def _keep(self) -> None:
        try:
            while True:
                await self._connection.ended.wait()
                assert self._connection.error
                await self._reconnect(self._connection.error)
        except BrokerError as error:
            self._queue.fail(error)

    async def _reconnect(self, error: BrokerError) -> None:
        pause, told = FIRST_PAUSE, set()
        while error.code not in EVICTIONS:
            if error.reason not in told:
                told.add(error.reason)
                log.warning("%s; trying again", error.reason)
            await self._queue.room.wait()
            await asyncio.sleep(
                random.uniform(pause / 2, pause)
            )  # so that a broker's clients come back spread
            pause = min(2 * pause, LONGEST_PAUSE)
            try:
                await self._attach(*await self._connector.connect(avoid=self._connection))
            except BrokerError as latest:
                if latest.code in HOPELESS:
                    raise
                error = latest
            else:
                log.info("resumed at %s", self._connection.address)
                return
        raise error

    # What the broker says

    def _hear(self, event: Unprompted) -> None:
        self._point.hear(self._loop.time())
        match event:
            case list():
                self._queue.put(self._point.receive(event))
            case Reached(position):
                self._point.reach(position)
            case Notice("gap", text):
                bounds = numbers(text)
                self._queue.put(GapError(bounds.get("from"), bounds.get("to")))
                self._point.log = None  # the root may have begun another
                self._connection.send(wire.HELLO, self._learn_log)
            case Notice(code, text) if code in EVICTIONS and self._request.durable:
                self._connection.close(BrokerError(code, text))
            case Notice(code, text):
                log.warning("%s: %s", code, text)

    def _learn_log(self, answer: Reply | BrokerError) -> None:
        if isinstance(answer, Reply):
            self._point.log = Hello.of(answer.text).log
