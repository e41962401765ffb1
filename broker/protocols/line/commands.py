"""The commands of the line protocol. Each returns its reply, or raises BrokerError."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import asdict
from typing import Any, NamedTuple, TypeVar

import msgspec

from seshat.filters.tree import Query
from seshat.overlay import link

from ...calls import Calls
from ...common.errors import BrokerError
from ...common.version import VERSION
from ...network.output import Budgets
from ...routing.changes import ChangeSink
from ...session import Sessions, SubscribeRequest
from ...session.requests import is_position, parse_name
from ...tree import LINK_COMMAND, Children
from ..connection import SessionConnection
from . import wire
from .deliveries import DeliveryWriter
from .reader import Line
from .requests import parse_subscribe, split_command

PROTOCOL = 1
OVERLAPPING = ("SUBSCRIBE", "ACK", "NACK")  # these need not wait for the replies before them

Handler = Callable[[Any, str], Awaitable[bytes | None]]
H = TypeVar("H", bound=Handler)


class Command(NamedTuple):
    run: Handler
    usage: str
    help: str


COMMANDS: dict[str, Command] = {}


def command(usage: str, help: str = "") -> Callable[[H], H]:
    def register(handler: H) -> H:
        COMMANDS[usage.split()[0]] = Command(handler, usage, help)
        return handler

    return register


def misused(name: str) -> BrokerError:
    return BrokerError("syntax", f"expected {COMMANDS[name].usage}")


class CommandConnection(DeliveryWriter, SessionConnection, ChangeSink):
    """The half of a line connection that carries out commands, with the settings that they change."""

    def __init__(self, sessions: Sessions, budgets: Budgets, calls: Calls, children: Children) -> None:
        super().__init__(sessions, budgets)
        self.topic: str | None = "default"  # None after a TOPIC that failed
        self.queries: dict[str, str] = {}  # each subscription as it was typed
        self._calls = calls
        self._children = children
        self._last_number = 0  # the last name that the broker chose
        self._spelling_checks: set[asyncio.Task[None]] = set()

    async def subscriptions_settled(self) -> None:
        await self.replies.all_sent()
        if self._spelling_checks:
            await asyncio.wait(self._spelling_checks)

    async def handle_command(self, line: Line) -> None:
        subscriptions = len(self.queries)
        try:
            if line.too_long:
                limit = self.limits.query_length
                raise BrokerError("too-large", f"the line is longer than limits.query_length, {limit} bytes")
            name, argument = split_command(line.text, COMMANDS, self._is_sign_in)
            if name not in OVERLAPPING:
                await self.subscriptions_settled()
            elif self.replies.unsent:
                await self.replies.room()
            if argument and COMMANDS[name].usage == name:  # to ignore it now would be a promise for good
                raise misused(name)
            if reply := await COMMANDS[name].run(self, argument):
                self.replies.send(reply)
                return
        except BrokerError as error:
            self.replies.send(wire.error(error.code, error.reason))
        if line.text.startswith(("TOPIC ", "TOPIC\t")) and len(self.queries) <= subscriptions:
            self.topic = None  # a bad name made it look like a query, and that failed

    def _is_sign_in(self, user: str) -> bool:
        return not self.trusted or self.session.knows_user(user)

    @command(
        "SUBSCRIBE [--name N] [--topic GLOB] [--sql] [--from WHERE] [--durable] [--select FIELDS] "
        "[--current] [--gone] [--entering] [--every TIME] "
        "[--group G [--prefetch N] [--ack-wait TIME] [--attempts N]] QUERY",
        "receive what matches; WHERE is a position, earliest, a time or an age; a group's members share it",
    )
    async def _subscribe(self, argument: str) -> None:
        self.session.grants.require_user()
        number = self._last_number + 1
        while str(number) in self.queries:
            number += 1
        request = parse_subscribe(argument)
        numbered, name = not request.name, request.name or str(number)
        reply, request.name = self.replies.reserve(), name

        def subscribed(confirmed: bool) -> None:
            text = f"name={name} takes effect when the broker is connected to the root"
            reply(wire.ok(name) + (b"" if confirmed else wire.warning("no-parent", text)))

        try:
            query = await self.session.subscribe(request, subscribed, self)
        except BrokerError as error:
            reply(wire.error(error.code, error.reason))
            return
        if query is None:
            reply(b"")
            return
        self.queries[name] = argument
        self._last_number = number if numbered else self._last_number
        for option in request.repeated:
            self.warn(name, "repeated", f"{option} takes one value; only the last counts")
        if self.session.may_be_misspelt(query, request.topics):
            self._spelling_checks.add(check := asyncio.create_task(self._check_spelling(request, query)))
            check.add_done_callback(self._spelling_checks.discard)

    async def _check_spelling(self, request: SubscribeRequest, query: Query) -> None:
        for hint in await self.session.spelling_hints(query, request.topics):
            self.warn(request.name, *hint)

    def warn(self, name: str, code: str, text: str) -> None:
        self.replies.send(wire.warning(code, f"name={name} {text}"))

    @command("BEGIN", "the subscriptions that follow wait for START, and one of them may replay for all")
    async def _begin(self, argument: str) -> bytes:
        self.session.begin()
        return wire.ok()

    @command("START", "start the subscriptions since BEGIN together")
    async def _start(self, argument: str) -> bytes:
        self.session.start()
        return wire.ok()

    @command("UNSUBSCRIBE NAME|*", "end one subscription, or all")
    async def _unsubscribe(self, argument: str) -> bytes:
        if not argument:
            raise misused("UNSUBSCRIBE")
        if argument != "*" and argument not in self.queries:
            raise BrokerError("not-found", f"there is no subscription called {argument}")
        names = list(self.queries) if argument == "*" else [argument]
        self.session.unsubscribe(names)
        for name in names:
            del self.queries[name]
        return wire.ok(str(len(names)))

    @command(
        "ACK NAME POSITION...", "these are done in a group, or all up to there in a durable subscription"
    )
    async def _ack(self, argument: str) -> bytes | None:
        name, positions = _name_and_positions(argument, "ACK")
        session = self.session
        group = session.group_called(name)
        if group and (name in session.memberships or not session.has_durable(name)):
            reply = self.replies.reserve()
            try:
                group.acknowledge(session.member_of(name), positions, lambda error: reply(_outcome(error)))
            except BrokerError as error:
                reply(_outcome(error))
            return None
        if len(positions) > 1:
            text = "a durable subscription takes one position, which covers all before it"
            raise BrokerError("syntax", text) if session.has_durable(name) else _no_group(name)
        await self.subscriptions_settled()
        await session.acknowledge(name, positions[0])
        return wire.ok()

    @command("NACK GROUP POSITION...", "these have failed here, and get another attempt")
    async def _nack(self, argument: str) -> bytes:
        name, positions = _name_and_positions(argument, "NACK")
        if not (group := self.session.group_called(name)):
            raise _no_group(name)
        group.reject(self.session.member_of(name), positions)
        return wire.ok()

    @command("LIST", "show this connection's subscriptions")
    async def _list(self, argument: str) -> bytes:
        return wire.listing(f"{name} {text}" for name, text in self.queries.items())

    @command("FIELDS", "show the fields of recent messages")
    async def _fields(self, argument: str) -> bytes:
        return wire.listing(await self.session.field_listing())

    @command("TOPIC NAME", "publish to this topic from now on")
    async def _topic(self, argument: str) -> bytes:
        self.topic = None  # what follows a failure was not meant for the former topic
        self.topic = parse_name(argument, "TOPIC")
        return wire.ok()

    @command("PUB BYTES", "publish exactly so many bytes, from the next line on")
    async def _pub(self, argument: str) -> bytes:
        raise misused("PUB")  # the reader has dealt with every good one

    @command("SYNC", "wait until the root has dealt with all that was published, and show the totals")
    async def _sync(self, argument: str) -> bytes:
        return wire.ok(wire.pairs(asdict(await self.session.publisher.sync())))

    @command("MODE raw|framed", "framed puts a line with position, topic, names and size before each message")
    async def _mode(self, argument: str) -> bytes:
        if argument.lower() not in ("raw", "framed"):
            raise misused("MODE")
        self.framed = argument.lower() == "framed"
        return wire.ok()

    @command("HELLO [PROTOCOL]", "show the broker's name, version and log")
    async def _hello(self, argument: str) -> bytes:
        if argument and not argument.isdecimal():
            raise misused("HELLO")
        return wire.ok(
            wire.pairs({"protocol": PROTOCOL, "version": VERSION, **self.session.describe_broker()})
        )

    @command("AUTH USER TOKEN", "sign in")
    async def _auth(self, argument: str) -> bytes:
        if len(words := argument.split(None, 1)) != 2:
            raise misused("AUTH")
        await self.session.sign_in(*words)
        return wire.ok()

    @command("STATS", "show the broker's counters, as JSON")
    async def _stats(self, argument: str) -> bytes:
        return await self._call("stats")

    @command("CALL NAME [JSON]", "make a management call, such as tree")
    async def _call(self, argument: str) -> bytes:
        if not argument:
            raise misused("CALL")
        name, *arguments = argument.split(None, 1)
        result = await self._calls.make(self.session.grants, name, arguments[0] if arguments else "{}")
        return wire.ok(msgspec.json.encode(result).decode())

    @command("PING", "check that the broker answers")
    async def _ping(self, argument: str) -> bytes:
        return wire.ok()

    @command("HELP [COMMAND]", "show this")
    async def _help(self, argument: str) -> bytes:
        about = {name: f"  {usage}: {text}" for name, (_, usage, text) in COMMANDS.items() if text}
        if line := about.get(argument.upper()):
            return wire.listing([line.strip()])
        return wire.listing(
            [
                "Type a query to receive what matches it, such as: Symbol = TDDD & CurrentPrice > 100",
                "Type or paste JSON or XML to publish it. The commands:",
                *about.values(),
            ]
        )

    @command("QUIT", "close the connection")
    async def _quit(self, argument: str) -> None:
        self.replies.send(wire.ok())
        self.close()

    @command(f"{LINK_COMMAND} VERSION")
    async def _become_link(self, argument: str) -> None:
        self.session.grants.require_link()
        if argument != str(link.VERSION):
            raise BrokerError("refused", f"this broker speaks version {link.VERSION} of the link protocol")
        if self.output.closing or self.queries:
            raise BrokerError("refused", "a connection with subscriptions cannot become a link")
        self.replies.send(wire.ok())
        self.stop_reading()
        self.detach()
        self._children.adopt(self.transport, self.session.login, self.session.id)


def _name_and_positions(argument: str, command: str) -> tuple[str, list[int]]:
    name, *positions = argument.split() or [""]
    if not (positions and all(map(is_position, positions))):
        raise misused(command)
    return name, list(map(int, positions))


def _no_group(name: str) -> BrokerError:
    return BrokerError("not-found", f"there is no group called {name}")


def _outcome(error: BrokerError | None) -> bytes:
    return wire.error(error.code, error.reason) if error else wire.ok()
