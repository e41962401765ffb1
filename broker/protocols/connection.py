"""A client's connection on the line protocol, STOMP or a feed: a session, its input and its output.

Input takes effect in its order. Whatever must wait runs as a task, and the input after it waits too.
"""

import asyncio
from abc import abstractmethod
from collections import deque
from collections.abc import Callable, Coroutine
from typing import Any

from ..access.grants import Grants
from ..common.logger import logger
from ..network.input import CooperativeProtocol
from ..network.output import Budgets, OutputQueue
from ..network.sockets import has_failed, keep_alive, limit_unsent
from ..routing.delivery import Delivery
from ..session import Sessions

MAX_BYTES_BEFORE_AUTH = 256 << 10  # of input that is not whole, and of replies that are not read
MAX_RESERVED_REPLIES = 1000


class Replies:
    """Keeps replies in the order of their commands, while many SUBSCRIBEs wait for the root at once."""

    def __init__(self, output: OutputQueue) -> None:
        self._output = output
        self.unsent: deque[list[bytes]] | None = None  # their slots; an idle connection does without
        self._changed: asyncio.Event | None = None

    def __len__(self) -> int:
        """Returns how many have not been written yet."""
        return len(self.unsent or ())

    def send(self, reply: bytes) -> None:
        self.reserve()(reply)

    def reserve(self) -> Callable[[bytes], None]:
        """Reserves the next slot, and returns the function that fills it."""
        slot: list[bytes] = []
        self.unsent = self.unsent or deque()
        self.unsent.append(slot)

        def fill(reply: bytes) -> None:
            slot.append(reply)
            while self.unsent and self.unsent[0]:
                self._output.reply(self.unsent.popleft()[0])
            self.unsent = self.unsent or None
            if self._changed:
                self._changed.set()

        return fill

    async def room(self) -> None:
        await self._fewer_than(MAX_RESERVED_REPLIES)

    async def all_sent(self) -> None:
        await self._fewer_than(1)

    async def _fewer_than(self, count: int) -> None:
        while len(self) >= count:
            self._changed = self._changed or asyncio.Event()
            self._changed.clear()
            await self._changed.wait()


class SessionConnection(CooperativeProtocol):
    """The `SessionClient` of a socket. A subclass reads and writes one protocol's frames."""

    protocol: str

    def __init__(self, sessions: Sessions, budgets: Budgets, grants: Grants | None = None) -> None:
        super().__init__()
        self.intake = sessions.intake
        self.limits = sessions.limits
        self.input_ended = False
        self.done_reading = False
        self._sessions = sessions
        self._budgets = budgets
        self._first_grants = grants
        self._task: asyncio.Task[None] | None = None
        self._awaits_reader = False
        self._counted = 0  # the input that the budget knows of

    # What a protocol provides

    @abstractmethod
    def deliver(self, delivery: Delivery) -> None: ...

    @abstractmethod
    def gap(self, name: str, first: int, last: int) -> None: ...

    @abstractmethod
    def goodbye_frame(self, code: str, text: str) -> bytes:
        """Returns the frame that tells why the broker is closing the connection."""

    def warn(self, name: str, code: str, text: str) -> None:
        """Tells the client something about a subscription, if the protocol has a way to."""

    def subscription_lost(self, name: str, code: str, text: str) -> None:
        self.goodbye(code, text)

    @property
    def buffered(self) -> int:
        """The bytes of input that have not taken effect yet."""
        return 0

    def finish_input(self) -> None:
        """Notes that no more input will come. The steps go on with what there is."""

    def drop_input(self) -> None:
        """Frees a half-received message, as no more steps will be taken."""

    # Opening

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        self.session = self._sessions.open(self, self.peer, self._first_grants)
        self.output = OutputQueue(self.transport, self, self._budgets.output)
        self.replies = Replies(self.output)
        keep_alive(transport)
        limit_unsent(transport)
        if not self.trusted:
            asyncio.get_running_loop().call_later(self.limits.handshake_timeout, self._require_sign_in)

    def _require_sign_in(self) -> None:
        if not (self.trusted or self.output.closing):
            timeout = self.limits.handshake_timeout
            self.goodbye("denied", f"nobody signed in within limits.handshake_timeout, {timeout:g} s")

    def tick(self) -> None:
        if self.input_ended and not self.transport.is_closing() and has_failed(self.transport):
            self.abort()

    # Input

    @property
    def trusted(self) -> bool:
        return self.session.grants.signed_in

    def buffer_updated(self, nbytes: int) -> None:
        if not self.done_reading:
            super().buffer_updated(nbytes)
        if self._task:  # otherwise it was counted when the input ran out
            self.count_buffered()

    def eof_received(self) -> bool:
        self._end_input()
        return not self.encrypted  # a subscriber that half-closes goes on receiving, but TLS cannot

    def run(self, work: Coroutine[Any, Any, None]) -> None:
        """Runs a task, and takes no more input until it has ended."""
        self.suspend()
        self._task = asyncio.create_task(work)
        self._task.add_done_callback(self._task_done)

    def count_buffered(self) -> None:
        if (size := 0 if self.done_reading else self.buffered) or self._counted:
            self._counted = size
            self._budgets.input.hold(self, size)
            self._limit_before_auth(size)

    def _end_input(self) -> None:
        if not self.input_ended:
            self.input_ended = True
            self.finish_input()
            self.work()

    def _task_done(self, task: asyncio.Task[None]) -> None:
        self._task = None
        if not task.cancelled() and (error := task.exception()):
            logger.error("closing a connection after an internal error", peer=self.peer, exc_info=error)
            self.close()
        self._limit_before_auth(self.output.pending)
        self._awaits_reader = True
        self._proceed_unless_overdue()

    def _proceed_unless_overdue(self) -> None:
        """Makes a client that does not read its replies wait, so that they do not pile up."""
        if self._awaits_reader and not self.output.overdue:
            self._awaits_reader = False
            self.proceed()

    def _limit_before_auth(self, size: int) -> None:
        if size > MAX_BYTES_BEFORE_AUTH and not (self.trusted or self._task or self.output.closing):
            self.goodbye(
                "denied", f"a connection may hold {MAX_BYTES_BEFORE_AUTH >> 10} KiB until it signs in"
            )

    # Output

    def pause_writing(self) -> None:
        self.output.pause_writing()

    def resume_writing(self) -> None:
        self.output.resume_writing()
        self._proceed_unless_overdue()

    def set_full(self, full: bool) -> None:
        self.session.set_full(full)

    # Closing

    def too_slow(self, reason: str) -> None:
        self.goodbye("slow-consumer", reason)

    def holds_too_much(self, reason: str) -> None:
        self.goodbye("too-large", reason)

    def stop_reading(self) -> None:
        self.done_reading = True
        self.drop_input()
        self.count_buffered()

    def goodbye(self, code: str, text: str) -> None:
        self.output.reply(self.goodbye_frame(code, text))
        self.close()

    def close(self) -> None:
        self.stop_reading()
        self.session.close()
        self.output.close()
        self._proceed_unless_overdue()

    def abort(self) -> None:
        self.transport.abort()

    def detach(self) -> None:
        """Gives up the socket, which is lost, or goes on as a link."""
        self.session.disconnected()
        self.output.connection_lost()

    def connection_lost(self, exc: Exception | None) -> None:
        self.detach()
        self._proceed_unless_overdue()
        self._end_input()  # the whole messages that were read are still published
