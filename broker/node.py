"""Puts the parts of one broker together, and starts and stops them. Each part is given only what it needs."""

import asyncio
import socket
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from seshat.filters.errors import QueryError
from seshat.filters.index import Index
from seshat.filters.syntax import parse
from seshat.filters.tree import Query
from seshat.overlay.link import LinkSettings, Uplink

from .access.tls import contexts
from .access.users import UserChanges, Users
from .calls import (
    Calls,
    ClientCalls,
    DurableCalls,
    GroupCalls,
    InspectionCalls,
    Monitor,
    SavedQueryCalls,
    TopicCalls,
)
from .common.errors import ConfigError
from .common.logger import Throttle, logger
from .common.polling import CAN_POLL, BusyPoller
from .common.scheduler import RunningLoop, in_background
from .config import Address, Config
from .durable import Durables
from .groups import Groups
from .log import log_for
from .network.gate import Factory, Gate, Refusal
from .network.input import InputBudget
from .network.output import Budgets, OutputBudget
from .protocols.feed import Feeds
from .protocols.line import wire as line_wire
from .protocols.line.connection import LineConnection
from .protocols.stomp import wire as stomp_wire
from .protocols.stomp.connection import StompConnection
from .publishing import Intake
from .root import Root, UniqueTopics
from .routing.router import Router
from .saved import SavedQueries
from .session import QueryParser, Sessions
from .session.fields import Fields
from .sources.supervisor import Sources
from .state import CurrentState
from .storage import DataDir
from .storage.quarantine import Quarantine
from .tree import Children, Dialler

TICK = 1.0
POLL_INTERVAL = 0.01
SETTLE_TIMEOUT = 1.0  # how long a shutdown waits for published messages to be stored and routed
FLUSH_TIMEOUT = 3.0  # how long it then has to route the rest, and for readers to take what is queued


