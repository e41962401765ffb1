"""One connection on the line protocol.

A batch is published on the spot, and a command runs as a task. Only SUBSCRIBEs overlap, as each takes a round
trip to the root.
"""

from __future__ import annotations

import asyncio
from functools import partial
from typing import TYPE_CHECKING

from seshat.filters.batch import Batch
from seshat.filters.framing import Rejected

from ...common.errors import BrokerError
from ...config import Address
from ...routing.delivery import Delivery
from ..common.connection import Connection
from ..common.reply_order import Replies
from . import wire
from .commands import COMMANDS, obey
from .publisher_warnings import PublisherWarnings
from .reader import Hangup, Line, LineReader
from .requests import split_command

if TYPE_CHECKING:
    from ...node import Node

CUT_OFF_AFTER = 2.0  # of reading, for messages that follow one cut off between tags
OPTIONS_LENGTH = 1024  # what a line may have beside its query


async def listen(node: Node, address: Address) -> Address:
    return await node.gate.listen(
        "listen", address, lambda: LineConnection(node), partial(wire.goodbye, "too-many")
    )


class LineConnection(Connection):
    def __init__(self, node: Node) -> None:
        super().__init__(node, node.users.anonymous)
        self.topic = "default"
        self.framed = False
        self.queries: dict[str, str] = {}  # each subscription as it was typed
        self.last_name = 0
        self.field_checks: set[asyncio.Task[None]] = set()
        limits = node.config.limits
        self._reader = LineReader(
            node.router.table.index.names,
            message_size=limits.message_size,
            depth=limits.depth,
            line_length=limits.query_length + OPTIONS_LENGTH,
        )
        self._cut_off_timer: asyncio.TimerHandle | None = None
        self.published = False
        self._told_position = 0

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        self.replies = Replies(self.output)
        self._warnings = PublisherWarnings(self.output, self._may_be_a_person)

    # Input

    @property
    def buffered(self) -> int:
        return self._reader.buffered

    def feed(self, data: memoryview) -> None:
        self._reader.feed(data)

    def finish_input(self) -> None:
        self._reader.finish()

    def drop_input(self) -> None:
        self._reader.close()

    def step(self) -> bool:
        if self._done_reading:
            return False
        event = self._reader.next_event()
        if event is None:
            self._out_of_input()
        elif isinstance(event, Line):
            self._run(self._obey(event))
        elif self.replies or self.field_checks:
            self._run(self._take_in_turn(event))
        else:
            self._take(event)
            if not self.node.intake.has_room:
                self._run(self.node.intake.room())
        return event is not None

    def _take(self, event: Batch | Rejected | Hangup) -> None:
        if isinstance(event, Batch):
            self.published = True
            self.publisher.publish(self.topic, event)
            self._stop_cut_off_timer()
        elif isinstance(event, Rejected):
            self.publisher.reject(event.times)
            self._warnings.add(event.code, f"line {event.line}: {event.reason}", event.times)
            self.node.throttle.warning("rejected a message", peer=self.peer, reason=event.reason)
        else:
            self.close()

    async def _take_in_turn(self, event: Batch | Rejected | Hangup) -> None:
        await self._subscriptions_settled()
        self._take(event)
        await self.node.intake.room()

    async def _obey(self, line: Line) -> None:
        self._warnings.release()
        try:
            if line.too_long:
                limit = self.node.config.limits.query_length
                raise BrokerError("too-large", f"the line is longer than limits.query_length, {limit} bytes")
            name, argument = split_command(line.text, COMMANDS)
            if name == "SUBSCRIBE":
                await self.replies.room()
            else:
                await self._subscriptions_settled()
            if reply := await obey(self, name, argument):
                self.replies.send(reply)
        except BrokerError as error:
            self.replies.send(wire.error(error.code, error.reason))

    async def _subscriptions_settled(self) -> None:
        await self.replies.all_sent()
        if self.field_checks:
            await asyncio.wait(self.field_checks)

    def _out_of_input(self) -> None:
        self._count_partial()
        self._warnings.restart_idle_time()
        if self._input_ended:
            self.stop_reading()
            self._run(self._wind_up())
        elif not self._reader.waiting:
            self._stop_cut_off_timer()
        elif not self._cut_off_timer:
            self._cut_off_timer = asyncio.get_running_loop().call_later(CUT_OFF_AFTER, self._on_cut_off)

    def _on_cut_off(self) -> None:
        self._cut_off_timer = None
        if not self._waiting:  # or the rest of the message may be waiting for us
            self._reader.expire()
            self.work()

    def _stop_cut_off_timer(self) -> None:
        if self._cut_off_timer:
            self._cut_off_timer.cancel()
            self._cut_off_timer = None

    async def _wind_up(self) -> None:
        await self._subscriptions_settled()
        self._warnings.release()
        if not self.subscriber.subscriptions:
            try:
                if self.published:
                    await self.publisher.sync()  # a refusal further up is still to be told
            except BrokerError as error:
                self.output.write(wire.warning(error.code, error.reason))
            self.close()

    def _may_be_a_person(self) -> bool:
        """Nothing of its own was accepted, and nothing that it has sent may still be."""
        return not (self.publisher.totals.accepted or self.publisher.outstanding or self._waiting)

    def on_refusal(self, count: int) -> None:
        messages = f"{count} message{'s' * (count > 1)}"
        try:
            self.grants.require_publish(self.topic)
        except BrokerError as error:
            self._warnings.add(error.code, f"{messages} not published: {error}")
        else:
            self._warnings.add("refused", f"{messages} not admitted")

    # Output

    def deliver(self, delivery: Delivery) -> None:
        if self.framed:
            self.output.write(delivery.render(wire.framed))
            self._told_position = delivery.messages.positions[-1]
        else:
            self.output.write(delivery.selection.lines)

    def gap(self, name: str, first: int, last: int) -> None:
        self.output.write(wire.warning("gap", f"name={name} from={first} to={last}"))

    def tick(self) -> None:
        super().tick()
        if not self.framed or not self.subscriber.subscriptions or self.output.full:
            return
        if (position := self.subscriber.position) > self._told_position:
            self._told_position = position
            self.output.write(wire.position(position))

    def last_words(self, code: str, text: str) -> bytes:
        return wire.goodbye(code, text)

    def detach(self) -> None:
        super().detach()
        self._stop_cut_off_timer()
