"""The client for asyncio."""

import asyncio
import re
import ssl
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any, Self, TypeVar

import msgspec

from ..common.errors import BrokerError
from ..config import DEFAULT_PORT
from . import wire
from .connection import BrokerInfo, ClientConnection, Connector, Unsolicited
from .current import RestartingSubscription, SingleSnapshot, View
from .group import GroupSubscription
from .query_list import Queries, QueryListSubscription
from .resume_point import Start
from .subscription import Subscription
from .wire import BrokerWarning, GapError, Message, Receipt, Reply, Select, Topics, numbers

DEFAULT_ADDRESS = f"127.0.0.1:{DEFAULT_PORT}"
TIMEOUT = 15.0  # more than the 10 s after which a SYNC says that the root is not connected

COUNTS = ("accepted", "rejected", "refused", "duplicates")
MAX_ERRORS = 100
WRITE_SIZE = 256 << 10

_LINE_NUMBER = re.compile(r"\Aline [0-9]+: ")  # of the connection, which means nothing to a caller

S = TypeVar("S", bound=Subscription)
Outcome = asyncio.Future[Receipt | BrokerError]


class Client:
    """A client for asyncio: `async with Client("host:7374")`.

    The addresses are brokers of one tree, and it uses the first that answers. `tls` is True to trust the
    system's authorities, or a context. A broker that is silent for `timeout` seconds counts as dead. A
    refused request or a lost broker raises BrokerError.
    """

    def __init__(
        self,
        *addresses: str,
        user: str | None = None,
        token: str | None = None,
        tls: bool | ssl.SSLContext = False,
        timeout: float = TIMEOUT,
    ) -> None:
        self._connector = Connector(addresses or [DEFAULT_ADDRESS], user, token, tls, timeout)
        self._publisher: PublishChannel | None = None
        self._send_lock = asyncio.Lock()  # keeps concurrent calls in order
        self._subscriptions: set[Subscription] = set()
        self._message_size: int | None = None
        self._closed = False

    @property
    def message_size(self) -> int | None:
        """The most bytes that the broker takes in a message. None until the client has connected."""
        return self._message_size

    async def __aenter__(self) -> Self:
        async with self._send_lock:
            await self._connect()
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def publish(
        self, message: bytes | str, *, topic: str = "default", headers: Mapping[str, str] | None = None
    ) -> int:
        """Publish a message. Return its position in the root's log, or 0 if it was dropped as a repeat."""
        receipt = await self.publish_many([message], topic=topic, headers=headers)
        if receipt.errors:
            raise receipt.errors[0]
        if receipt.rejected or receipt.refused:
            raise BrokerError("refused" if receipt.refused else "bad-xml", "the message was not accepted")
        return receipt.position

    async def publish_many(
        self,
        messages: Iterable[bytes | str],
        *,
        topic: str = "default",
        headers: Mapping[str, str] | None = None,
    ) -> Receipt:
        """Publish messages in order. A bad one is counted in the receipt, and does not stop the others.

        Each message gets the `headers`.
        """
        written = wire.headers(headers)
        async with self._send_lock:
            outcome = await (await self._connect()).publish(messages, topic, written)
        if isinstance(result := await outcome, BrokerError):
            raise BrokerError(result.code, result.reason)
        return result

    async def subscribe(
        self,
        query: str | Queries,
        *,
        topic: Topics = "*",
        sql: bool = False,
        start: Start | None = None,
        durable: str | None = None,
        group: str | None = None,
        prefetch: int | None = None,
        ack_wait: float | None = None,
        attempts: int | None = None,
        current: bool = False,
        gone: bool = False,
        entering: bool = False,
        every: float | None = None,
        select: Select | None = None,
        on_gap: Callable[[GapError], object] | None = None,
    ) -> Subscription:
        """Subscribe, and return once the subscription is active at the root.

        `query` may be a list of queries, or a mapping from names to queries. Messages then have `names`.

        `start` replays from a position, a time, an age or "earliest". Where messages are missing, the
        subscription raises GapError, or passes it to `on_gap`. With `group`, it shares the matches with that
        group's other members. `current`, `gone`, `entering` and `every` follow the keys of keyed topics.
        `ack_wait` and `every` are in seconds. With `select`, each body is a line of JSON with those fields.
        """
        request = wire.SubscribeCommand(
            query if isinstance(query, str) else "",
            topic,
            sql,
            durable,
            group,
            prefetch,
            ack_wait,
            attempts,
            current,
            gone,
            entering,
            every,
            select,
        )
        if not isinstance(query, str):
            return await self._open(partial(QueryListSubscription, queries=query), request, start, on_gap)
        kind = RestartingSubscription if current or every else Subscription
        return await self._open(kind if group is None else GroupSubscription, request, start, on_gap)

    async def current(
        self, query: str, *, topic: Topics = "*", sql: bool = False, select: Select | None = None
    ) -> list[Message]:
        """Return the current messages of keyed topics that match, in the order of their positions."""
        snapshot = await self._snapshot(query, topic, sql, select)
        return [message async for page in snapshot.pages() for message in page]

    async def view(
        self,
        query: str,
        *,
        topic: Topics = "*",
        sql: bool = False,
        every: float | None = None,
        select: Select | None = None,
    ) -> View:
        """Return a mapping from keys to the current messages that match, once it has them all."""
        view = View(
            await self.subscribe(query, topic=topic, sql=sql, current=True, every=every, select=select)
        )
        try:
            await view.changed()
        except BaseException:
            await view.close()
            raise
        return view

    async def call(self, name: str, /, **arguments: object) -> Any:
        """Make a management call, such as `tree`, and return its decoded JSON answer."""
        return await self._ask(wire.call(name, arguments))

    async def stats(self) -> dict[str, Any]:
        """Return the broker's counters."""
        return dict(await self._ask(wire.STATS))

    async def close(self) -> None:
        """Close the client and its subscriptions."""
        self._closed = True
        if self._publisher:
            self._publisher.connection.close()
        closing = [subscription.close() for subscription in self._subscriptions]
        for error in await asyncio.gather(*closing, return_exceptions=True):
            if error:
                raise error

    async def _snapshot(self, query: str, topic: Topics, sql: bool, select: Select | None) -> SingleSnapshot:
        return await self._open(
            SingleSnapshot, wire.SubscribeCommand(query, topic, sql, current=True, select=select), None, None
        )

    async def _open(
        self,
        kind: Callable[..., S],
        request: wire.SubscribeCommand,
        start: Start | None,
        on_gap: Callable[[GapError], object] | None,
    ) -> S:
        self._check_open()
        subscription = kind(self._connector, request, start, on_gap, self._subscriptions.discard)
        await subscription._open()
        self._subscriptions.add(subscription)
        if self._closed:  # meanwhile
            await subscription.close()
        return subscription

    async def _ask(self, command: bytes) -> Any:
        async with self._send_lock:
            publisher = await self._connect()
        return msgspec.json.decode(await publisher.connection.ask(command))

    async def _connect(self) -> "PublishChannel":
        self._check_open()
        if not self._publisher or self._publisher.connection.error:
            connection, hello = await self._connector.connect(
                self._publisher.connection if self._publisher else None
            )
            self._publisher, self._message_size = PublishChannel(connection, hello), hello.message_size
            if self._closed:  # meanwhile
                connection.close()
        return self._publisher

    def _check_open(self) -> None:
        if self._closed:
            raise BrokerError("closed", "the client was closed")


