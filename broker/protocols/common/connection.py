"""What a client's connection is on every port: a user, a subscriber, a publisher and an output queue.

Input takes effect in its order. Whatever must wait runs as a task, and the input after it waits too.
"""

from __future__ import annotations

import asyncio
from abc import abstractmethod
from collections.abc import Coroutine
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ...access.grants import Grants
from ...common.logger import logger
from ...routing.delivery import Delivery
from ...routing.publisher import Publisher
from .output_queue import OutputQueue
from .sockets import has_failed, keep_alive, limit_unsent
from .turn_taking import TurnTakingProtocol

if TYPE_CHECKING:
    from ...node import Node

STRANGERS_SHARE = 256 << 10  # of input that is not whole, and of replies that are not read


class Connection(TurnTakingProtocol):
    def __init__(self, node: Node, grants: Grants) -> None:
        super().__init__()
        self.node = node
        self.grants = grants
        self._task: asyncio.Task[None] | None = None
        self._input_ended = False
        self._done_reading = False
        self._awaits_reader = False

    @abstractmethod
    def deliver(self, delivery: Delivery) -> None: ...

    @abstractmethod
    def gap(self, name: str, first: int, last: int) -> None: ...

    @abstractmethod
    def last_words(self, code: str, text: str) -> bytes:
        """Why the broker closes the connection, in the protocol's own form."""

    @property
    def buffered(self) -> int:
        """The bytes of input that have not taken effect yet."""
        return 0

    def finish_input(self) -> None:
        """No more input will come. The steps go on with what there is."""

    def drop_input(self) -> None:
        """No more steps will be taken, so a half-sent message can be let go at once."""

    def on_refusal(self, count: int) -> None:
        """So many of its messages were not permitted, or not admitted."""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        self.output = OutputQueue(self.transport, self, self.node.output_queues)
        self.subscriber = self.node.subscriber(self, self.grants)
        keep_alive(transport)
        limit_unsent(transport)
        self.node.clients.add(self)
        if not self.grants.signed_in:
            patience = self.node.config.limits.handshake_timeout
            asyncio.get_running_loop().call_later(patience, self._dismiss_stranger, patience)

    def _dismiss_stranger(self, patience: float) -> None:
        if self in self.node.clients and not self.grants.signed_in:
            self.goodbye("denied", f"nobody signed in within limits.handshake_timeout, {patience:g} s")

    def sign_in(self, grants: Grants) -> None:
        self.grants = self.publisher.grants = grants
        if not self.output.closing:  # otherwise all that is left is to publish what it sent before it went
            self.subscriber.close()
            self.subscriber = self.node.subscriber(self, grants)

    @cached_property
    def publisher(self) -> Publisher:
        return Publisher(self.node.intake, self.grants, self.on_refusal)

    def tick(self) -> None:
        if self._input_ended and not self.transport.is_closing() and has_failed(self.transport):
            self.transport.abort()

    # Input

    @property
    def trusted(self) -> bool:
        return self.grants.signed_in

    def buffer_updated(self, nbytes: int) -> None:
        if not self._done_reading:
            super().buffer_updated(nbytes)
        if self._task:  # otherwise it was counted when the input ran out
            self._count_partial()

    def eof_received(self) -> bool:
        self._end_input()
        return not self._encrypted  # a subscriber that half-closes goes on receiving, but TLS cannot

    def _end_input(self) -> None:
        if not self._input_ended:
            self._input_ended = True
            self.finish_input()
            self.work()

    def _run(self, work: Coroutine[Any, Any, None]) -> None:
        self.wait()
        self._task = asyncio.create_task(work)
        self._task.add_done_callback(self._ran)

    def _ran(self, task: asyncio.Task[None]) -> None:
        self._task = None
        if not task.cancelled() and (error := task.exception()):
            logger.error("closing a connection after an internal error", peer=self.peer, exc_info=error)
            self.close()
        self._limit_stranger(self.output.pending)
        self._awaits_reader = True
        self._carry_on_if_read()

    def _carry_on_if_read(self) -> None:
        """A client that asks and does not read is made to wait, so that its replies do not pile up."""
        if self._awaits_reader and not self.output.overdue:
            self._awaits_reader = False
            self.carry_on()

    def _limit_stranger(self, size: int) -> None:
        if size > STRANGERS_SHARE and not (self.grants.signed_in or self._task or self.output.closing):
            self.goodbye("denied", f"a connection may hold {STRANGERS_SHARE >> 10} KiB until it signs in")

    def _count_partial(self) -> None:
        self.node.partial_input.hold(self, size := 0 if self._done_reading else self.buffered)
        self._limit_stranger(size)

    # Output

    def pause_writing(self) -> None:
        self.output.pause_writing()

    def resume_writing(self) -> None:
        self.output.resume_writing()
        self._carry_on_if_read()

    def set_full(self, full: bool) -> None:
        self.subscriber.set_full(full)

    # Ending

    def too_slow(self, reason: str) -> None:
        logger.warning("cut off a slow reader", peer=self.peer, reason=reason)
        self.goodbye("slow-consumer", reason)

    def holds_too_much(self, reason: str) -> None:
        self.goodbye("too-large", reason)

    def stop_reading(self) -> None:
        self._done_reading = True
        self.drop_input()
        self._count_partial()

    def goodbye(self, code: str, text: str) -> None:
        self.output.answer(self.last_words(code, text))
        self.close()

    def close(self) -> None:
        self.stop_reading()
        self.subscriber.close()
        self.output.close()
        self._carry_on_if_read()

    def detach(self) -> None:
        """Lets go of the connection: it is lost, or goes on as a link."""
        self.node.clients.discard(self)
        self.subscriber.close()
        self.output.lost()

    def connection_lost(self, exc: Exception | None) -> None:
        self.detach()
        self._carry_on_if_read()
        self._end_input()  # the whole messages that were read are still published
