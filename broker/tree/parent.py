"""Keeps a child linked to one of its parents, for as long as it runs.

A link begins as a command of the line protocol, so one port serves clients and children alike.
"""

import asyncio
import re
import ssl
from collections.abc import Callable
from functools import partial

from seshat.overlay.link import VERSION, Failover, LinkError, LinkSettings, LinkToParent, Uplink
from seshat.overlay.report import Report

from ..access.secrets import secret, token_in
from ..common.errors import describe
from ..common.logger import logger
from ..config import Address, Config
from ..config.changes import PARENT_LOGIN
from .connection import LinkConnection

LINK_COMMAND = "SESHAT-LINK"
HANDSHAKE_TIMEOUT = 3.0
MAX_REPLY_LENGTH = 2048
WATCH_INTERVAL = 0.1


class ParentConnection(LinkConnection):
    """A child's connection to its parent."""

    end: LinkToParent

    def buffer_updated(self, nbytes: int) -> None:
        if self.suspended or not self.end.take_lone_page(self.read_buffer, nbytes):
            super().buffer_updated(nbytes)


class Dialler:
    """Dials the configured parents in turn, and runs the uplink over whichever answers."""

    def __init__(self, config: Config, uplink: Uplink, tls: ssl.SSLContext | None) -> None:
        self.uplink = uplink
        self.address = config.parent[0]
        self._config = config
        self._tls = tls
        self._token = _token(config)
        self._limits = config.limits
        self._failover = Failover(config.parent)
        self._logged: dict[Address, str] = {}  # the last failure of each parent

    def prepare(self, config: Config, tls: ssl.SSLContext | None) -> Callable[[], None]:
        """Reads the token again, and returns what applies it. A link goes on unless its user changes."""
        same = all(getattr(config, key) == getattr(self._config, key) for key in PARENT_LOGIN)
        token = self._token if same and not config.parent_token_file else _token(config)
        return partial(self._apply, config, tls, token)

    async def run(self, settings: LinkSettings, report: Callable[[], Report]) -> None:
        while True:
            self.address = self._failover.next_address()
            user, connected_for = self._config.parent_user, 0.0
            try:
                connection, name = await self._connect(user)
            except TimeoutError:
                reason = f"no answer within {HANDSHAKE_TIMEOUT:g} s"
            except OSError as error:
                reason = describe(error)
            except LinkError as error:
                reason = str(error)
            else:
                connection.end = LinkToParent(connection, self.uplink, report, settings, name)
                connected_for = await self._watch(connection, user)
                reason = connection.closed.result()
            if self._logged.get(self.address) != reason:  # one line, however long it lasts
                self._logged[self.address] = reason
                logger.warning("no link to a parent", parent=str(self.address), reason=reason)
            await asyncio.sleep(self._failover.delay_after(connected_for))

    def _apply(self, config: Config, tls: ssl.SSLContext | None, token: str | None) -> None:
        self._config, self._tls, self._token = config, tls or self._tls, token

    async def _connect(self, user: str | None) -> tuple[ParentConnection, str]:
        """Returns a connection on which the link can begin, and the parent's name."""
        async with asyncio.timeout(HANDSHAKE_TIMEOUT):
            transport, handshake = await asyncio.get_running_loop().create_connection(
                LinkHandshake, self.address.host, self.address.port, ssl=self._tls
            )
            try:
                if user:
                    await handshake.command(transport, f"AUTH {user} {self._token}")
                name = re.search(r" name=(\S+)", await handshake.command(transport, "HELLO"))
                await handshake.command(transport, f"{LINK_COMMAND} {VERSION}")
                if transport.is_closing():
                    raise LinkError("it closed the connection")
            except BaseException:
                transport.abort()
                raise
        connection = ParentConnection(self._limits)
        connection.take_over(transport)
        return connection, f"{name[1]} ({self.address})" if name else str(self.address)

    async def _watch(self, connection: ParentConnection, user: str | None) -> float:
        """Waits for the link to end, and returns for how many seconds it was connected to the root."""
        connected_for = orphaned_for = 0.0
        try:
            while not (await asyncio.wait([connection.closed], timeout=WATCH_INTERVAL))[0]:
                if user != self._config.parent_user:
                    connection.end.leave("the child links again, as another user")
                elif self.uplink.status.connected:
                    if not connected_for:
                        self._logged.clear()
                        logger.info("linked to a parent", parent=str(self.address))
                    connected_for, orphaned_for = connected_for + WATCH_INTERVAL, 0.0
                elif self.uplink.link and self.uplink.link.parent_is_orphan:
                    orphaned_for += WATCH_INTERVAL
                    if self._failover.should_leave(orphaned_for):
                        connection.end.leave("the parent does not reach the root")
        finally:
            connection.end.leave("the child is stopping")
        return connected_for


def _token(config: Config) -> str | None:
    if config.parent_token_file:
        return token_in("parent_token_file", config.parent_token_file)
    return secret("parent_token_env", config.parent_token_env) if config.parent_token_env else None


class LinkHandshake(asyncio.Protocol):
    """Sends a child's opening commands. After its reply, a parent waits for the child's first frame."""

    def __init__(self) -> None:
        self._received = b""
        self._replied = asyncio.Event()

    async def command(self, transport: asyncio.Transport, command: str) -> str:
        """Sends one command and returns the reply. Raises LinkError unless that is +OK."""
        if transport.is_closing():
            raise LinkError("it closed the connection")
        transport.write(f"{command}\n".encode())
        await self._replied.wait()
        reply, self._received = self._received.decode(errors="replace").strip(), b""
        self._replied.clear()
        if reply.startswith(("-ERR ", "-BYE ")):
            raise LinkError(f"it refused the link: {reply[5:200]}")
        if not reply:
            raise LinkError("it closed the connection (does it expect TLS, or a client certificate?)")
        if reply.split()[0] != "+OK":
            # An echo of AUTH would hold the token.
            said = "something else" if command.startswith("AUTH") else repr(reply[:60])
            raise LinkError(f"it is not a seshat broker: in place of +OK it said {said}")
        return reply

    def data_received(self, data: bytes) -> None:
        self._received = (self._received + data)[:MAX_REPLY_LENGTH]
        if b"\n" in self._received or len(self._received) == MAX_REPLY_LENGTH:
            self._replied.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self._replied.set()