class PublishChannel:
    """The connection on which a client publishes and makes calls.

    SYNC counts all that the connection ever sent, so a receipt is the difference of two answers. That holds
    only while every publication ends in an answered SYNC.
    """

    def __init__(self, connection: ClientConnection, broker: BrokerInfo) -> None:
        self.connection = connection
        self._broker = broker
        connection.listener = self._on_event
        self._topic: str | None = "default"
        self._totals: dict[str, int] = {}
        self._errors: list[BrokerError] = []

    async def publish(self, messages: Iterable[bytes | str], topic: str, headers: bytes) -> Outcome:
        """Send the messages, and return a future of their receipt. Calls must not overlap."""
        if headers and not self._broker.takes_headers:  # it would take the PUB for a query
            raise BrokerError("refused", f"{self.connection.address} is too old to take headers")
        if topic != self._topic:
            command, self._topic = wire.topic(topic), None  # unknown, should the wait be cancelled
            await self.connection.ask(command)  # older brokers keep the previous topic after a refusal
            self._topic = topic
        outcome: Outcome = asyncio.get_running_loop().create_future()
        try:
            for number, chunk in enumerate(wire.chunks(messages, WRITE_SIZE, len(headers))):
                if number:
                    await asyncio.sleep(0)  # a broker that keeps up would never make us wait
                await self.connection.write(wire.publish(chunk, headers))
        finally:
            self.connection.send(wire.SYNC, lambda answer: self._settle(outcome, answer))
        return outcome

    def _on_event(self, event: Unsolicited) -> None:
        if isinstance(event, BrokerWarning) and len(self._errors) < MAX_ERRORS:
            self._errors.append(BrokerError(event.code, _LINE_NUMBER.sub("", event.text)))

    def _settle(self, outcome: Outcome, answer: Reply | BrokerError) -> None:
        if isinstance(answer, BrokerError):
            self.connection.close(answer)
        result = answer if isinstance(answer, BrokerError) else self._receipt(numbers(answer.text))
        if not outcome.done():
            outcome.set_result(result)

    def _receipt(self, totals: dict[str, int]) -> Receipt:
        counts = {key: totals.get(key, 0) - self._totals.get(key, 0) for key in COUNTS}
        errors, self._errors, self._totals = self._errors, [], totals
        return Receipt(
            **counts,
            position=totals.get("position", 0) if counts["accepted"] else 0,
            errors=tuple(errors) if counts["rejected"] or counts["refused"] else (),
        )
