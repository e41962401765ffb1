"""The client for asyncio."""

import asyncio
import ssl
from collections.abc import Callable, Iterable
from typing import Any, Self

import msgspec

from ..common.errors import BrokerError
from ..config import DEFAULT_PORT
from . import wire
from .connector import Connector
from .publisher import Publisher
from .results import GapError, Receipt
from .resume_point import Start
from .subscription import Subscription

DEFAULT_ADDRESS = f"127.0.0.1:{DEFAULT_PORT}"
TIMEOUT = 15.0  # more than the 10 s after which a SYNC says that the root is out of reach


class Client:
    """Talks to the first of some brokers of one tree that answers: `async with Client("host:7374")`.

    `tls` is True to trust the system's authorities, or a context. A broker that is silent for `timeout`
    seconds counts as dead. Whatever a broker turns down, and any loss of one, is a BrokerError.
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
        self._publisher: Publisher | None = None
        self._turn = asyncio.Lock()  # first come, first sent
        self._subscriptions: set[Subscription] = set()
        self._message_size: int | None = None
        self._closed = False

    @property
    def message_size(self) -> int | None:
        """The most bytes that the broker takes in a message. None until the client has connected."""
        return self._message_size

    async def __aenter__(self) -> Self:
        async with self._turn:
            await self._connect()
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def publish(self, message: bytes | str, *, topic: str = "default") -> int:
        """Its position, once it is in the root's log; 0 if the root dropped it as a repeat."""
        receipt = await self.publish_many([message], topic=topic)
        if receipt.errors:
            raise receipt.errors[0]
        if receipt.rejected or receipt.refused:
            raise BrokerError("refused" if receipt.refused else "bad-xml", "the message was not accepted")
        return receipt.position

    async def publish_many(self, messages: Iterable[bytes | str], *, topic: str = "default") -> Receipt:
        """Sends them in order and waits once. A bad one is counted in the receipt, and stops no other."""
        async with self._turn:
            outcome = await (await self._connect()).publish(messages, topic)
        if isinstance(result := await outcome, BrokerError):
            raise BrokerError(result.code, result.reason)
        return result

    async def subscribe(
        self,
        query: str,
        *,
        topic: str = "*",
        sql: bool = False,
        start: Start | None = None,
        durable: str | None = None,
        on_gap: Callable[[GapError], object] | None = None,
    ) -> Subscription:
        """Returns once the subscription is in force.

        `start` replays from a position, a time, an age or "earliest". Where messages are missing, the
        subscription raises GapError, or passes it to `on_gap`.
        """
        self._check_open()
        request = wire.Request(query, topic, sql, durable)
        subscription = Subscription(self._connector, request, start, on_gap, self._subscriptions.discard)
        await subscription._open()
        self._subscriptions.add(subscription)
        if self._closed:  # meanwhile
            await subscription.close()
        return subscription

    async def call(self, name: str, /, **arguments: object) -> Any:
        """Makes a management call, such as `tree`, and gives its JSON answer decoded."""
        return await self._ask(wire.call(name, arguments))

    async def stats(self) -> dict[str, Any]:
        """The broker's counters."""
        return dict(await self._ask(wire.STATS))

    async def close(self) -> None:
        """Closes the subscriptions too."""
        self._closed = True
        if self._publisher:
            self._publisher.connection.close()
        closing = [subscription.close() for subscription in self._subscriptions]
        for error in await asyncio.gather(*closing, return_exceptions=True):
            if error:
                raise error

    async def _ask(self, command: bytes) -> Any:
        async with self._turn:
            publisher = await self._connect()
        return msgspec.json.decode(await publisher.connection.ask(command))

    async def _connect(self) -> Publisher:
        self._check_open()
        if not self._publisher or self._publisher.connection.error:
            connection, hello = await self._connector.connect(
                self._publisher.connection if self._publisher else None
            )
            self._publisher, self._message_size = Publisher(connection), hello.message_size
            if self._closed:  # meanwhile
                connection.close()
        return self._publisher

    def _check_open(self) -> None:
        if self._closed:
            raise BrokerError("closed", "the client was closed")
