"""A port that streams one query's matches to whoever connects. Whatever they send is dropped.

Its clients read nothing but XML, so the broker's own notices come as comments between messages.
"""

import asyncio
import re
from functools import partial

from seshat.overlay.interest import Interest

from ..access.grants import Grants
from ..common.errors import BrokerError, ConfigError
from ..config import Config
from ..network.gate import Gate
from ..network.output import Budgets
from ..routing.delivery import Delivery
from ..session import Sessions
from .connection import SessionConnection
from .line import wire


async def open_feeds(config: Config, gate: Gate, sessions: Sessions, budgets: Budgets) -> None:
    """Checks each configured feed and opens its port. Raises ConfigError."""
    for number, feed in enumerate(config.feeds):
        key = f"feeds[{number}]"
        if (config.users or feed.user) and feed.user not in config.users:
            raise ConfigError(
                f"{key}.user: expected one of [users]; "
                "nobody signs in to a feed, so all who reach its port see what that user may"
            )
        grants = sessions.users.grants_of(feed.user or "")
        try:
            grants.require_subscribe(feed.topic)
            interest = Interest(feed.topic, await sessions.parser.parse(feed.query, sql=feed.sql))
        except BrokerError as error:
            raise ConfigError(f"{key}.{'topic' if error.code == 'denied' else 'query'}: {error}") from None
        connection = partial(FeedConnection, sessions, budgets, grants, interest)
        await gate.listen(f"{key}.listen", feed.listen, connection, partial(_goodbye, "too-many"))


class FeedConnection(SessionConnection):
    def __init__(self, sessions: Sessions, budgets: Budgets, grants: Grants, interest: Interest) -> None:
        super().__init__(sessions, budgets, grants)
        self._interest = interest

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
