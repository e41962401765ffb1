"""One STOMP connection, which translates frames to calls on its session.

SENDs and ACKs take effect at once, and any other frame runs as a task. An ERROR ends the connection, as the
specification demands: every frame before the one at fault has taken effect, and none after it.
"""

import asyncio
from array import array
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any

from ...common.errors import BrokerError
from ...common.version import VERSION
from ...network.output import Budgets, Output
from ...routing.changes import Changes
from ...routing.delivery import Delivery
from ...routing.subscriber import Since
from ...session import Sessions, SubscribeRequest
from ...session.requests import parse_change_options
from ..connection import SessionConnection
from . import requests, wire
from .heartbeats import Heartbeats
from .queues import QueueConsumer
from .reader import Sends, StompFrame, StompReader
from .subscriptions import StompSubscription, StompSubscriptions

OTHER_HEADERS = 8192  # bytes of headers besides a selector, which with its escapes may be twice the limit


class StompConnection(SessionConnection):
    """A client that speaks STOMP."""

    protocol = "stomp"

    def __init__(self, sessions: Sessions, budgets: Budgets) -> None:
        super().__init__(sessions, budgets)
        self._version: str | None = None
        self._client_id = ""
        self._heartbeats = Heartbeats(self._send_heartbeat, self._on_silence)
        self._reader = self._new_reader()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        self._subscriptions = StompSubscriptions(self.session.acknowledge, self.goodbye)

    # Input

    def _new_reader(self) -> StompReader:
        head_size = 2 * self.limits.query_length + OTHER_HEADERS
        return StompReader(message_size=self.limits.message_size, head_size=head_size)

    @property
    def buffered(self) -> int:
        return self._reader.buffered

    def feed(self, data: memoryview) -> None:
        self._reader.feed(data)
        self._heartbeats.heard()

    def drop_input(self) -> None:
        self._reader = self._new_reader()
        self._heartbeats.stop()

    def step(self) -> bool:
        if self.done_reading:
            return False
        try:
            event = self._reader.next_event(self._version)
        except BrokerError as error:
            self._unreadable(error)
            return True
        if event is None:
            self._out_of_input()
        elif isinstance(event, StompFrame):
            self._take(event)
        elif self.replies:
            self.run(self._send_after_subscriptions(event))
        elif rest := self._send(event):
            self.run(rest)
        return event is not None

    def _take(self, frame: StompFrame) -> None:
        if frame.command in ("ACK", "NACK") and not ({"receipt", "transaction"} & frame.headers.keys()):
            with suppress(BrokerError):  # it is tried again below, so that its error comes in order
                self._subscriptions.answer(frame)
                return
        self.run(self._handle_frame(frame))

    def _unreadable(self, error: BrokerError) -> None:
        frame = self._reader.frame
        if frame and frame.route:
            self.session.publisher.reject(error.reason)
        self.run(self._fail(error, frame.receipt if frame else None))

    def _out_of_input(self) -> None:
        self.count_buffered()
        self._subscriptions.store_soon()
        if self.input_ended and (self._reader.frame or self._reader.buffered):
            self._unreadable(BrokerError("syntax", "the input ends in the middle of a frame"))
        elif self.input_ended:
            self.session.stop_answering()
            self.run(self._handle_frame(StompFrame("DISCONNECT", {}, None, None)))

    def _on_silence(self, seconds: float) -> None:
        if self.reading:
            self.goodbye("timeout", f"no heart-beat came for {seconds:g} s")
        else:  # its heart-beats may be waiting to be read
            self._heartbeats.heard()

    # SEND

    async def _send_after_subscriptions(self, sends: Sends) -> None:
        await self.replies.all_sent()
        if rest := self._send(sends):
            await rest

    def _send(self, sends: Sends) -> Coroutine[Any, Any, None] | None:
        """Publishes the bodies up to the first bad one. Returns what is left to wait for, if anything."""
        try:
            requests.refuse_transactions(sends.frame)
            self.session.grants.require_publish(topic := requests.topic_of(sends.frame))
        except BrokerError as error:
            return self._fail(error, sends.frame.receipt)
        batch, fault = sends.checked(self.intake.names, self.limits)
        self.session.publisher.publish(topic, batch)
        if fault:
            self.session.publisher.reject(fault.reason)
        if fault or sends.receipts or not self.intake.has_room:
            return self._settle(sends.receipts, len(batch), fault)
        return None

    async def _settle(self, receipts: dict[int, str], published: int, fault: BrokerError | None) -> None:
        """Sends the receipts for the published bodies. Then it reports the fault, or waits for room."""
        earned = [receipt for index, receipt in receipts.items() if index < published]
        try:
            await self._confirm(*earned)
        except BrokerError as error:
            await self._fail(error, earned[0])
            return
        await (self._fail(fault, receipts.get(published)) if fault else self.intake.room())

    # The other frames

    async def _handle_frame(self, frame: StompFrame) -> None:
        # Only SUBSCRIBEs overlap, as each takes a round trip to the root.
        await (self.replies.room() if frame.command == "SUBSCRIBE" else self.replies.all_sent())
        try:
            requests.refuse_transactions(frame)
            if frame.command not in COMMANDS:
                raise BrokerError("syntax", f"unknown command; expected one of SEND, {', '.join(COMMANDS)}")
            await COMMANDS[frame.command](self, frame)
        except BrokerError as error:
            await self._fail(error, frame.receipt)

    async def _connect(self, frame: StompFrame) -> None:
        if self._version:
            raise BrokerError("syntax", "this connection has had its CONNECT")
        version, intervals = requests.version_of(frame), requests.heart_beat_of(frame)
        if "login" not in frame.headers and not self.trusted:
            raise BrokerError(
                "denied", "this broker has users; give a user as login and its token as passcode"
            )
        await self.session.sign_in(frame.headers.get("login", ""), frame.headers.get("passcode", ""))
        self._version, self._client_id = version, frame.headers.get("client-id", "")
        headers = {
            "version": version,
            "server": f"seshat-broker/{VERSION}",
            "heart-beat": None if self.output.closing else self._heartbeats.start(*intervals),
        }
        self.output.write(wire.frame("CONNECTED", headers, version))

    async def _subscribe(self, frame: StompFrame) -> None:
        given_id, mode = requests.id_of(frame), requests.ack_mode_of(frame)
        topics, selector = requests.topic_of(frame), requests.selector_of(frame)
        since, queue, changes = (
            requests.since_of(frame),
            requests.queue_of(frame),
            parse_change_options(frame.headers),
        )
        implied = bool(mode != "auto" and self._client_id and self.session.can_be_durable)
        implied &= not (changes.current or changes.every)
        durable = None if queue else requests.durable_name_of(frame, self._client_id, implied=implied)
        name = durable or f"id\t{given_id}"  # no durable name has a tab
        request = SubscribeRequest(name, selector or "*", topics, bool(selector), since, bool(durable))
        request.changes, request.select = changes, frame.headers.get("select")
        if queue:
            request.group, request.terms, request.since = queue, requests.terms_of(frame), since or Since()
        escaped_id, write_headers = wire.escaped(given_id, self._version), wire.header_writer(self._version)
        label = wire.Label(escaped_id, mode != "auto", write_headers, b"queue" if queue else b"topic")
        self._subscriptions.add(subscription := StompSubscription(given_id, name, mode, label, bool(durable)))
        reply, query = self.replies.reserve(), None

        def subscribed(confirmed: bool) -> None:
            if queue:
                subscription.queue = QueueConsumer(self.session.memberships[name], mode)
            denied = "denied" if self.session.link_denials(topics) else None
            reply(wire.receipt(frame.receipt, self._version, denied if confirmed else "no-parent"))

        try:
            query = await self.session.subscribe(request, subscribed, self)
        finally:
            if query is None:
                reply(b"")

    async def _unsubscribe(self, frame: StompFrame) -> None:
        """Ends a subscription. As in ActiveMQ, naming a durable one here also deletes it."""
        subscription = self._subscriptions.by_id.get(requests.id_of(frame))
        durable = requests.durable_name_of(frame, self._client_id)
        if not (subscription or durable):
            raise BrokerError("not-found", f"there is no subscription with the id {frame.headers['id']}")
        if subscription and not self.session.closed:
            self.session.unsubscribe([subscription.name])
            self._subscriptions.remove(subscription)
        await self._subscriptions.stored()
        if durable:
            await self.session.remove_durable(durable)
        await self._confirm(frame.receipt)

    async def _answer(self, frame: StompFrame) -> None:
        self._subscriptions.answer(frame)
        await self._confirm(frame.receipt)

    async def _disconnect(self, frame: StompFrame) -> None:
        self.session.leave_groups()
        self.session.close()  # nothing may follow the receipt
        await self._confirm(frame.receipt)
        self.close()

    async def _confirm(self, *receipts: str | None) -> None:
        """Sends the receipts once all that came before them is in the root's log, or on disk here."""
        if all(receipt is None for receipt in receipts):
            return
        if refused := (await self.session.publisher.sync()).refused:
            reason = f"{refused} of the messages since the last receipt were not admitted, or not permitted"
            why = self.session.publisher.refusal_reason
            raise BrokerError("refused", f"{reason}: {why}" if why else reason)
        await self._subscriptions.stored()
        if self._subscriptions.any_queue:
            await self.session.groups_stored()
        self.output.reply(b"".join(wire.receipt(receipt, self._version) for receipt in receipts))

    # Output

    def deliver(self, delivery: Delivery) -> None:
        self._note_written()  # in a long backlog, the queue is empty only just before a delivery
        frames = wire.messages(delivery, self._subscriptions.delivering(delivery))
        self._write_messages(frames, can_wait=delivery.can_wait)

    def deliver_changes(self, changes: Changes) -> None:
        self._note_written()
        rows = array("I", sorted(changes.messages + changes.gone)) if changes.gone else changes.messages
        [label] = self._subscriptions.delivering(Delivery(changes.batch, [(0, changes.name, rows)]))
        self._write_messages(wire.changes(changes, label, self._version), can_wait=changes.batch.can_wait)

    def live(self, name: str, position: int) -> None:
        self._notify(name, "live", position)

    def reset(self, name: str) -> None:
        self._notify(name, "reset", self.session.position)

    def _notify(self, name: str, event: str, position: int) -> None:
        label, topics = (
            self._subscriptions.by_name[name].label,
            self.session.subscriptions[name].requested.topics,
        )
        self.output.write(wire.event(label, topics, event, position))

    def _write_messages(self, frames: Output, *, can_wait: bool) -> None:
        self.output.write(frames, can_wait=can_wait)
        self._note_written()
        if self._subscriptions.unacknowledged_size > (limit := self.limits.pending):
            self.output.cut_off(
                f"the list of messages that await an ACK has passed limits.pending, {limit} bytes"
            )

    def gap(self, name: str, first: int, last: int) -> None:
        subscription = self._subscriptions.by_name[name]
        self._subscriptions.gap(subscription, last)
        queue = subscription.queue
        topics = queue.name if queue else self.session.subscriptions[name].requested.topics
        self.output.write(wire.gap(subscription.label, topics, first, last))

    def tick(self) -> None:
        super().tick()
        self._note_written()
        self._subscriptions.store_soon()

    def resume_writing(self) -> None:
        super().resume_writing()
        self._note_written()  # a queue sends no more until that counts as acknowledged

    def _note_written(self) -> None:
        """Acknowledges the messages of subscriptions in auto mode, once they have left the output queue."""
        if self._subscriptions.await_writing:
            self.output.flush()
        if not (self.output.backed_up or self.output.closing or self.transport.is_closing()):
            self._subscriptions.all_written()

    def _send_heartbeat(self) -> None:
        if not self.output.backed_up:
            self.output.write(b"\n")

    # Closing

    def goodbye_frame(self, code: str, text: str) -> bytes:
        return wire.error(code, text, self._version)

    async def _fail(self, error: BrokerError, receipt: str | None) -> None:
        await self.replies.all_sent()
        self.output.write(wire.error(error.code, error.reason, self._version, receipt))
        self.close()

    def close(self) -> None:
        super().close()
        self._subscriptions.store_soon(at_once=True)


COMMANDS = {
    "CONNECT": StompConnection._connect,
    "STOMP": StompConnection._connect,
    "SUBSCRIBE": StompConnection._subscribe,
    "UNSUBSCRIBE": StompConnection._unsubscribe,
    "ACK": StompConnection._answer,
    "NACK": StompConnection._answer,
    "DISCONNECT": StompConnection._disconnect,
}
