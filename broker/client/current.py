"""Current state in the client: subscriptions that cannot resume from a position, and the view."""

import asyncio
from abc import abstractmethod
from collections.abc import AsyncIterator, ItemsView, Iterator, Mapping, ValuesView
from typing import Self

from ..common.errors import BrokerError
from .connection import BrokerInfo, Unsolicited
from .messages import GapError, Message
from .replies import BrokerWarning
from .subscription import Subscription

Key = tuple[str, ...]
MessagesByKey = dict[Key, tuple[Message, ...]]  # the message of each topic that has the key, the latest last


class RestartingSubscription(Subscription):
    """A subscription with `current` or `every`. After a lost connection it begins again, and says so."""

    _has_begun = False

    def _resume(self, hello: BrokerInfo) -> str | None:
        if not self._has_begun:
            self._has_begun = True
            return super()._resume(hello)  # the broker says why a start cannot be given
        self._queue.put(
            [Message(0, "", b"", event="reset")] if self._request.current else GapError(None, None)
        )
        return None


class SingleSnapshot(Subscription):
    """Reads one snapshot. It fails where a subscription would wait for the root, or begin again."""

    async def pages(self) -> AsyncIterator[list[Message]]:
        """Yield the snapshot's messages as they arrive, and then close the subscription."""
        async with self:
            while received := await self.receive():
                end = next((at for at, message in enumerate(received) if message.event != "message"), None)
                if end is not None and received[end].event == "reset":
                    raise BrokerError("gap", "the snapshot was interrupted; ask again")
                yield received[:end]
                if end is not None:
                    return
        raise BrokerError("closed", "the client was closed")

    async def _reconnect(self, error: BrokerError) -> None:
        raise error

    def _on_event(self, event: Unsolicited) -> None:
        if isinstance(event, BrokerWarning) and event.code == "no-parent":
            self._queue.fail(BrokerError("no-parent", "the broker is not connected to the root"))
        else:
            super()._on_event(event)


class KeyedMessages(Mapping[Key, Message]):
    """Messages by their keys. Any thread may read it while one thread changes it."""

    def __getitem__(self, key: Key | str) -> Message:
        """A key of one part may be given as a string."""
        return self._by_key()[(key,) if isinstance(key, str) else key][-1]

    def __iter__(self) -> Iterator[Key]:
        return iter(self._by_key().copy())

    def __len__(self) -> int:
        return len(self._by_key())

    def items(self) -> ItemsView[Key, Message]:
        return self._copy().items()

    def values(self) -> ValuesView[Message]:
        return self._copy().values()

    def _copy(self) -> dict[Key, Message]:
        return {key: messages[-1] for key, messages in self._by_key().copy().items()}

    @abstractmethod
    def _by_key(self) -> MessagesByKey: ...


class View(KeyedMessages):
    """The current messages that match a query, by key. It keeps itself up to date until it is closed.

    While a new snapshot is on its way, it goes on showing the old one.
    """

    def __init__(self, subscription: Subscription) -> None:
        self._subscription = subscription
        self._messages: MessagesByKey = {}
        self._arriving: MessagesByKey | None = {}  # a snapshot that is not complete
        self._changed = asyncio.Event()
        self._ended: BrokerError | None = None
        self._following = asyncio.create_task(self._follow())

    @property
    def live(self) -> bool:
        """Whether it is connected, and has a complete snapshot."""
        return self._arriving is None and not (self._ended or self._subscription._connection.error)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def changed(self) -> None:
        """Wait until it has changed since the last call. Raises BrokerError once it has ended."""
        await self._changed.wait()
        if self._ended:
            raise self._ended.with_traceback(None)
        self._changed.clear()

    async def close(self) -> None:
        await self._subscription.close()
        await asyncio.wait([self._following])

    def _by_key(self) -> MessagesByKey:
        return self._messages

    async def _follow(self) -> None:
        try:
            while messages := await self._subscription.receive():
                for message in messages:
                    self._apply(message)
            self._ended = BrokerError("closed", "the view was closed")
        except BrokerError as error:
            self._ended = error
        self._changed.set()

    def _apply(self, message: Message) -> None:
        target = self._messages if self._arriving is None else self._arriving
        if message.event == "reset":
            self._arriving = {}
        elif message.event == "live":
            self._messages, self._arriving = target, None
        elif message.key is not None:
            others = tuple([each for each in target.get(message.key, ()) if each.topic != message.topic])
            if kept := others if message.event == "gone" else (*others, message):
                target[message.key] = kept
            else:
                target.pop(message.key, None)
        if self._arriving is None:
            self._changed.set()
