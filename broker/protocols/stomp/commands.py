"""What each frame but SEND does. A handler raises BrokerError, or sees to the frame's receipt."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from seshat.filters.tree import ALWAYS
from seshat.overlay.interest import Interest

from ...common.errors import BrokerError
from ...common.version import VERSION
from ...durable import Request
from . import requests, wire
from .reader import Frame
from .subscriptions import Subscription

if TYPE_CHECKING:
    from .connection import StompConnection


async def connect(connection: StompConnection, frame: Frame) -> None:
    if connection.version:
        raise BrokerError("syntax", "this connection has had its CONNECT")
    version, beats, users = requests.version_of(frame), requests.heart_beat_of(frame), connection.node.users
    if "login" not in frame.headers and not users.anonymous.signed_in:
        raise BrokerError("denied", "this broker has users; give a user as login and its token as passcode")
    login, passcode = frame.headers.get("login", ""), frame.headers.get("passcode", "")
    connection.sign_in(await users.sign_in(login, passcode, connection.peer))
    connection.version, connection.client_id = version, frame.headers.get("client-id", "")
    headers = {
        "version": version,
        "server": f"seshat-broker/{VERSION}",
        "heart-beat": None if connection.output.closing else connection.heartbeats.start(*beats),
    }
    connection.output.write(wire.frame("CONNECTED", headers, version))


async def subscribe(connection: StompConnection, frame: Frame) -> None:
    node, given_id, mode = connection.node, requests.id_of(frame), requests.ack_mode_of(frame)
    topics, selector, since = requests.topic_of(frame), requests.selector_of(frame), requests.since_of(frame)
    connection.grants.require_subscribe(topics)
    interest = Interest(topics, await node.parse(selector, sql=True) if selector else ALWAYS)
    implied = bool(mode != "auto" and connection.client_id and node.data_dir)
    durable = requests.durable_name_of(frame, connection.client_id, implied=implied)
    if connection.output.closing:
        return
    name = durable or f"id\t{given_id}"  # no durable name has a tab
    label = wire.Label(wire.escaped(given_id, connection.version), mode != "auto")
    connection.subscriptions.add(Subscription(given_id, name, mode, label, bool(durable)))
    reply = connection.replies.reserve()

    def begun(at_root: bool) -> None:
        reply(wire.receipt(frame.receipt, connection.version, None if at_root else "no-parent"))

    try:
        if durable:
            request = Request(name, selector or "*", bool(selector), interest, since)
            await node.durables.subscribe(connection.subscriber, request, begun, connection.goodbye)
        else:
            connection.subscriber.subscribe(name, interest, since, begun)
    except BrokerError:
        reply(b"")
        raise


async def unsubscribe(connection: StompConnection, frame: Frame) -> None:
    """As in ActiveMQ, naming a durable subscription here deletes it."""
    subscription = connection.subscriptions.by_id.get(requests.id_of(frame))
    durable = requests.durable_name_of(frame, connection.client_id)
    if not (subscription or durable):
        raise BrokerError("not-found", f"there is no subscription with the id {frame.headers['id']}")
    if subscription and not connection.subscriber.closed:
        connection.subscriber.unsubscribe([subscription.name])
        connection.subscriptions.remove(subscription)
    await connection.subscriptions.stored()
    if durable:
        await connection.node.durables.remove(connection.grants, connection.grants.user, durable)
    await connection.confirm(frame.receipt)


async def answer(connection: StompConnection, frame: Frame) -> None:
    connection.subscriptions.answer(frame)
    await connection.confirm(frame.receipt)


async def disconnect(connection: StompConnection, frame: Frame) -> None:
    connection.subscriber.close()  # nothing may follow the receipt
    await connection.confirm(frame.receipt)
    connection.close()


COMMANDS: dict[str, Callable[[StompConnection, Frame], Awaitable[None]]] = {
    "CONNECT": connect,
    "STOMP": connect,
    "SUBSCRIBE": subscribe,
    "UNSUBSCRIBE": unsubscribe,
    "ACK": answer,
    "NACK": answer,
    "DISCONNECT": disconnect,
}