class Node:
    """One running broker. Its constructor only checks the settings; `open` and `start` act on them.

    All three raise ConfigError.
    """

    def __init__(self, config: Config) -> None:
        loop, tls, limits = RunningLoop(), contexts(config), config.limits
        self.config = config
        self.addresses: dict[str, Address] = {}  # by the configuration's key, with the ports really taken
        self._tasks: list[asyncio.Task[None]] = []
        self._throttle = throttle = Throttle()
        self._data_dir = DataDir(config.data_dir) if config.data_dir else None
        self._users = users = Users(config, throttle)
        self.gate = Gate(limits, tls.server, throttle)

        accept, index = _accept_queries(config), Index(config.day_first, config.threads)
        self._quarantine = Quarantine(config.quarantine, throttle) if config.quarantine else None
        self.router = router = Router(loop, index, accept, self._quarantine.add if self._quarantine else None)
        if config.busy_poll and CAN_POLL:
            router.after_page = BusyPoller(loop).note_message
        self._root: Root | None = None
        self._dialler: Dialler | None = None
        self._unique = UniqueTopics(config.topics, index, limits.unique_keys, throttle.warning)
        self._state = CurrentState(config, index, throttle.warning)
        if config.parent:
            router.upstream = uplink = Uplink(
                router, router.id, router.admission.admit_page, mirror=config.mirror, defer=loop.call_soon
            )
            self._dialler = Dialler(config, uplink, tls.parent)
        else:
            router.upstream = self._root = Root(
                router, log_for(config, self._data_dir, throttle), loop, self._unique.recent, self._state
            )

        parser, intake = QueryParser(config.day_first, limits.query_length), Intake(router, limits)
        self._budgets = budgets = Budgets(InputBudget(limits.partial_total), OutputBudget(router, limits))
        self._fields = Fields(router)
        self._durables = Durables(config, router, users, throttle)
        self._groups = Groups(config, router, users, throttle)
        self._sources = Sources(config, intake)
        self._saved = SavedQueries(config, intake, users, throttle)
        self.sessions = sessions = Sessions(
            intake, users, self._durables, self._groups, parser, self._fields, throttle
        )
        self._children = children = Children(router, limits, self._link_settings, budgets.input, throttle)
        self._feeds = Feeds(config, self.gate, sessions, budgets)
        self._warn_of_root_only_settings()
        self._monitor = Monitor(
            router,
            sessions,
            self._sources,
            self._saved,
            children,
            budgets.output,
            self._root,
            self._dialler,
            self._data_dir,
        )
        self._calls = Calls(
            self._monitor,
            InspectionCalls(self._fields, parser),
            DurableCalls(self._durables),
            GroupCalls(self._groups),
            ClientCalls(router, sessions, children, self._saved, throttle),
            TopicCalls(router, self._root),
            SavedQueryCalls(self._saved, parser, self._fields, router),
        )

    async def open(self) -> None:
        """Opens the stored data. `close` must follow, even if this fails."""
        if self._quarantine:
            self._quarantine.open()
        if self._data_dir:
            self._data_dir.open()
        if self._root:
            await self._root.open()
        if self._data_dir:
            await self._durables.open(self._data_dir)
            await self._groups.open(self._data_dir)
            await self._saved.open(self._data_dir)

    async def start(self) -> None:
        """Opens the ports, and starts the sources and the link. `stop` must follow, even if this fails."""
        config, sessions, budgets = self.config, self.sessions, self._budgets
        self._tasks.append(in_background(self._tick_forever()))
        line = partial(LineConnection, sessions, budgets, self._calls, self._children)
        address = self._listen("listen", config.listen, line, partial(line_wire.goodbye, "too-many"))
        sessions.broker_name = config.name or f"{socket.gethostname()}:{address.port}"
        if config.http:
            from .protocols.http import answers, listener  # aiohttp is slow to import

            http = await listener.connection_factory(config, sessions, budgets, self._calls, self._monitor)
            self._listen("http", config.http, http, answers.turned_away)
        if config.stomp:
            stomp = partial(StompConnection, sessions, budgets)
            self._listen("stomp", config.stomp, stomp, partial(stomp_wire.error, "too-many"))
        self._feeds.start()
        await self._sources.start(sessions.broker_name, self._data_dir)
        if self._dialler:
            self._tasks.append(in_background(self._dialler.run(self._link_settings(), self._monitor.report)))

    async def stop(self) -> None:
        """Stops taking input, gives what is in flight a moment to arrive, and ends every connection."""
        router, intake = self.router, self.sessions.intake
        self.gate.close()
        for session in self.sessions:
            session.client.stop_reading()
            session.leave_groups()
        await self._sources.stop()

        def settled() -> bool:
            return not intake.size and router.idle and not any(each.is_selecting for each in self.sessions)

        await _wait_until(settled, SETTLE_TIMEOUT)
        for task in self._tasks:
            task.cancel()
        await asyncio.wait(self._tasks)
        if intake.messages:
            logger.warning("stopping with messages that may not have been stored", count=intake.messages)
        deadline = router.scheduler.time() + FLUSH_TIMEOUT
        router.flush()
        if self._root and not router.log_on_disk:
            router.pause(self)  # a log in memory is lost now, so the children first get the rest of it
        else:
            self._children.close()
        for session in self.sessions:
            session.client.goodbye("shutdown", "the broker is stopping")

        def flushed() -> bool:
            router.poll()
            return not (self.sessions or self._children.lagging)

        await _wait_until(flushed, deadline - router.scheduler.time())
        self._children.close()
        for session in self.sessions:
            session.client.abort()

    async def close(self) -> None:
        await self._saved.close()
        await self._durables.close()
        await self._groups.close()
        if self._root:
            await self._root.log.close()
        if self._quarantine:
            await self._quarantine.close()
        if self._data_dir:
            await self._data_dir.close()

    def reload(self, config: Config) -> None:
        """Applies the settings that can change while it runs. After a ConfigError, nothing has changed."""
        tls = contexts(config)
        if bool(tls.server) != bool(self.gate.tls):
            raise ConfigError("tls.cert: turning TLS on or off takes a restart")
        apply_users = self._users.prepare(config)
        steps: list[Callable[[], None]] = [
            self._feeds.prepare(config),  # first, as only this step can still fail: a port may be taken
            partial(self.router.change_index, self._unique.prepare(config.topics)),
            partial(self.router.change_index, self._state.prepare(config.topics)),
            *([partial(self.router.change_index, self._root.apply_keys)] if self._root else []),
            self._sources.prepare(config.sources),
            self._saved.senders.prepare(config),
            *([self._dialler.prepare(config, tls.parent)] if self._dialler else []),
        ]
        for apply in steps:
            apply()
        self.config, self.gate.tls = config, tls.server
        self._users_changed(apply_users())
        self._warn_of_root_only_settings()

    def _users_changed(self, changes: UserChanges) -> None:
        self._fields.forget()
        self.router.restrict_again(changes.restricted)
        self._groups.apply_grants()
        self._saved.restrict_again(changes.restricted)
        self.sessions.sign_out(changes)
        self._children.sign_out(changes)

    def _warn_of_root_only_settings(self) -> None:
        for setting in ("unique", "key") if self.config.parent else ():
            if topics := [name for name, each in self.config.topics.items() if getattr(each, setting)]:
                self._throttle.warning(
                    f"{setting} has no effect at a child; set it at the root", topics=topics
                )

    def _listen(self, key: str, address: Address, protocol: Factory, refusal: Refusal) -> Address:
        self.addresses[key] = self.gate.listen(key, address, protocol, refusal).address
        return self.addresses[key]

    def _link_settings(self) -> LinkSettings:
        limits = self.config.limits
        return LinkSettings(
            self.sessions.broker_name, self.config.day_first, limits.message_size, limits.query_length
        )

    async def _tick_forever(self) -> None:
        """Does every part's periodic work. An error in one part must not stop that of the others."""
        while True:
            now = asyncio.get_running_loop().time()
            ticks: list[Callable[[], None]] = [
                partial(self._monitor.tick, now),
                *(session.client.tick for session in self.sessions),
                partial(self._sources.tick, now),
                self.gate.recount,
                self._durables.tick,
                self._groups.tick,
                self._saved.tick,
                self._throttle.tick,
            ]
            for tick in ticks:
                try:
                    tick()
                except Exception as error:
                    self._throttle.warning("periodic work met an internal error", exc_info=error)
            await asyncio.sleep(TICK)


def _accept_queries(config: Config) -> list[Query]:
    try:
        return [parse(text, day_first=config.day_first) for text in config.accept]
    except QueryError as error:
        raise ConfigError(f"accept: {error}") from None


async def _wait_until(condition: Callable[[], bool], seconds: float) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            while not condition():
                await asyncio.sleep(POLL_INTERVAL)
