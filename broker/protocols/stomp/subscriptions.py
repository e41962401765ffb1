"""A connection's subscriptions, and how its acknowledgements move the durable ones."""

import asyncio
import re
from array import array
from bisect import bisect_left
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from ...common.errors import BrokerError
from ...routing.delivery import Delivery
from .queues import QueueConsumer
from .reader import StompFrame
from .wire import Label

UNACKNOWLEDGED_COST = 9  # bytes for a message that awaits an ACK of its own

_ACK_ID = re.compile(r"(?:([0-9]{1,18})|(?:gap|live|reset)\.[0-9.]+)(?:-(.*))?", re.DOTALL)


class Unacknowledged:
    """The positions of messages that await an ACK of their own, which may come in any order."""

    def __init__(self) -> None:
        self._positions = array("q")
        self._done = bytearray()  # a flag for each of the last positions; those before are dealt with

    def __len__(self) -> int:
        return len(self._done)

    def add(self, positions: list[int]) -> None:
        self._positions.extend(positions)
        self._done += bytes(len(positions))

    def acknowledge(self, position: int) -> int:
        """Marks a message. Returns the position up to which all are acknowledged, or 0 if unchanged."""
        positions, first = self._positions, len(self._positions) - len(self._done)
        at = bisect_left(positions, position, first)
        if at == len(positions) or positions[at] != position:
            return 0
        self._done[at - first] = 1
        count = self._done.find(0) % (len(self._done) + 1)
        reached = positions[first + count - 1] if count else 0
        del self._done[:count]
        if first > len(self._done):  # rarely, as it moves the rest
            del positions[:first]
        return reached


@dataclass(slots=True)
class StompSubscription:
    """One subscription, and how far its messages have been sent and acknowledged."""

    id: str
    name: str  # what the router knows it by
    mode: str
    label: Label
    durable: bool
    sent: int = 0  # the position of its last message
    done: int = 0  # the position up to which it is acknowledged
    held_back: bool = False  # after a cumulative NACK, later ACKs do not move a durable position
    unacknowledged: Unacknowledged | None = None
    queue: QueueConsumer | None = None


