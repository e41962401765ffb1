"""The listener behind every port. It accepts and counts connections, and does the TLS handshake.

Unlike with asyncio's server, a connection counts before its handshake and gets the latest certificate.
"""

import asyncio
import resource
import socket
import ssl
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import NamedTuple

from ..common.errors import ConfigError, describe
from ..common.logger import Throttle
from ..config import Address, Limits
from .output import LINGER

BACKLOG = 4096
ACCEPTS_AT_ONCE = 64
SPARE_DESCRIPTORS = 64  # for the log, the parent and destinations, however many clients there are
RECOUNT_INTERVAL = 0.01
RETRY_DELAY = 0.1  # after the system itself has refused to accept
MAX_LINGERING = 16

Factory = Callable[[], asyncio.BaseProtocol]
Refusal = Callable[[str], bytes]  # the reason, as a frame of the port's protocol


class Port(NamedTuple):
    address: Address  # with the number that was really taken
    listeners: list[socket.socket]  # one for each of the host's addresses


class Gate:
    """Listens on all ports of a broker, and holds them to one limit on connections."""

    def __init__(self, limits: Limits, tls: ssl.SSLContext | None, throttle: Throttle) -> None:
        self.tls = tls  # a reload replaces it, for the connections that come after
        self._loop = asyncio.get_running_loop()
        self._limits = limits
        self._throttle = throttle
        self._listeners: set[socket.socket] = set()
        self._open: list[socket.socket] = []
        self._counted_at = 0.0
        self._lingering: set[socket.socket] = set()
        self._handshakes: set[asyncio.Task[None]] = set()

    def listen(self, key: str, address: Address, protocol: Factory, refusal: Refusal) -> Port:
        """Opens a port, or raises ConfigError."""
        number, listeners = address.port, list[socket.socket]()
        try:
            found = socket.getaddrinfo(address.host, number, type=socket.SOCK_STREAM)
            for family, host in dict.fromkeys((family, where[0]) for family, *_, where in found):
                listeners.append(
                    listener := socket.create_server((host, number), family=family, backlog=BACKLOG)
                )
                listener.setblocking(False)
                number = listener.getsockname()[1]
                self._listeners.add(listener)
                self._watch(listener, protocol, refusal)
        except OSError as error:
            self.stop_listening(listeners)
            raise ConfigError(f"{key}: cannot listen on {address}: {describe(error)}") from None
        return Port(Address(address.host, number), listeners)

    def stop_listening(self, listeners: Iterable[socket.socket]) -> None:
        """Closes the sockets of a port. The connections that it has accepted stay open."""
        for listener in self._listeners.intersection(listeners):
            self._listeners.remove(listener)
            self._loop.remove_reader(listener.fileno())
            listener.close()

    def close(self) -> None:
        self.stop_listening(self._listeners)
        for handshake in self._handshakes:
            handshake.cancel()
        for connection in self._lingering:
            connection.close()

    def recount(self) -> None:
        """Forgets closed connections. Protocols close their own, which shows here only in the sockets."""
        self._open = [connection for connection in self._open if connection.fileno() >= 0]
        self._counted_at = time.monotonic()

    def _watch(self, listener: socket.socket, protocol: Factory, refusal: Refusal) -> None:
        if listener in self._listeners:
            self._loop.add_reader(listener.fileno(), self._accept, listener, protocol, refusal)

    def _accept(self, listener: socket.socket, protocol: Factory, refusal: Refusal) -> None:
        for _ in range(ACCEPTS_AT_ONCE):
            try:
                connection, peer = listener.accept()
            except (BlockingIOError, ConnectionError):
                return
            except OSError as error:
                self._throttle.warning("could not accept a connection", reason=describe(error))
                self._loop.remove_reader(listener.fileno())
                self._loop.call_later(RETRY_DELAY, self._watch, listener, protocol, refusal)
                return
            connection.setblocking(False)
            if self._full() and time.monotonic() - self._counted_at >= RECOUNT_INTERVAL:
                self.recount()
            if reason := self._full():
                self._throttle.warning("turned a connection away", reason=reason)
                self._turn_away(connection, b"" if self.tls else refusal(reason))
            else:
                self._open.append(connection)
                task = asyncio.create_task(self._admit(connection, Address(*peer[:2]), protocol))
                self._handshakes.add(task)
                task.add_done_callback(self._handshakes.discard)

    def _full(self) -> str | None:
        if len(self._open) >= self._limits.connections:
            return f"the broker is at limits.connections, {self._limits.connections}"
        files, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 < files - min(SPARE_DESCRIPTORS, files // 2) <= len(self._open):
            return f"the broker is out of file descriptors, of which it may have {files}"
        return None

    async def _admit(self, connection: socket.socket, peer: Address, protocol: Factory) -> None:
        timeout = self._limits.handshake_timeout if self.tls else None
        with suppress(OSError):  # it may have been reset already
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        try:
            await self._loop.connect_accepted_socket(
                protocol, connection, ssl=self.tls, ssl_handshake_timeout=timeout
            )
        except OSError as error:
            if isinstance(error, ssl.SSLError | ConnectionAbortedError):  # the others are port probes
                self._throttle.warning("a TLS handshake failed", peer=str(peer), reason=describe(error))

    def _turn_away(self, connection: socket.socket, notice: bytes) -> None:
        """Sends a refusal and closes. Closing on unread input could lose it, so a few sockets linger."""

        def close() -> None:
            self._lingering.discard(connection)
            with connection, suppress(OSError):
                connection.recv(1 << 16)

        with suppress(OSError):
            connection.send(notice)
            connection.shutdown(socket.SHUT_WR)
        if len(self._lingering) < MAX_LINGERING:
            self._lingering.add(connection)
            self._loop.call_later(LINGER, close)
        else:
            close()
