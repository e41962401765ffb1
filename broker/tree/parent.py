"""Keeps a child linked to one of its parents, for ever."""

from __future__ import annotations

import asyncio
import ssl
from typing import TYPE_CHECKING

from seshat.overlay.link import Failover, LinkError, LinkToParent, Uplink

from ..access.users import secret
from ..common.errors import describe
from ..common.logger import logger
from ..config import Address
from .connection import LinkConnection
from .handshake import Handshake

if TYPE_CHECKING:
    from ..node import Node

HANDSHAKE_TIME = 3.0
WATCH = 0.1


class Dialler:
    def __init__(self, node: Node, uplink: Uplink, tls: ssl.SSLContext | None) -> None:
        user, variable = node.config.parent_user, node.config.parent_token_env
        self._credentials = f"{user} {secret('parent_token_env', variable)}" if variable else None
        self.tls = tls
        self.uplink = uplink
        self.address = node.config.parent[0]
        self._node = node
        self._failover = Failover(node.config.parent)
        self._complaints: dict[Address, str] = {}

    async def run(self) -> None:
        while True:
            self.address = self._failover.next_address()
            connected_for = 0.0
            try:
                connection = await self._connect()
            except TimeoutError:
                reason = f"no answer within {HANDSHAKE_TIME:g} s"
            except OSError as error:
                reason = describe(error)
            except LinkError as error:
                reason = str(error)
            else:
                connected_for = await self._watch(connection)
                reason = connection.closed.result()
            if self._complaints.get(self.address) != reason:  # said once, however long it lasts
                self._complaints[self.address] = reason
                logger.warning("no link to a parent", parent=str(self.address), reason=reason)
            await asyncio.sleep(self._failover.delay_after(connected_for))

    async def _connect(self) -> LinkConnection:
        loop, config = asyncio.get_running_loop(), self._node.config
        async with asyncio.timeout(HANDSHAKE_TIME):
            transport, handshake = await loop.create_connection(
                Handshake, self.address.host, self.address.port, ssl=self.tls
            )
            try:
                await handshake.perform(transport, self._credentials)
                if transport.is_closing():
                    raise LinkError("it closed the connection")
            except BaseException:
                transport.abort()
                raise
        connection = LinkConnection(config)
        connection.take_over(transport)
        connection.end = LinkToParent(connection, self.uplink, self._node.report, connection.terms)
        return connection

    async def _watch(self, connection: LinkConnection) -> float:
        """Returns when the link has ended, with the seconds for which it had the root in reach."""
        connected_for = orphaned_for = 0.0
        try:
            while not (await asyncio.wait([connection.closed], timeout=WATCH))[0]:
                if self.uplink.reach.connected:
                    if not connected_for:
                        self._complaints.clear()
                        logger.info("linked to a parent", parent=str(self.address))
                    connected_for, orphaned_for = connected_for + WATCH, 0.0
                elif self.uplink.link and self.uplink.link.parent_is_orphan:
                    orphaned_for += WATCH
                    if self._failover.should_leave(orphaned_for):
                        connection.end.leave("the parent does not reach the root")
        finally:
            connection.end.leave("the child is stopping")
        return connected_for
