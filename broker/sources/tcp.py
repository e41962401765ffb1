"""The source for `tcp://HOST:PORT` and `tls://HOST:PORT`: a server that streams to whoever connects."""

import asyncio
import ssl
from typing import ClassVar, cast

from ..config import Limits, SourceSettings
from ..network.sockets import keep_alive, keep_last_input
from ..publishing import Intake
from .base import READ_SIZE, Source, SourceError, no_answer, time_limit


class TcpInput(asyncio.Protocol):
    """A socket's input. Unlike asyncio's streams, it keeps what came before a reset, and copies nothing."""

    transport: asyncio.Transport

    def __init__(self) -> None:
        self._pieces: list[bytes] = []
        self._size = 0
        self._changed = asyncio.Event()
        self._ended = False
        self._error: Exception | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        keep_last_input(transport)

    def data_received(self, data: bytes) -> None:
        self._pieces.append(data)
        self._size += len(data)
        self._changed.set()
        if self._size >= READ_SIZE:
            self.transport.pause_reading()

    def eof_received(self) -> None:
        self.connection_lost(None)

    def connection_lost(self, exc: Exception | None) -> None:
        if not self._ended:
            self._ended, self._error = True, exc
            self._changed.set()

    async def read(self) -> bytes:
        """Returns all that has arrived, or nothing at the end of the input."""
        while not (self._pieces or self._ended):
            self._changed.clear()
            await self._changed.wait()
        if self._error and not self._pieces:
            raise self._error
        data, self._pieces, self._size = b"".join(self._pieces), [], 0
        if len(data) >= READ_SIZE and not self.transport.is_closing():
            self.transport.resume_reading()
        return data


async def connect(host: str, port: int, tls: ssl.SSLContext | None, limits: Limits) -> TcpInput:
    async with time_limit(limits.handshake_timeout, no_answer):
        transport, connection = await asyncio.get_running_loop().create_connection(
            TcpInput, host, port, ssl=tls
        )
    keep_alive(transport)
    return connection


class TcpSource(Source):
    """Connects to a server, and publishes all that it sends."""

    default_port: ClassVar[int] = 0

    def __init__(self, settings: SourceSettings, name: str, intake: Intake) -> None:
        super().__init__(settings, name, intake)
        self._port = settings.url.port or self.default_port
        if not self._port:
            raise ValueError(f"url: expected a port too, as in {settings.url}:8080")
        self._tls = self.tls() if settings.url.scheme == "tls" else None

    async def attempt(self) -> None:
        connection = await connect(self.settings.url.host, self._port, self._tls, self.limits)
        try:
            self.up()
            await self.read_connection(connection)
        finally:
            connection.transport.abort()
        raise SourceError("the server closed the connection")

    async def read_connection(self, connection: TcpInput) -> None:
        """Reads a connection to its end."""
        await self.reader().read_all(connection.read, self.settings.idle_timeout)
