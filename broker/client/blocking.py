"""The client for programs without asyncio. It runs the other one in a thread, which also keeps watch."""

import ssl
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import CancelledError, Future
from contextlib import ExitStack
from typing import Any, Self

from .client import TIMEOUT, Client
from .loop_thread import LoopThread
from .publisher import COUNTS, MOST_ERRORS
from .results import GapError, Message, Receipt
from .resume_point import Start
from .subscription import Subscription
from .wire import portions

PORTION_SIZE = 4 << 20


class BlockingSubscription:
    """`Subscription` for one reading thread: `for message in it`. Any thread may close it."""

    def __init__(
        self, loop_thread: LoopThread, subscription: Subscription, on_gap: Callable[[GapError], object] | None
    ) -> None:
        self._loop_thread = loop_thread
        self._subscription = subscription
        self._on_gap = on_gap
        self._at_hand: deque[Message] = deque()
        self._coming: Future[list[Message]] | None = (
            None  # outlives a timeout or Ctrl-C, which so lose nothing
        )

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Message:
        if not self._at_hand or self._subscription._closed:
            if not (messages := self.receive()):
                raise StopIteration
            self._at_hand.extend(messages)
        return self._at_hand.popleft()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def receive(self, timeout: float | None = None) -> list[Message]:
        """The next messages that arrived together: at least one, or none once closed. Or TimeoutError."""
        while not self._subscription._closed:
            if messages := list(self._at_hand):
                self._at_hand.clear()
                return messages
            try:
                return self._wait(timeout)
            except CancelledError:  # the client was closed
                break
            except GapError as gap:
                if not self._on_gap:
                    raise
                self._on_gap(gap)
        return []

    def ack(self, message: Message) -> None:
        """Marks a durable subscription as done up to this message. `close` waits until that is on disk."""
        self._subscription._check_ack()
        self._loop_thread.call(lambda: self._subscription._acknowledger.acknowledge(message.position))

    def close(self) -> None:
        """Raises BrokerError if the last acknowledgement could not be stored."""
        if not self._loop_thread.stopped:
            self._loop_thread.run(self._subscription.close())

    def _wait(self, timeout: float | None) -> list[Message]:
        coming = self._coming = self._coming or self._loop_thread.start(self._subscription.receive())
        coming.exception(timeout)
        self._coming = None
        return coming.result()


class BlockingClient:
    """`Client` without `await`: `with BlockingClient("host:7374")`. Threads may share it."""

    def __init__(
        self,
        *addresses: str,
        user: str | None = None,
        token: str | None = None,
        tls: bool | ssl.SSLContext = False,
        timeout: float = TIMEOUT,
    ) -> None:
        self._client = Client(*addresses, user=user, token=token, tls=tls, timeout=timeout)
        self._loop_thread = LoopThread()

    @property
    def message_size(self) -> int | None:
        """The most bytes that the broker takes in a message. None until the client has connected."""
        return self._client.message_size

    def __enter__(self) -> Self:
        with ExitStack() as on_failure:
            on_failure.callback(self.close)
            self._loop_thread.run(self._client.__aenter__())
            on_failure.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def publish(self, message: bytes | str, *, topic: str = "default") -> int:
        """Its position, once it is in the root's log; 0 if the root dropped it as a repeat."""
        return self._loop_thread.run(self._client.publish(message, topic=topic))

    def publish_many(self, messages: Iterable[bytes | str], *, topic: str = "default") -> Receipt:
        """Sends them in order. A bad one is counted in the receipt, and stops no other."""
        receipt = Receipt()
        # Drawn in the caller's thread: the source may be a cursor that is tied to it, or a subscription.
        for portion in portions(messages, PORTION_SIZE):
            receipt = _add(receipt, self._loop_thread.run(self._client.publish_many(portion, topic=topic)))
        return receipt

    def subscribe(
        self,
        query: str,
        *,
        topic: str = "*",
        sql: bool = False,
        start: Start | None = None,
        durable: str | None = None,
        on_gap: Callable[[GapError], object] | None = None,
    ) -> BlockingSubscription:
        """As `Client.subscribe`. `on_gap` is called in the thread that reads."""
        subscribing = self._client.subscribe(query, topic=topic, sql=sql, start=start, durable=durable)
        return BlockingSubscription(self._loop_thread, self._loop_thread.run(subscribing), on_gap)

    def call(self, name: str, /, **arguments: object) -> Any:
        """Makes a management call, such as `tree`, and gives its JSON answer decoded."""
        return self._loop_thread.run(self._client.call(name, **arguments))

    def stats(self) -> dict[str, Any]:
        """The broker's counters."""
        return self._loop_thread.run(self._client.stats())

    def close(self) -> None:
        """Closes the subscriptions too."""
        try:
            if not self._loop_thread.stopped:
                self._loop_thread.run(self._client.close())
        finally:
            self._loop_thread.stop()


def _add(first: Receipt, second: Receipt) -> Receipt:
    return Receipt(
        **{count: getattr(first, count) + getattr(second, count) for count in COUNTS},
        position=second.position or first.position,
        errors=(first.errors + second.errors)[:MOST_ERRORS],
    )
