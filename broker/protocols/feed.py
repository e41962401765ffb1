"""A port that streams one query's matches to whoever connects. Whatever they send is dropped.

Its clients read nothing but XML, so what the broker has to say comes as a comment between two messages.
"""

from __future__ import annotations

import asyncio
import re
from functools import partial
from typing import TYPE_CHECKING

from seshat.overlay.interest import Interest

from ..access.grants import Grants
from ..common.errors import BrokerError, ConfigError
from ..routing.delivery import Delivery
from .common.connection import Connection
from .line import wire

if TYPE_CHECKING:
    from ..node import Node


async def open_feeds(node: Node) -> None:
    for number, feed in enumerate(node.config.feeds):
        key = f"feeds[{number}]"
        if (node.config.users or feed.user) and feed.user not in node.config.users:
            raise ConfigError(
                f"{key}.user: expected one of [users]; "
                "nobody signs in to a feed, so all who reach its port see what that user may"
            )
        grants = node.users.grants_of(feed.user or "")
        try:
            grants.require_subscribe(feed.topic)
            interest = Interest(feed.topic, await node.parse(feed.query, sql=feed.sql))
        except BrokerError as error:
            raise ConfigError(f"{key}.{'topic' if error.code == 'denied' else 'query'}: {error}") from None
        connection = partial(FeedConnection, node, grants, interest)
        await node.gate.listen(f"{key}.listen", feed.listen, connection, partial(_goodbye, "too-many"))


class FeedConnection(Connection):
    def __init__(self, node: Node, grants: Grants, interest: Interest) -> None:
        super().__init__(node, grants)
        self._interest = interest

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        try:
            self.subscriber.subscribe("feed", self._interest, None, self._begun)
        except BrokerError as error:  # the users have been reloaded
            self.goodbye(error.code, error.reason)

    def feed(self, data: memoryview) -> None:
        pass

    def step(self) -> bool:
        return False

    def deliver(self, delivery: Delivery) -> None:
        self.output.write(delivery.selection.lines)

    def gap(self, name: str, first: int, last: int) -> None:
        self.output.write(_comment(wire.warning("gap", f"from={first} to={last}")))

    def last_words(self, code: str, text: str) -> bytes:
        return _goodbye(code, text)

    def _begun(self, at_root: bool) -> None:
        if not at_root:
            self.output.write(
                _comment(wire.warning("no-parent", "the feed begins when the root is in reach"))
            )


def _goodbye(code: str, text: str) -> bytes:
    return _comment(wire.goodbye(code, text))


def _comment(line: bytes) -> bytes:
    return b"<!-- %b -->\n" % re.sub(rb"-(?=-)", b"- ", line.rstrip())