class StompSubscriptions:
    """The subscriptions of one connection. `acknowledge` stores the position of a durable one."""

    def __init__(
        self, acknowledge: Callable[[str, int], Awaitable[None]], on_failure: Callable[[str, str], None]
    ) -> None:
        self.by_id: dict[str, StompSubscription] = {}
        self.by_name: dict[str, StompSubscription] = {}
        self.unacknowledged_size = 0
        self.any_queue = False  # whether a queue has sent it anything
        self._acknowledge = acknowledge
        self._on_failure = on_failure
        self._any_ended = False
        self._maybe_queued: dict[str, int] = {}  # in auto mode, but perhaps still in the output queue
        self._writing: set[QueueConsumer] = set()  # the queues in auto mode that have such messages
        self._due: dict[str, int] = {}  # the positions to store, by durable name
        self._storing: set[asyncio.Task[None]] = set()

    def add(self, subscription: StompSubscription) -> None:
        if subscription.id in self.by_id or subscription.name in self.by_name:
            raise BrokerError("exists", "this connection has a subscription with that id or name already")
        if subscription.durable and subscription.mode == "client-individual":
            subscription.unacknowledged = Unacknowledged()
        self.by_id[subscription.id] = self.by_name[subscription.name] = subscription

    def remove(self, subscription: StompSubscription) -> None:
        del self.by_id[subscription.id], self.by_name[subscription.name]
        self.unacknowledged_size -= UNACKNOWLEDGED_COST * len(subscription.unacknowledged or ())
        self._any_ended = True

    def delivering(self, delivery: Delivery) -> list[Label]:
        """Records that a delivery is being sent, and returns the labels of its subscriptions."""
        labels, positions = [], delivery.batch.envelope.positions
        for _, name, indices in delivery.hits:
            subscription = self.by_name[name]
            labels.append(subscription.label)
            subscription.sent = max(subscription.sent, positions[indices[-1]])
            if subscription.unacknowledged is not None:
                subscription.unacknowledged.add([positions[index] for index in indices])
                self.unacknowledged_size += UNACKNOWLEDGED_COST * len(indices)
            elif subscription.durable and subscription.mode == "auto":
                self._maybe_queued[name] = subscription.sent
            elif queue := subscription.queue:
                self.any_queue = True
                if subscription.mode == "auto":
                    queue.writing += [positions[index] for index in indices]
                    self._writing.add(queue)
        return labels

    @property
    def await_writing(self) -> bool:
        """Whether any are to be acknowledged once their messages have been written."""
        return bool(self._maybe_queued or self._writing)

    def all_written(self) -> None:
        if self._maybe_queued:
            self._due |= self._maybe_queued
            self._maybe_queued = {}
        while self._writing:
            self._writing.pop().all_written()

    def gap(self, subscription: StompSubscription, last: int) -> None:
        """Forgets the messages before a gap. They cannot come again, and later positions may be lower."""
        subscription.done, subscription.held_back = min(subscription.done, last), False
        if subscription.unacknowledged is not None:
            self.unacknowledged_size -= UNACKNOWLEDGED_COST * len(subscription.unacknowledged)
            subscription.unacknowledged = Unacknowledged()

    def answer(self, frame: StompFrame) -> None:
        """Takes an ACK or a NACK. What is not acknowledged comes again to whoever next takes the name."""
        subscription, position = self._concerned(frame)
        if not subscription or not position:
            return
        if subscription.mode == "auto":
            raise BrokerError(
                "syntax", f"{frame.command} needs a subscription with ack:client or client-individual"
            )
        if subscription.queue:
            subscription.queue.answer(frame, position)
            return
        if position > subscription.sent:
            raise BrokerError("not-found", f"subscription {subscription.id} was sent no message {position}")
        if frame.command == "NACK" and frame.headers.get("requeue") != "false":
            subscription.held_back |= subscription.mode == "client" and position > subscription.done
        elif subscription.durable and not subscription.held_back:
            if (unacknowledged := subscription.unacknowledged) is not None:
                before, position = len(unacknowledged), unacknowledged.acknowledge(position)
                self.unacknowledged_size -= UNACKNOWLEDGED_COST * (before - len(unacknowledged))
            if position > subscription.done:
                self._due[subscription.name] = subscription.done = position

    def store_soon(self, *, at_once: bool = False) -> None:
        """Starts storing the acknowledgements, unless a write is running and it need not be `at_once`."""
        if self._due and (at_once or not self._storing):
            self._storing.add(task := asyncio.create_task(self._store()))
            task.add_done_callback(self._storing.discard)

    async def stored(self) -> None:
        self.store_soon(at_once=True)
        if self._storing:
            await asyncio.wait(self._storing)

    async def _store(self) -> None:
        while self._due:
            due, self._due = self._due, {}
            writes = (self._acknowledge(name, position) for name, position in due.items())
            for name, outcome in zip(due, await asyncio.gather(*writes, return_exceptions=True), strict=True):
                if isinstance(outcome, BrokerError):
                    # A name may be deleted after its UNSUBSCRIBE, while its last messages are still queued.
                    if outcome.code != "not-found" or name in self.by_name:
                        self._on_failure(outcome.code, outcome.reason)
                elif outcome:
                    raise outcome

    def _concerned(self, frame: StompFrame) -> tuple[StompSubscription | None, int]:
        """Returns the subscription and the position that an ACK or a NACK is about.

        STOMP 1.2 gives the message's `ack` header as `id`, and 1.1 gives its `message-id` and `subscription`.
        Some clients send both.
        """
        found = _ACK_ID.fullmatch(frame.headers.get("id", ""))
        if not (found and found[2] is not None):
            found = _ACK_ID.fullmatch(frame.headers.get("message-id") or frame.required("id"))
        if not found:
            raise BrokerError("syntax", f"{frame.command} expects the ack header of a MESSAGE as its id")
        named = found[2] if found[2] is not None else frame.headers.get("subscription")
        if named is None and len(self.by_id) == 1:
            named = next(iter(self.by_id))
        if named is None:
            raise BrokerError("syntax", f"{frame.command} with a message-id needs the header subscription")
        if named not in self.by_id and not self._any_ended:  # an ACK may follow its UNSUBSCRIBE
            raise BrokerError("not-found", f"there is no subscription with the id {named}")
        return self.by_id.get(named), int(found[1] or 0)
