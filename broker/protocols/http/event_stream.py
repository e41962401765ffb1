"""The last answer on a connection that subscribes. It goes through an output queue, as on every protocol."""

import asyncio

from seshat.overlay.interest import Interest

from ...access.grants import Grants
from ...common.logger import logger
from ...config import Address
from ...node import Node
from ...routing.delivery import Delivery
from ...routing.subscriber import Since
from ..common.output_queue import OutputQueue
from ..common.sockets import limit_unsent
from . import answers, sse
from .sampler import Sampler

NAME = "events"
POSITION_AFTER = 2  # ticks of silence
KEEP_ALIVE_AFTER = 15


class EventStream:
    def __init__(self, node: Node, transport: asyncio.Transport) -> None:
        self.output = OutputQueue(transport, self, node.output_queues)
        self.subscriber = node.subscriber(self, node.users.anonymous)
        self.opened = False
        self.live = asyncio.Event()  # the head has been written
        self._node = node
        self._transport = transport
        self._chunked = False
        self._sampler: Sampler | None = None
        self._told_position = 0
        self._silence = 0

    def open(
        self, grants: Grants, interest: Interest, since: Since | None, sample: int | None, *, chunked: bool
    ) -> None:
        """Raises BrokerError with nothing written. The head goes out once the subscription is live."""
        self._chunked, self._sampler = chunked, Sampler(sample) if sample else None
        self.subscriber.close()
        self.subscriber = self._node.subscriber(self, grants)
        self.subscriber.subscribe(NAME, interest, since, self._subscribed)
        self.opened = True
        limit_unsent(self._transport)

    def send(self, events: bytes) -> None:
        self._begin()
        self._silence = 0
        self.output.write(sse.chunk(events) if self._chunked else events)

    def deliver(self, delivery: Delivery) -> None:
        matches = delivery.messages
        if self._sampler:
            picked = self._sampler.pick(matches, room=not self.output.pending)
            if events := b"".join(sse.message(position, matches.topic, body) for position, body in picked):
                self.send(events)
        else:
            self._silence = 0
            self.output.write(delivery.render(sse.chunked_messages if self._chunked else sse.messages))
        self._told_position = matches.positions[-1]

    def gap(self, name: str, first: int, last: int) -> None:
        self.send(sse.notice("gap", {"from": first, "to": last}))

    def tick(self) -> None:
        if not self.live.is_set() or self.output.pending:
            return
        self._silence += 1
        if self._sampler:
            self.send(self._progress() + sse.notice("sample", self._sampler.report()))
        elif (self._silence > POSITION_AFTER or not self._told_position) and (progress := self._progress()):
            self.send(progress)
        elif self._silence >= KEEP_ALIVE_AFTER:
            self.send(sse.KEEP_ALIVE)

    def set_full(self, full: bool) -> None:
        self.subscriber.set_full(full)

    def too_slow(self, reason: str) -> None:
        logger.warning("cut off a slow reader", peer=Address.of_peer(self._transport), reason=reason)
        self._close("slow-consumer", reason)  # with no position, as messages before it were dropped

    def goodbye(self, code: str, text: str) -> None:
        if self.live.is_set():
            self._tell_position()
        self._close(code, text)

    def lost(self) -> None:
        self.subscriber.close()
        self.output.lost()

    def _subscribed(self, at_root: bool) -> None:
        self._begin()
        self._tell_position()  # or a client that is cut before its first message could not resume
        if not at_root:
            reason = "the subscription takes effect when the root is in reach"
            self.send(sse.notice("warning", answers.fault("no-parent", reason)))

    def _begin(self) -> None:
        if not self.live.is_set():
            self.live.set()
            headers = {"Content-Type": "text/event-stream; charset=utf-8", "X-Accel-Buffering": "no"}
            framing = {"Transfer-Encoding": "chunked"} if self._chunked else {}
            self.output.write(answers.head("200 OK", headers | framing))

    def _tell_position(self) -> None:
        if progress := self._progress():
            self.send(progress)

    def _progress(self) -> bytes:
        if (position := self.subscriber.position) <= self._told_position:
            return b""
        self._told_position = position
        return sse.position(position)

    def _close(self, code: str, text: str) -> None:
        self.send(sse.notice("bye", answers.fault(code, text)))
        self.send(b"")
        self.subscriber.close()
        self.output.close()
