"""The client for programs without asyncio. It runs the asyncio client in a thread of its own."""

import asyncio
import ssl
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import CancelledError, Future
from contextlib import ExitStack, suppress
from inspect import signature
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from .client import TIMEOUT, Client
from .current import KeyedMessages, MessagesByKey, View
from .loop_thread import LoopThread
from .messages import GapError, Message, Receipt
from .publish_channel import COUNTS, MAX_ERRORS
from .subscription import Subscription
from .wire import chunks

P = ParamSpec("P")
T = TypeVar("T")

CHUNK_SIZE = 4 << 20


class BlockingSubscription:
    """A blocking subscription, for one reading thread: `for message in it`. Any thread may close it."""

    def __init__(
        self, loop_thread: LoopThread, subscription: Subscription, on_gap: Callable[[GapError], object] | None
    ) -> None:
        self._loop_thread = loop_thread
        self._subscription = subscription
        self._on_gap = on_gap
        self._unread = subscription._unread  # shared, as a group must know which messages were never read
        # A pending receive is kept after a timeout or Ctrl-C, so that its messages are not lost.
        self._receiving: Future[list[Message]] | None = None

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Message:
        if not self._subscription._closed:
            with suppress(IndexError):  # the other thread may empty it at any time
                return self._unread.popleft()
        if not (messages := self.receive()):
            raise StopIteration
        self._unread.extend(messages[1:])
        return messages[0]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def receive(self, timeout: float | None = None) -> list[Message]:
        """Return the next messages that arrived together, or none once closed. May raise TimeoutError."""
        while not self._subscription._closed:
            if messages := list(self._unread):
                self._unread.clear()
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
        """Mark a message as done, as `Subscription.ack` does. `close` waits until that is on disk."""
        self._answer(message, done=True)

    def nack(self, message: Message) -> None:
        """Tell the group that the work on a message has failed, so that it gets another attempt."""
        self._answer(message, done=False)

    def add(self, query: str, *, name: str | None = None) -> None:
        """Add a query to a list of them, as `Subscription.add` does."""
        self._loop_thread.run(self._subscription.add(query, name=name))

    def remove(self, name: str) -> None:
        """Remove a query from a list of them, as `Subscription.remove` does."""
        self._loop_thread.run(self._subscription.remove(name))

    def close(self) -> None:
        """Close the subscription. Raises BrokerError if the last acknowledgement could not be stored."""
        if not self._loop_thread.stopped:
            self._loop_thread.run(self._subscription.close())

    def _answer(self, message: Message, *, done: bool) -> None:
        self._subscription._check_answer(done=done)
        self._loop_thread.call(lambda: self._subscription._answer(message, done=done))

    def _wait(self, timeout: float | None) -> list[Message]:
        receiving = self._receiving = self._receiving or self._loop_thread.start(self._subscription.receive())
        receiving.exception(timeout)
        self._receiving = None
        return receiving.result()


class BlockingView(KeyedMessages):
    """A `View` for programs without asyncio. Any thread may read it."""

    def __init__(self, loop_thread: LoopThread, view: View) -> None:
        self._loop_thread = loop_thread
        self._view = view

    @property
    def live(self) -> bool:
        """Whether it is connected, and has a complete snapshot."""
        return self._view.live

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def changed(self, timeout: float | None = None) -> None:
        """Wait for a change, as `View.changed` does. May raise TimeoutError."""
        self._loop_thread.run(asyncio.wait_for(self._view.changed(), timeout))

    def close(self) -> None:
        if not self._loop_thread.stopped:
            self._loop_thread.run(self._view.close())

    def _by_key(self) -> MessagesByKey:
        return self._view._by_key()


def _takes_arguments_of(
    model: Callable[Concatenate[Client, P], object],
) -> Callable[[Callable[..., T]], Callable[Concatenate["BlockingClient", P], T]]:
    """Give a method the parameters of one of `Client`, for type checkers and for `help`."""

    def decorate(method: Any) -> Any:
        method.__signature__ = signature(model).replace(return_annotation=signature(method).return_annotation)
        return method

    return decorate


class BlockingClient:
    """A client with blocking calls: `with BlockingClient("host:7374")`. Threads may share it."""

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

    def publish(
        self, message: bytes | str, *, topic: str = "default", headers: Mapping[str, str] | None = None
    ) -> int:
        """Publish a message. Return its position in the root's log, or 0 if it was dropped as a repeat."""
        return self._loop_thread.run(self._client.publish(message, topic=topic, headers=headers))

    def publish_many(
        self,
        messages: Iterable[bytes | str],
        *,
        topic: str = "default",
        headers: Mapping[str, str] | None = None,
    ) -> Receipt:
        """Publish messages in order. A bad one is counted in the receipt, and does not stop the others."""
        receipt = Receipt()
        # The messages are read in the caller's thread, as a database cursor may be tied to that.
        for chunk in chunks(messages, CHUNK_SIZE):
            publishing = self._client.publish_many(chunk, topic=topic, headers=headers)
            receipt = _add(receipt, self._loop_thread.run(publishing))
        return receipt

    @_takes_arguments_of(Client.subscribe)
    def subscribe(self, query: Any, *, on_gap: Any = None, **options: Any) -> BlockingSubscription:
        """Subscribe, as `Client.subscribe` does. `on_gap` is called in the thread that reads."""
        subscription = self._loop_thread.run(self._client.subscribe(query, **options))
        return BlockingSubscription(self._loop_thread, subscription, on_gap)

    @_takes_arguments_of(Client.current)
    def current(self, query: str, **options: Any) -> list[Message]:
        """Return the current messages of keyed topics that match, in the order of their positions."""
        return self._loop_thread.run(self._client.current(query, **options))

    @_takes_arguments_of(Client.view)
    def view(self, query: str, **options: Any) -> BlockingView:
        """Return a mapping from keys to the current messages that match, once it has them all."""
        return BlockingView(self._loop_thread, self._loop_thread.run(self._client.view(query, **options)))

    def call(self, name: str, /, **arguments: object) -> Any:
        """Make a management call, such as `tree`, and return its decoded JSON answer."""
        return self._loop_thread.run(self._client.call(name, **arguments))

    def stats(self) -> dict[str, Any]:
        """Return the broker's counters."""
        return self._loop_thread.run(self._client.stats())

    def close(self) -> None:
        """Close the client and its subscriptions."""
        try:
            if not self._loop_thread.stopped:
                self._loop_thread.run(self._client.close())
        finally:
            self._loop_thread.stop()


def _add(first: Receipt, second: Receipt) -> Receipt:
    return Receipt(
        **{count: getattr(first, count) + getattr(second, count) for count in COUNTS},
        position=second.position or first.position,
        errors=(first.errors + second.errors)[:MAX_ERRORS],
    )
