"""The commands of the line protocol. Each gives its reply, or raises BrokerError."""

from __future__ import annotations

import asyncio
import itertools
from collections.abc import Awaitable, Callable
from dataclasses import asdict
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from seshat.filters.tree import Query
from seshat.overlay import link
from seshat.overlay.interest import Interest

from ...common.errors import BrokerError
from ...common.version import VERSION
from ...durable import Request
from ...tree.child import ChildConnection
from ...tree.handshake import LINK_COMMAND
from ..common.parameters import is_position, parse_name
from . import wire
from .requests import parse_subscribe

if TYPE_CHECKING:
    from .connection import LineConnection

PROTOCOL = 1

Handler = Callable[["LineConnection", str], Awaitable[bytes | None]]


class Command(NamedTuple):
    run: Handler
    usage: str
    help: str


COMMANDS: dict[str, Command] = {}


def command(usage: str, help: str = "") -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        COMMANDS[usage.split()[0]] = Command(handler, usage, help)
        return handler

    return register


async def obey(connection: LineConnection, name: str, argument: str) -> bytes | None:
    if argument and COMMANDS[name].usage == name:  # to ignore it would promise to, for good
        raise misused(name)
    return await COMMANDS[name].run(connection, argument)


def misused(name: str) -> BrokerError:
    return BrokerError("syntax", f"expected {COMMANDS[name].usage}")


@command(
    "SUBSCRIBE [--name N] [--topic GLOB] [--sql] [--from WHERE] [--durable] QUERY",
    "receive what matches; WHERE is a position, earliest, a time or an age",
)
async def subscribe(connection: LineConnection, argument: str) -> None:
    connection.grants.require_user()  # a stranger's query is not worth parsing
    request = parse_subscribe(argument)
    if connection.output.closing:  # nor is one whose sender has gone
        return
    query = await connection.node.parse(request.query, sql=request.sql)
    if connection.output.closing:
        return
    number = next(n for n in itertools.count(connection.last_name + 1) if str(n) not in connection.queries)
    name = request.name or str(number)
    reply = connection.replies.reserve()

    def acknowledge(at_root: bool) -> None:
        orphaned = wire.warning("no-parent", f"name={name} takes effect when the root is in reach")
        reply(wire.ok(name) + (b"" if at_root else orphaned))

    interest = Interest(request.topics, query)
    try:
        if request.durable:
            durable = Request(name, request.query, request.sql, interest, request.since)
            await connection.node.durables.subscribe(
                connection.subscriber, durable, acknowledge, partial(_lost, connection, name)
            )
        else:
            connection.subscriber.subscribe(name, interest, request.since, acknowledge)
    except BrokerError as error:
        reply(wire.error(error.code, error.reason))
        return
    connection.queries[name] = argument
    connection.last_name = connection.last_name if request.name else number
    check = asyncio.create_task(_warn_of_misspellings(connection, name, query))
    connection.field_checks.add(check)
    check.add_done_callback(connection.field_checks.discard)


def _lost(connection: LineConnection, name: str, code: str, text: str) -> None:
    """A connection that was there for this name alone has nothing left to wait for."""
    del connection.queries[name]
    if connection.queries or connection.published:
        connection.output.write(wire.warning(code, f"name={name} {text}"))
    else:
        connection.goodbye(code, f"name={name} {text}")


async def _warn_of_misspellings(connection: LineConnection, name: str, query: Query) -> None:
    for written, near in await connection.node.fields.misspelt(query, connection.grants):
        text = f"name={name} no recent message has {written}; did you mean {near}?"
        connection.replies.send(wire.warning("unknown-field", text))


@command("UNSUBSCRIBE NAME|*", "end one subscription, or all")
async def unsubscribe(connection: LineConnection, argument: str) -> bytes:
    if not argument:
        raise misused("UNSUBSCRIBE")
    if argument != "*" and argument not in connection.queries:
        raise BrokerError("not-found", f"there is no subscription called {argument}")
    names = list(connection.queries) if argument == "*" else [argument]
    connection.subscriber.unsubscribe(names)
    for name in names:
        del connection.queries[name]
    return wire.ok(str(len(names)))


@command("ACK NAME POSITION", "a durable subscription is done up to that position")
async def ack(connection: LineConnection, argument: str) -> bytes:
    words = argument.split()
    if len(words) != 2 or not is_position(words[1]):
        raise misused("ACK")
    await connection.node.durables.acknowledge(connection.grants, words[0], int(words[1]))
    return wire.ok()


