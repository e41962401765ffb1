"""The client for asyncio."""

import asyncio
import ssl
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any, Self, TypeVar

import msgspec

from ..common.errors import BrokerError
from ..config import DEFAULT_PORT
from . import wire
from .connection import Connector
from .current import RestartingSubscription, SingleSnapshot, View
from .group import GroupSubscription
from .messages import GapError, Message, Receipt
from .publish_channel import PublishChannel
from .query_list import Queries, QueryListSubscription
from .resume_point import Start
from .subscription import Subscription
from .wire import Select, Topics

DEFAULT_ADDRESS = f"127.0.0.1:{DEFAULT_PORT}"
TIMEOUT = 15.0  # more than the 10 s after which a SYNC says that the root is not connected


S = TypeVar("S", bound=Subscription)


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
        if self._closed:  # it was closed while we waited
            await subscription.close()
        return subscription

    async def _ask(self, command: bytes) -> Any:
        async with self._send_lock:
            publisher = await self._connect()
        return msgspec.json.decode(await publisher.connection.ask(command))

    async def _connect(self) -> PublishChannel:
        self._check_open()
        if not self._publisher or self._publisher.connection.error:
            connection, hello = await self._connector.connect(
                self._publisher.connection if self._publisher else None
            )
            self._publisher, self._message_size = PublishChannel(connection, hello), hello.message_size
            if self._closed:  # it was closed while we waited
                connection.close()
        return self._publisher

    def _check_open(self) -> None:
        if self._closed:
            raise BrokerError("closed", "the client was closed")
