"""A subscription that is a member of a group, and answers each message by itself."""

import asyncio
from collections.abc import Callable, Iterable
from functools import cached_property, partial

from ..common.errors import BrokerError
from . import wire
from .connection import BrokerInfo, ClientConnection, Unsolicited, log
from .messages import Message
from .replies import Reply
from .subscription import Subscription

ANSWER_INTERVAL = 0.005  # answers within this time wait for the event loop, and go together
PER_LINE = 50  # so many positions fit in a line, whatever the broker's limits


class GroupSubscription(Subscription):
    """Yields the messages that the group gives to this member. What is not acknowledged comes again."""

    @cached_property
    def _answers(self) -> "GroupAnswers":
        return GroupAnswers(self._request.group or "", lambda: self._connection)

    def _check_answer(self, *, done: bool) -> None:
        self._check_open()

    def _answer(self, message: Message, *, done: bool) -> None:
        self._answers.add(message.position, done=done)

    def _give_back(self, messages: Iterable[Message]) -> None:
        """Note that no work was begun on these messages, so that closing does not count them as failed."""
        self._answers.taken.difference_update(message.position for message in messages)

    async def _take(self) -> list[Message]:
        while messages := await super()._take():
            if current := self._answers.take(messages):
                return current
        return []

    def _on_event(self, event: Unsolicited) -> None:
        if isinstance(event, list):
            self._answers.receive(event)
        super()._on_event(event)

    async def _attach(self, connection: ClientConnection, hello: BrokerInfo) -> None:
        await super()._attach(connection, hello)
        self._answers.send_again()

    async def _reconnect(self, error: BrokerError) -> None:
        self._answers.forget_messages()  # the broker has given them to other members
        self._unread.clear()
        await super()._reconnect(error)

    async def close(self) -> None:
        """Leave the group. Raises BrokerError if an acknowledgement could not be stored."""
        self._give_back(list(self._unread))
        await super().close()

    async def _settle(self) -> None:
        if self._connection.error and self._answers.unconfirmed and not self._evicted:
            await self._attach(*await self._connector.connect(avoid=self._connection))
        if not self._connection.error:
            await self._answers.leave()


class GroupAnswers:
    """Knows which messages a member holds, and sends its ACKs and NACKs without waiting for the replies."""

    def __init__(self, group: str, connection: Callable[[], ClientConnection]) -> None:
        self.taken: set[int] = set()  # by the application, and not answered
        self.unconfirmed: set[int] = set()  # acknowledged, but not known to be stored
        self._loop = asyncio.get_running_loop()
        self._group = group
        self._connection = connection
        self._queued: dict[int, Message] = {}  # those that the application has yet to take
        self._unsent: dict[str, list[int]] = {"ACK": [], "NACK": []}
        self._sent_at = 0.0
        self._sending = False
        self._failure: BrokerError | None = None

    def receive(self, messages: list[Message]) -> None:
        """Note new messages. A further attempt is dropped if the first is queued, or was acknowledged."""
        for message in messages:
            if message.position not in self.unconfirmed:
                self._queued.setdefault(message.position, message)

    def take(self, messages: list[Message]) -> list[Message]:
        """Return those that are still to be done."""
        queued = self._queued
        current = [queued.pop(each.position) for each in messages if queued.get(each.position) is each]
        self.taken.update([message.position for message in current])
        return current

    def forget_messages(self) -> None:
        self._queued.clear()
        self.taken.clear()

    def add(self, position: int, *, done: bool) -> None:
        self.taken.discard(position)
        self._queued.pop(position, None)
        self._unsent["ACK" if done else "NACK"].append(position)
        if done:
            self.unconfirmed.add(position)
        if self._loop.time() >= self._sent_at + ANSWER_INTERVAL:  # the application may keep the loop for long
            self._send_all()
        elif not self._sending:
            self._sending = True
            self._loop.call_soon(self._send_all)

    def send_again(self) -> None:
        """Send the ACKs whose replies were lost with a connection, or said that they were not stored."""
        self._unsent["ACK"] = sorted(self.unconfirmed)
        self._send_all()

    async def leave(self) -> None:
        """Leave the group. Only the messages that the application took and did not answer count as failed."""
        self._unsent["NACK"] += self.taken
        if self._failure:
            self._failure, self._unsent["ACK"] = None, sorted(self.unconfirmed)
        self._send_all()
        try:
            await self._connection().ask(wire.UNSUBSCRIBE)
            if self.unconfirmed:  # a line was refused, and its positions have been sent one by one
                await self._connection().ask(wire.PING)
        except BrokerError as error:
            self._failure = error
        if self.unconfirmed and self._failure:
            raise self._failure

    def _send_all(self) -> None:
        self._sending, self._sent_at = False, self._loop.time()
        for verb, positions in self._unsent.items():
            for start in range(0, len(positions), PER_LINE):
                self._send(verb, positions[start : start + PER_LINE])
            positions.clear()

    def _send(self, verb: str, positions: list[int]) -> None:
        command = wire.answer(verb, self._group, positions)
        self._connection().send(command, partial(self._replied, verb, positions))

    def _replied(self, verb: str, positions: list[int], reply: Reply | BrokerError) -> None:
        # After a restart, the broker may not know the last messages that it handed out. They come again.
        unknown = isinstance(reply, BrokerError) and reply.code == "not-found"
        if unknown and len(positions) > 1:
            for position in positions:
                self._send(verb, [position])
        elif isinstance(reply, BrokerError) and not unknown:
            self._failure = reply
            if not self._connection().error:
                log.warning("an acknowledgement was not stored: %s", reply.reason)
        elif verb == "ACK":
            self.unconfirmed.difference_update(positions)
