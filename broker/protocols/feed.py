"""A port that streams one query's matches to whoever connects. Whatever they send is dropped.

Its clients read nothing but messages, so the broker's own notices come between them as XML comments.
"""

import asyncio
import re
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import NamedTuple

from seshat.overlay.interest import Interest
from seshat.overlay.topics import glob_list

from ..access.grants import Grants
from ..common.errors import BrokerError, ConfigError, as_config_error
from ..common.logger import logger
from ..config import Config
from ..config.settings import Feed
from ..network.gate import Gate, Port
from ..network.output import Budgets
from ..routing.delivery import Delivery
from ..session import Sessions
from .connection import SessionConnection
from .line import wire


class CheckedFeed(NamedTuple):
    """A feed's settings, with its query parsed."""

    key: str  # such as feeds[0]
    settings: Feed
    interest: Interest


class FeedPort:
    """The port of one feed. A reload may give it another feed with the same address."""

    def __init__(self, feed: CheckedFeed, gate: Gate, sessions: Sessions, budgets: Budgets) -> None:
        self.feed = feed
        self._gate = gate
        self._sessions = sessions
        self._budgets = budgets
        self._port = Port(feed.settings.listen, [])

    def open(self) -> None:
        refusal = partial(_goodbye, "too-many")
        self._port = self._gate.listen(f"{self.feed.key}.listen", self._port.address, self._accept, refusal)

    def close(self) -> None:
        self._gate.stop_listening(self._port.listeners)

    def dismiss_clients(self, reason: str) -> None:
        for session in self._sessions:
            if isinstance(client := session.client, FeedConnection) and client.port is self:
                client.goodbye("shutdown", reason)

    def _accept(self) -> "FeedConnection":
        grants = self._sessions.users.grants_of(self.feed.settings.user or "")
        return FeedConnection(self._sessions, self._budgets, grants, self)


class Feeds:
    """The configured feeds of one broker. Its constructor and its methods raise ConfigError."""

    def __init__(self, config: Config, gate: Gate, sessions: Sessions, budgets: Budgets) -> None:
        self._new_port = partial(FeedPort, gate=gate, sessions=sessions, budgets=budgets)
        self._parser = sessions.parser
        self._ports: list[FeedPort] = []
        self.start = self.prepare(config)  # opens the ports

    def prepare(self, config: Config) -> Callable[[], None]:
        """Checks the feeds, and returns what applies them. If a port is taken, that changes nothing."""
        feeds = [self._check(f"feeds[{number}]", feed, config) for number, feed in enumerate(config.feeds)]
        return partial(self._apply, feeds)

    def _check(self, key: str, feed: Feed, config: Config) -> CheckedFeed:
        if fault := _fault_of_user(feed, config):
            # A feed that is left in the file must not keep its user's access from being revoked.
            if not any(port.feed.settings == feed for port in self._ports):
                raise ConfigError(f"{key}.{fault}")
            logger.warning("a feed serves nobody now, and would stop the next start", reason=f"{key}.{fault}")
        with as_config_error(f"{key}.query: "):
            query = self._parser.parse_now(feed.query, sql=feed.sql)
        return CheckedFeed(key, feed, Interest(glob_list(feed.topic), query))

    def _apply(self, feeds: list[CheckedFeed]) -> None:
        unused, assigned = list(self._ports), dict[FeedPort, CheckedFeed]()
        for feed in feeds:
            if port := next(
                (each for each in unused if each.feed.settings.listen == feed.settings.listen), None
            ):
                unused.remove(port)
            assigned[port or self._new_port(feed)] = feed
        with ExitStack() as undo:
            for port in unused:  # first, as a new port may have the same number
                port.close()
                undo.callback(port.open)
            for port in assigned:
                if port not in self._ports:
                    port.open()
                    undo.callback(port.close)
            undo.pop_all()
        for port in unused:
            port.dismiss_clients("the feed was removed")
        for port, feed in assigned.items():
            if feed.settings != port.feed.settings:
                port.dismiss_clients("the feed has changed; connect again")
            port.feed = feed
        self._ports = list(assigned)


def _fault_of_user(feed: Feed, config: Config) -> str | None:
    """Returns why the feed's user cannot serve it, if that is so. The text starts with the key at fault."""
    if user := config.users.get(feed.user or ""):
        try:
            Grants(feed.user or "", subscribe=user.subscribe).require_subscribe(glob_list(feed.topic))
        except BrokerError as error:
            return f"topic: {error}"
    elif config.users or feed.user:
        return (
            "user: expected one of [users]; "
            "nobody signs in to a feed, so all who reach its port see what that user may"
        )
    return None


class FeedConnection(SessionConnection):
    """One client of a feed."""

    protocol = "feed"

    def __init__(self, sessions: Sessions, budgets: Budgets, grants: Grants, port: FeedPort) -> None:
        super().__init__(sessions, budgets, grants)
        self.port = port
        self._interest = port.feed.interest

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        try:
            self.session.follow("feed", self._interest, self._subscribed)
        except BrokerError as error:  # the users have been reloaded
            self.goodbye(error.code, error.reason)

    def feed(self, data: memoryview) -> None:
        pass

    def step(self) -> bool:
        return False

    def deliver(self, delivery: Delivery) -> None:
        self.output.write(delivery.lines(), can_wait=delivery.can_wait)

    def gap(self, name: str, first: int, last: int) -> None:
        self.output.write(_comment(wire.warning("gap", f"from={first} to={last}")))

    def warn(self, name: str, code: str, text: str) -> None:
        self.output.write(_comment(wire.warning(code, text)))

    def goodbye_frame(self, code: str, text: str) -> bytes:
        return _goodbye(code, text)

    def _subscribed(self, confirmed: bool) -> None:
        if not confirmed:
            text = "the feed begins when the broker is connected to the root"
            self.output.write(_comment(wire.warning("no-parent", text)))


def _goodbye(code: str, text: str) -> bytes:
    return _comment(wire.goodbye(code, text))


def _comment(line: bytes) -> bytes:
    return b"<!-- %b -->\n" % re.sub(rb"-(?=-)", b"- ", line.rstrip())