@command("LIST", "show this connection's subscriptions")
async def list_subscriptions(connection: LineConnection, argument: str) -> bytes:
    return b"".join(wire.item(f"{name} {text}") for name, text in connection.queries.items()) + wire.ok()


@command("FIELDS", "show the fields of recent messages")
async def fields(connection: LineConnection, argument: str) -> bytes:
    survey = await connection.node.fields.survey(connection.grants)
    return b"".join(map(wire.item, survey.lines())) + wire.ok()


@command("TOPIC NAME", "publish to this topic from now on")
async def topic(connection: LineConnection, argument: str) -> bytes:
    connection.topic = parse_name(argument, "TOPIC")
    return wire.ok()


@command("PUB BYTES", "publish exactly so many bytes, from the next line on")
async def pub(connection: LineConnection, argument: str) -> bytes:
    raise misused("PUB")  # the reader has dealt with every good one


@command("SYNC", "wait until the root has dealt with all that was published, and show the totals")
async def sync(connection: LineConnection, argument: str) -> bytes:
    totals = await connection.publisher.sync()
    return wire.ok(" ".join(f"{key}={value}" for key, value in asdict(totals).items()))


@command("MODE raw|framed", "framed puts a line with position, topic, names and size before each message")
async def mode(connection: LineConnection, argument: str) -> bytes:
    if argument.lower() not in ("raw", "framed"):
        raise misused("MODE")
    connection.framed = argument.lower() == "framed"
    return wire.ok()


@command("HELLO [PROTOCOL]", "show the broker's name, version and log")
async def hello(connection: LineConnection, argument: str) -> bytes:
    if argument and not argument.isdecimal():
        raise misused("HELLO")
    node, log = connection.node, connection.node.router.reach.log
    text = f"protocol={PROTOCOL} version={VERSION} name={node.name} log={log.id if log else '-'}"
    if connection.grants.signed_in:  # positions tell how much traffic there is
        text += f" position={node.router.position} message_size={node.config.limits.message_size}"
    return wire.ok(text)


@command("AUTH USER TOKEN", "sign in")
async def auth(connection: LineConnection, argument: str) -> bytes:
    user, *token = argument.split(None, 1) or [""]
    if not token:
        raise misused("AUTH")
    grants = await connection.node.users.sign_in(user, token[0], connection.peer)
    if grants is not connection.grants:
        if connection.queries:
            raise BrokerError("denied", "a connection with subscriptions cannot change its user")
        connection.sign_in(grants)
    return wire.ok()


@command("STATS", "show the broker's counters, as JSON")
async def stats(connection: LineConnection, argument: str) -> bytes | None:
    return await manage(connection, "stats")


@command("CALL NAME [JSON]", "make a management call, such as tree")
async def manage(connection: LineConnection, argument: str) -> bytes:
    if not argument:
        raise misused("CALL")
    name, *arguments = argument.split(None, 1)
    result = await connection.node.calls.make(connection.grants, name, arguments[0] if arguments else "{}")
    return wire.ok(msgspec.json.encode(result).decode())


@command("PING", "check that the broker answers")
async def ping(connection: LineConnection, argument: str) -> bytes:
    return wire.ok()


@command("HELP [COMMAND]", "show this")
async def show_help(connection: LineConnection, argument: str) -> bytes:
    about = {name: f"  {usage}: {text}" for name, (_, usage, text) in COMMANDS.items() if text}
    if line := about.get(argument.upper()):
        return wire.item(line.strip()) + wire.ok()
    lines = [
        "Type a query to receive what matches it, such as: Symbol = TDDD & CurrentPrice > 100",
        "Type or paste XML to publish it. The commands:",
        *about.values(),
    ]
    return b"".join(map(wire.item, lines)) + wire.ok()


@command("QUIT", "close the connection")
async def quit_connection(connection: LineConnection, argument: str) -> None:
    connection.replies.send(wire.ok())
    connection.close()


@command(f"{LINK_COMMAND} VERSION")
async def become_link(connection: LineConnection, argument: str) -> None:
    connection.grants.require_link()
    if argument != str(link.VERSION):
        raise BrokerError("refused", f"this broker speaks version {link.VERSION} of the link protocol")
    if connection.output.closing or connection.queries:
        raise BrokerError("refused", "a connection with subscriptions cannot become a link")
    connection.replies.send(wire.ok())
    connection.stop_reading()
    connection.detach()
    ChildConnection(connection.node, connection.grants).take_over(connection.transport)
