"""One connection on the line protocol.

A batch is published at once, and commands run in a task. SUBSCRIBEs overlap, as each takes a round
trip to the root, and so do the ACKs to groups, as each waits for the disk.
"""

import asyncio
import time
from collections.abc import Callable
from functools import partial

from seshat.filters.batch import Batch
from seshat.filters.framing import CUT_OFF_TIMEOUT, Rejected

from ...calls import Calls
from ...common.errors import BrokerError
from ...network.input import INPUT_TIME_SLICE
from ...network.output import Budgets
from ...session import Sessions
from ...tree import Children
from . import wire
from .commands import CommandConnection
from .publisher_warnings import PublisherWarnings
from .reader import PUB_PREFIX, Hangup, Line, LineReader

OPTIONS_LENGTH = 1024  # what a line may have beside its query


class LineConnection(CommandConnection):
    """Reads the lines and messages of one client, and writes its deliveries."""

    protocol = "line"

    def __init__(self, sessions: Sessions, budgets: Budgets, calls: Calls, children: Children) -> None:
        super().__init__(sessions, budgets, calls, children)
        self._reader = self.block_taker = LineReader(
            self.intake.names,
            message_size=self.limits.message_size,
            depth=self.limits.depth,
            line_length=self.limits.query_length + OPTIONS_LENGTH,
        )
        self._cut_off_timer: asyncio.TimerHandle | None = None
        self._next_event: Batch | Rejected | Line | Hangup | None = None  # one that was read ahead
        self._take_whole_read: Callable[[memoryview, int], Batch | None] | None = None
        self._published = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        self.start_writing(self.output)
        self._warnings = PublisherWarnings(self.output, self._may_be_a_person)

    # Input

    @property
    def buffered(self) -> int:
        return self._reader.buffered

    def buffer_updated(self, nbytes: int) -> None:
        if self._take_whole_read and (batch := self._take_whole_read(self.read_buffer, nbytes)) is not None:
            self._publish(batch)
            if not self.intake.has_room:
                self._end_whole_reads()
                self.run(self.intake.room())
        else:
            self._end_whole_reads()
            super().buffer_updated(nbytes)

    def feed(self, data: memoryview) -> None:
        self._reader.feed(data)

    def finish_input(self) -> None:
        self._end_whole_reads()
        self._reader.finish()

    def drop_input(self) -> None:
        self._end_whole_reads()
        self._reader.close()

    def step(self) -> bool:
        if self.done_reading:
            return False
        if (event := self._next_event) is None:
            event = self._reader.next_event()
        else:
            self._next_event = None
        if event is None:
            self._out_of_input()
            return False
        if isinstance(event, Line):
            self._warnings.release()
            self.run(self._handle_commands(event))
        elif self._spelling_checks or self.replies.unsent:
            self.run(self._take_after_subscriptions(event))
        else:
            self._take(event)
            if not self.intake.has_room:
                self.run(self.intake.room())
        return True

    async def _handle_commands(self, line: Line) -> None:
        """Carries out a command, and for one time slice those that follow, in one task and one write."""
        deadline = time.perf_counter() + INPUT_TIME_SLICE
        try:
            await self.handle_command(line)
            while self._may_go_on() and time.perf_counter() < deadline:
                if not isinstance(event := self._reader.next_event(), Line):
                    self._next_event = event
                    break
                self.output.more_replies_follow = True
                await self.handle_command(event)
        finally:
            self.output.more_replies_follow = False

    def _may_go_on(self) -> bool:
        return self.trusted and not (self.done_reading or self.output.backed_up or self._spelling_checks)

    def _take(self, event: Batch | Rejected | Hangup) -> None:
        publisher = self.session.publisher
        if isinstance(event, Batch):
            if not self._published:
                self._published, publisher.on_refusal = True, self._on_refusal
            if self.topic:
                publisher.publish(self.topic, event)
            elif event:
                publisher.refuse(len(event))
                self._warnings.add("refused", f"{_messages(len(event))} not published: the last TOPIC failed")
            if self._cut_off_timer:
                self._stop_cut_off_timer()
        elif isinstance(event, Rejected):
            publisher.reject(event.reason, event.times, line=event.line)
            self._warnings.add(event.code, f"line {event.line}: {event.reason}", event.times)
        else:
            self.close()

    async def _take_after_subscriptions(self, event: Batch | Rejected | Hangup) -> None:
        await self.subscriptions_settled()
        self._take(event)
        await self.intake.room()

    def _out_of_input(self) -> None:
        self.count_buffered()
        if self._warnings.held:
            self._warnings.restart_idle_time()
        if self.input_ended:
            self.stop_reading()
            self.run(self._finish())
        elif self._cut_off_timer and not self._reader.waiting:
            self._stop_cut_off_timer()
        elif self._reader.waiting and not self._cut_off_timer:
            self._cut_off_timer = asyncio.get_running_loop().call_later(CUT_OFF_TIMEOUT, self._on_cut_off)
        elif self._published and self.topic and not (self._spelling_checks or self.replies.unsent):
            self._begin_whole_reads(self.topic)

    def _begin_whole_reads(self, topic: str) -> None:
        """Lets reads of whole messages skip the steps and go straight to the publisher.

        That ends with the first read of another kind, or when a warning is held back. It must not begin
        `in_bulk`, as the next read then goes into a block, and not into `read_buffer`.
        """
        if not (self.in_bulk or self._warnings.held) and (reads := self._reader.whole_reads(PUB_PREFIX)):
            self._take_whole_read, self._publish = reads.take, partial(self.session.publisher.publish, topic)

    def _end_whole_reads(self) -> None:
        if self._take_whole_read:
            self._take_whole_read = None
            self._reader.end_whole_reads()

    def _on_cut_off(self) -> None:
        self._cut_off_timer = None
        if not self.suspended:  # or the rest of the message may be waiting to be read
            self._reader.expire()
            self.work()

    def _stop_cut_off_timer(self) -> None:
        if self._cut_off_timer:
            self._cut_off_timer.cancel()
            self._cut_off_timer = None

    async def _finish(self) -> None:
        """Closes the connection at the end of its input, unless it has subscriptions outside groups."""
        for name in self.session.memberships:
            del self.queries[name]
        self.session.stop_answering()
        await self.subscriptions_settled()
        self._warnings.release()
        if not self.session.subscriptions:
            try:
                if self._published:
                    await self.session.publisher.sync()  # a refusal further up has yet to be reported
            except BrokerError as error:
                self.output.write(wire.warning(error.code, error.reason))
            self.close()

    def _may_be_a_person(self) -> bool:
        """Returns whether none of its messages was accepted, and none that it has sent may still be."""
        publisher = self.session.publisher
        return not (publisher.totals.accepted or publisher.outstanding or self.suspended)

    def _on_refusal(self, count: int, reason: str | None) -> None:
        try:
            if self.topic:
                self.session.grants.require_publish(self.topic)
        except BrokerError as error:
            self._warnings.add(error.code, f"{_messages(count)} not published: {error}")
        else:
            self._warnings.add(
                "refused", f"{_messages(count)} not admitted" + (f": {reason}" if reason else "")
            )
        if self._warnings.held:  # each further read must now restart the idle time
            self._end_whole_reads()

    # Output

    def subscription_lost(self, name: str, code: str, text: str) -> None:
        del self.queries[name]
        if self.queries or self._published:
            self.output.write(wire.warning(code, f"name={name} {text}"))
        else:  # it was there for this subscription alone
            self.goodbye(code, f"name={name} {text}")

    def tick(self) -> None:
        super().tick()
        if not self.framed or not self.session.subscriptions or self.output.full:
            return
        if (position := self.session.position) > self.told_position:
            self.told_position = position
            self.output.write(wire.position(position))

    def goodbye_frame(self, code: str, text: str) -> bytes:
        return wire.goodbye(code, text)

    def detach(self) -> None:
        super().detach()
        self._stop_cut_off_timer()


def _messages(count: int) -> str:
    return f"{count} message{'s' * (count > 1)}"
