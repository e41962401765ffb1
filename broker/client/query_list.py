"""A subscription with a list of queries, which says of each message which of them it matches.

At the broker, each query is a subscription of its own, with a short label as its name. They are sent between
BEGIN and START, so that they share one position, and a message comes once also in a replay.
"""

import asyncio
import itertools
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import lru_cache, partial

from ..common.errors import BrokerError
from . import wire
from .connection import BrokerInfo, ClientConnection, Connector, Unsolicited
from .messages import GapError
from .replies import BrokerWarning, Reply, fields, numbers
from .resume_point import Start
from .subscription import Subscription

Queries = Iterable[str] | Mapping[str, str]  # a query without a name is named by its text

CACHED_COMBINATIONS = 1024


class QueryListSubscription(Subscription):
    """Yields each message that matches any of its queries once, with their names in `message.names`."""

    def __init__(
        self,
        connector: Connector,
        request: wire.SubscribeCommand,
        start: Start | None,
        on_gap: Callable[[GapError], object] | None,
        on_close: Callable[[Subscription], None],
        queries: Queries,
    ) -> None:
        named = dict(queries) if isinstance(queries, Mapping) else {query: query for query in queries}
        if request.group or request.current or request.gone or request.entering or request.every:
            raise ValueError("a list of queries cannot go with group, current, gone, entering or every")
        if request.durable:  # the broker keeps one query under a durable name
            if not named:
                raise ValueError("a durable subscription needs at least one query")
            request = replace(request, query=any_of(list(named.values())))
        super().__init__(connector, request, start, on_gap, on_close)
        prefix = "r" if (request.durable or "").startswith("q") else "q"
        self._new_labels = (f"{prefix}{number}" for number in itertools.count(1))
        self._commands = {name: self._command(query) for name, query in named.items()}
        self._names = {command.name: name for name, command in self._commands.items()}  # by label
        self._names_of = lru_cache(CACHED_COMBINATIONS)(self._look_up)
        self._changing = asyncio.Lock()
        self._attached = asyncio.Event()  # also set once the subscription has ended
        self._last_gap: object = None

    async def add(self, query: str, *, name: str | None = None) -> None:
        self._check_changeable()
        name, command = query if name is None else name, self._command(query)
        async with self._changing:
            if name in self._commands:
                raise BrokerError("exists", f"the subscription has a query called {name} already")
            # The reply comes behind the messages that are on their way, which nobody may be taking.
            with self._queue.unbounded():
                while not await self._try_to_add(name, command):
                    pass

    async def remove(self, name: str) -> None:
        self._check_changeable()
        async with self._changing:
            if name not in self._commands:
                raise BrokerError("not-found", f"the subscription has no query called {name}")
            self._drop(self._commands.pop(name))

    def _check_changeable(self) -> None:
        if self._request.durable:
            raise ValueError(
                "to change the queries of a durable subscription, subscribe again under its name"
            )
        self._check_open()

    def _command(self, query: str) -> wire.SubscribeCommand:
        return replace(self._request, query=query, durable=None, name=next(self._new_labels))

    async def _try_to_add(self, name: str, command: wire.SubscribeCommand) -> bool:
        """Return whether the broker has the query. If the connection is lost, it must be tried again."""
        await self._attached.wait()
        self._check_open()
        self._queue.raise_failure()
        connection, self._names[command.name] = self._connection, name
        try:
            await connection.ask(command.subscribe(None))
        except BaseException as error:  # a cancelled call must leave no query behind either
            self._drop(command)
            if not (isinstance(error, BrokerError) and connection.error):
                raise
            await asyncio.sleep(0)  # for the reconnecting to begin
            return False
        self._commands[name] = command
        return True

    def _drop(self, command: wire.SubscribeCommand) -> None:
        del self._names[command.name]
        self._names_of.cache_clear()
        self._connection.send(command.unsubscribe(), lambda answer: None)

    def _look_up(self, labels: bytes) -> tuple[str, ...]:
        return tuple(
            self._names[label] for label in labels.decode("latin-1").split(",") if label in self._names
        )

    # Connections

    async def _subscribe(self, connection: ClientConnection, start: str | None) -> None:
        connection.name_messages(self._names_of)
        try:
            await connection.ask(wire.BEGIN)
        except BrokerError as error:
            if error.code != "syntax":
                raise
            raise BrokerError("syntax", f"{connection.address} is too old for a list of queries") from None
        errors: list[BrokerError] = []

        def answered(name: str, answer: Reply | BrokerError) -> None:
            if isinstance(answer, BrokerError) and not connection.error:
                errors.append(BrokerError(answer.code, f"{name}: {answer.reason}"))

        for name, command in self._commands.items():
            first = not self._request.durable and name == next(iter(self._commands))
            connection.send(command.subscribe(start if first else None), partial(answered, name))
        await connection.ask(wire.PING)  # a durable name must not be changed if a query is bad
        if errors:
            raise errors[0]
        if self._request.durable:
            await connection.ask(self._request.subscribe(start))
        await connection.ask(wire.START)

    async def _attach(self, connection: ClientConnection, hello: BrokerInfo) -> None:
        await super()._attach(connection, hello)
        self._attached.set()

    async def _reconnect(self, error: BrokerError) -> None:
        self._attached.clear()
        try:
            await super()._reconnect(error)
        finally:
            self._attached.set()

    def _on_event(self, event: Unsolicited) -> None:
        match event:
            case list():  # those without a name match only queries that have been removed
                event = [message for message in event if message.names]
                self._last_gap = None
            case BrokerWarning("gap", text):  # it comes for each query
                if self._last_gap == (last := numbers(text).get("to")):
                    return
                self._last_gap = last
            case BrokerWarning(code, text) if (label := fields(text).get("name", "")) in self._names:
                event = BrokerWarning(code, text.replace(f"name={label}", f"{self._names[label]}:", 1))
        super()._on_event(event)


def any_of(queries: list[str]) -> str:
    """Join queries into one that matches whatever any of them does."""
    return queries[0] if len(queries) == 1 else " OR ".join(f"({query})" for query in queries)
