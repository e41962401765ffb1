"""One STOMP connection.

SENDs and ACKs take effect on the spot, and any other frame runs as a task. An ERROR ends the connection, as
the specification demands: every frame before the one at fault has taken effect, and none after it.
"""

from __future__ import annotations

import asyncio
from collections.abc import Coroutine
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from ...common.errors import BrokerError
from ...config import Address
from ...routing.delivery import Delivery
from ..common.connection import Connection
from ..common.reply_order import Replies
from . import requests, wire
from .bodies import sound_part
from .commands import COMMANDS
from .heartbeats import Heartbeats
from .reader import Frame, FrameReader, Sends
from .subscriptions import Subscriptions

if TYPE_CHECKING:
    from ...node import Node

OTHER_HEADERS = 8192  # what a frame may have beside a selector, which escapes may double


async def listen(node: Node, address: Address) -> Address:
    return await node.gate.listen(
        "stomp", address, lambda: StompConnection(node), partial(wire.error, "too-many")
    )


class StompConnection(Connection):
    def __init__(self, node: Node) -> None:
        super().__init__(node, node.users.anonymous)
        self.version: str | None = None
        self.client_id = ""
        self.heartbeats = Heartbeats(self._beat, self._on_silence)
        self.subscriptions = Subscriptions(self._acknowledge, self.goodbye)
        self._reader = self._new_reader()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        self.replies = Replies(self.output)

    async def confirm(self, *receipts: str | None) -> None:
        """Gives the receipts once all that came before them is in the root's log, or on disk here."""
        if all(receipt is None for receipt in receipts):
            return
        if refused := (await self.publisher.sync()).refused:
            raise BrokerError(
                "refused",
                f"{refused} of the messages since the last receipt were not admitted, or not permitted",
            )
        await self.subscriptions.stored()
        self.output.answer(b"".join(wire.receipt(receipt, self.version) for receipt in receipts))

    # Input

    def _new_reader(self) -> FrameReader:
        limits = self.node.config.limits
        return FrameReader(
            message_size=limits.message_size, head_size=2 * limits.query_length + OTHER_HEADERS
        )

    @property
    def buffered(self) -> int:
        return self._reader.buffered

    def feed(self, data: memoryview) -> None:
        self._reader.feed(data)
        self.heartbeats.heard()

    def drop_input(self) -> None:
        self._reader = self._new_reader()
        self.heartbeats.stop()

    def step(self) -> bool:
        if self._done_reading:
            return False
        try:
            event = self._reader.next_event(self.version)
        except BrokerError as error:
            self._unreadable(error)
            return True
        if event is None:
            self._out_of_input()
        elif isinstance(event, Frame):
            self._take(event)
        elif self.replies:
            self._run(self._send_in_turn(event))
        elif rest := self._send(event):
            self._run(rest)
        return event is not None

    def _take(self, frame: Frame) -> None:
        if frame.command in ("ACK", "NACK") and not ({"receipt", "transaction"} & frame.headers.keys()):
            with suppress(BrokerError):  # it is tried again below, to be told in its turn
                self.subscriptions.answer(frame)
                return
        self._run(self._obey(frame))

    async def _obey(self, frame: Frame) -> None:
        # Only SUBSCRIBEs overlap, as each takes a round trip to the root.
        await (self.replies.room() if frame.command == "SUBSCRIBE" else self.replies.all_sent())
        try:
            requests.refuse_transactions(frame)
            if frame.command not in COMMANDS:
                raise BrokerError("syntax", f"unknown command; expected one of SEND, {', '.join(COMMANDS)}")
            await COMMANDS[frame.command](self, frame)
        except BrokerError as error:
            await self._fail(error, frame.receipt)

    async def _send_in_turn(self, sends: Sends) -> None:
        await self.replies.all_sent()
        if rest := self._send(sends):
            await rest

    def _send(self, sends: Sends) -> Coroutine[Any, Any, None] | None:
        """Publishes them as far as they are sound. Gives what is left to wait for, if anything."""
        try:
            requests.refuse_transactions(sends.frame)
            self.grants.require_publish(topic := requests.topic_of(sends.frame))
        except BrokerError as error:
            return self._fail(error, sends.frame.receipt)
        limits = self.node.config.limits
        batch, fault = sound_part(
            sends.bodies, sends.frame.charset, self.node.router.table.index.names, limits
        )
        if batch:
            self.publisher.publish(topic, batch)
        if fault:
            self._reject(fault)
        if fault or sends.receipts or not self.node.intake.has_room:
            return self._settle(sends.receipts, len(batch), fault)
        return None

    async def _settle(self, receipts: dict[int, str], published: int, fault: BrokerError | None) -> None:
        earned = [receipt for index, receipt in receipts.items() if index < published]
        try:
            await self.confirm(*earned)
        except BrokerError as error:
            await self._fail(error, earned[0])
            return
        await (self._fail(fault, receipts.get(published)) if fault else self.node.intake.room())

    def _reject(self, fault: BrokerError) -> None:
        self.publisher.reject()
        self.node.throttle.warning("rejected a message", peer=self.peer, reason=fault.reason)

    def _unreadable(self, error: BrokerError) -> None:
        frame = self._reader.frame
        if frame and frame.route:
            self._reject(error)
        self._run(self._fail(error, frame.receipt if frame else None))

    def _out_of_input(self) -> None:
        self._count_partial()
        self.subscriptions.store_soon()
        if self._input_ended and (self._reader.frame or self._reader.buffered):
            self._unreadable(BrokerError("syntax", "the input ends in the middle of a frame"))
        elif self._input_ended:
            self._run(self._obey(Frame("DISCONNECT", {}, None, None)))

    async def _acknowledge(self, name: str, position: int) -> None:
        await self.node.durables.acknowledge(self.grants, name, position)

    def _on_silence(self, seconds: float) -> None:
        if self.reading:
            self.goodbye("timeout", f"no heart-beat came for {seconds:g} s")
        else:  # they are waiting for us
            self.heartbeats.heard()

    # Output

    def deliver(self, delivery: Delivery) -> None:
        for frames in wire.messages(delivery, self.subscriptions.delivering(delivery)):
            self.output.write(frames)
        self._note_written()
        if self.subscriptions.waiting_size > (limit := self.node.config.limits.pending):
            self.too_slow(f"the list of messages that await an ACK has passed limits.pending, {limit} bytes")

    def gap(self, name: str, first: int, last: int) -> None:
        subscription = self.subscriptions.by_name[name]
        self.subscriptions.gap(subscription, last)
        topics = self.subscriber.subscriptions[name].asked.topics
        self.output.write(wire.gap(subscription.label, topics, first, last))

    def tick(self) -> None:
        super().tick()
        self._note_written()
        self.subscriptions.store_soon()

    def _note_written(self) -> None:
        if not (self.output.pending or self.output.closing or self.transport.is_closing()):
            self.subscriptions.all_written()

    def _beat(self) -> None:
        if not self.output.pending:
            self.output.write(b"\n")

    # Ending

    def last_words(self, code: str, text: str) -> bytes:
        return wire.error(code, text, self.version)

    async def _fail(self, error: BrokerError, receipt: str | None) -> None:
        await self.replies.all_sent()
        self.output.write(wire.error(error.code, error.reason, self.version, receipt))
        self.close()

    def close(self) -> None:
        super().close()
        self.subscriptions.store_soon(at_once=True)
