"""The parts of one running broker, put together. Protocols and calls reach each other through it."""

import asyncio
from typing import Protocol

from msgspec.structs import replace

from seshat.filters.errors import QueryError
from seshat.filters.index import Index
from seshat.filters.syntax import parse
from seshat.filters.tree import Query
from seshat.overlay.link import Uplink
from seshat.overlay.report import Report

from .access.gate import Gate
from .access.grants import Grants
from .access.tls import contexts
from .access.users import Users
from .calls import Calls
from .common.errors import BrokerError, ConfigError
from .common.logger import Throttle
from .common.meter import Meter
from .config import Config
from .durable import Durables
from .log import log_for
from .protocols.common.output_queue import OutputQueues
from .protocols.common.partial_input import PartialInput
from .root import Root, unique_topics
from .routing.fields import Fields
from .routing.publisher import Intake
from .routing.query_set import QuerySet
from .routing.router import Router
from .routing.scheduler import RunningLoop
from .routing.subscriber import Sink, Subscriber
from .saved import SavedQueries
from .sources import Sources
from .storage import DataDir
from .storage.quarantine import Quarantine
from .tree.child import ChildConnection
from .tree.parent import Dialler

SHORT_QUERY = 500  # a longer one is parsed in a thread, so that nobody else waits for it


class Client(Protocol):
    """A client's connection, whatever its protocol."""

    grants: Grants
    transport: asyncio.Transport

    @property
    def subscriber(self) -> Subscriber: ...

    def tick(self) -> None: ...

    def stop_reading(self) -> None: ...

    def goodbye(self, code: str, text: str) -> None: ...


class Node:
    def __init__(self, config: Config) -> None:
        loop, tls = RunningLoop(), contexts(config)
        self.config = config
        self.name = config.name or ""
        self.throttle = Throttle()
        self.data_dir = DataDir(config.data_dir) if config.data_dir else None
        self.users = Users(config, self.throttle)
        self.gate = Gate(config.limits, tls.server, self.throttle)
        accept = _accept(config)
        self.quarantine = Quarantine(config.quarantine, self.throttle) if config.quarantine else None
        index = Index(day_first=config.day_first, threads=config.threads)
        self.router = Router(loop, index, accept, self.quarantine.add if self.quarantine else None)
        self.root: Root | None = None
        self.dialler: Dialler | None = None
        unique = unique_topics(config.topics, config.limits.unique_keys, self.throttle.warning)
        if config.parent:
            if unique:
                self.throttle.warning(
                    "unique has no effect at a child; set it at the root", topics=list(unique)
                )
            self.router.upstream = uplink = Uplink(self.router, self.router.id, mirror=config.mirror)
            self.dialler = Dialler(self, uplink, tls.parent)
        else:
            log = log_for(config, self.data_dir, self.throttle)
            self.router.upstream = self.root = Root(self.router, log, loop, unique)
        self.intake = Intake(self.router)
        self.output_queues = OutputQueues(self.router, config.limits)
        self.partial_input = PartialInput(config.limits.partial_total)
        self.fields = Fields(self.router)
        self.durables = Durables(config, self.router, self.users, self.throttle)
        self.sources = Sources(self)
        self.saved = SavedQueries(config, self.router, self.users, self.throttle)
        self.calls = Calls(self)
        self.clients: set[Client] = set()
        self.children: list[ChildConnection] = []
        self._rate_in, self._rate_out = Meter(), Meter()

    async def open(self) -> None:
        """`close` follows, even if this fails."""
        if self.data_dir:
            self.data_dir.open()
        if self.root:
            await self.root.open()
        if self.data_dir:
            await self.durables.open(self.data_dir)
            await self.saved.open(self.data_dir)

    async def close(self) -> None:
        await self.saved.close()
        await self.durables.close()
        if self.root:
            await self.root.log.close()
        if self.quarantine:
            await self.quarantine.close()
        if self.data_dir:
            await self.data_dir.close()

    def reload(self, config: Config) -> None:
        """Takes the users and the certificates. It changes nothing if it raises ConfigError."""
        try:
            config = replace(self.config, users=config.users, tls=config.tls)
        except ValueError as error:  # such as no users, on the addresses that are in use
            raise ConfigError(str(error)) from None
        tls = contexts(config)
        if bool(tls.server) != bool(self.gate.tls):
            raise ConfigError("tls.cert: turning TLS on or off takes a restart")
        changes = self.users.reload(config)
        self.gate.tls = tls.server
        if self.dialler:
            self.dialler.tls = tls.parent or self.dialler.tls
        self.fields.forget()
        self.router.restrict_again(changes.restricted)
        self.saved.restrict_again(changes.restricted)
        for client in [client for client in self.clients if client.grants in changes.signed_out]:
            client.goodbye("denied", "the users have changed; sign in again")
        for child in list(self.children):
            if child.grants in changes.signed_out or not child.grants.link:
                child.end.leave("the users have changed")

    def subscriber(self, sink: Sink, grants: Grants) -> Subscriber:
        return Subscriber(self.router, sink, grants, self.config.limits)

    async def parse(self, text: str, *, sql: bool) -> Query:
        def read() -> Query:
            return parse(text, sql=sql, day_first=self.config.day_first, max_length=limit)

        limit = self.config.limits.query_length
        if len(text.encode(errors="replace")) > limit:
            raise BrokerError("too-large", f"the query is longer than limits.query_length, {limit} bytes")
        try:
            return read() if len(text) <= SHORT_QUERY else await asyncio.to_thread(read)
        except QueryError as error:
            raise BrokerError("syntax", str(error)) from None

    def tick(self, now: float) -> None:
        self._rate_in.read(now, self.router.counters.messages_in)
        self._rate_out.read(now, self.router.counters.messages_out)
        for child in self.children:
            child.measure(now)
        for client in list(self.clients):
            client.tick()
        self.sources.tick(now)
        self.gate.recount()
        self.durables.tick()
        self.saved.tick()
        self.throttle.tick()

    def report(self) -> Report:
        return Report(
            self.name,
            connections=len(self.clients),
            subscriptions=sum(len(client.subscriber.subscriptions) for client in self.clients),
            position=self.router.position,
            rate_in=round(self._rate_in.rate, 1),
            rate_out=round(self._rate_out.rate, 1),
            sources=self.sources.report(),
            children=[child.report() for child in self.children],
        )


def _accept(config: Config) -> QuerySet | None:
    try:
        queries = [parse(text, day_first=config.day_first) for text in config.accept]
    except QueryError as error:
        raise ConfigError(f"accept: {error}") from None
    return QuerySet(queries, day_first=config.day_first) if queries else None
