"""The source for `stomp://` and `stomps://`: a subscription with acknowledgements, through stomp.py."""

import asyncio
import re
from concurrent.futures import Future
from contextlib import suppress
from queue import SimpleQueue
from typing import Any

from stomp.protocol import Protocol12
from stomp.transport import BaseTransport

from ..config import SourceSettings, flattened
from ..publishing import Intake
from .base import SourceError, time_limit
from .records import Inbox, RecordSource
from .tcp import TcpInput, connect

DEFAULT_PORTS = {"stomp": 61613, "stomps": 61614}
HEARTBEAT = 15_000  # milliseconds, both ways
MISSED_HEARTBEATS = 3
WINDOW = 1000  # messages that the server may send ahead of our acknowledgements
CLOSE_TIMEOUT = 0.3
SIZE_MARGIN = 128 << 20  # a frame must be read whole to be acknowledged, even if it is then rejected
CONNECT_OPTIONS = ("client-id", "host", "heart-beat")  # any other is a header of SUBSCRIBE
DELIVERY_HEADERS = {"", "ack", "subscription", "content-length", "content-type"}

_INTERVALS = re.compile(r" *[0-9]{1,9} *, *[0-9]{1,9} *")


class LibraryTransport(BaseTransport):  # type: ignore[misc]
    """Gives stomp.py a socket of the event loop. The library reads it in a thread, but only when asked.

    Its own transport cannot be paused, hides why it could not connect, and spins once TLS has been closed.
    """

    def __init__(self, connection: TcpInput, host: str) -> None:
        super().__init__(auto_decode=False)
        self.current_host_and_port, self.vhost = (host, 0), None
        self._connection = connection
        self._input: SimpleQueue[tuple[bytes, Future[list[Any]]]] = SimpleQueue()
        self._parsed: Future[list[Any]] = Future()  # for the input that the thread is working on
        self._rest = b""
        self._frames: list[Any] = []

    async def parse(self, data: bytes) -> list[Any]:
        """Returns the frames that this input completes."""
        parsed: Future[list[Any]] = Future()
        parsed.set_running_or_notify_cancel()
        self._input.put((data, parsed))
        return await asyncio.wrap_future(parsed)

    def disconnect_socket(self) -> None:
        self._input.put((b"", Future()))

    def send(self, encoded_frame: bytes) -> None:
        if not self._connection.transport.is_closing():
            self._connection.transport.write(encoded_frame)

    # In the library's thread

    def process_frame(self, frame: Any, raw: bytes) -> None:
        if frame.cmd != "heartbeat":
            self._frames.append(frame)

    def receive(self) -> bytes:
        if not self._rest:
            self._parsed.set_result(self._frames)
            self._frames = []
            self._rest, self._parsed = self._input.get()
        # The library takes a line end for a heartbeat only if it comes alone.
        size = 2 if self._rest.startswith(b"\r\n") else 1 if self._rest.startswith(b"\n") else len(self._rest)
        data, self._rest = self._rest[:size], self._rest[size:]
        return data


class StompSource(RecordSource):
    """Subscribes to a STOMP topic or queue, and acknowledges the messages once the root has them."""

    def __init__(self, settings: SourceSettings, name: str, intake: Intake) -> None:
        super().__init__(settings, name, intake)
        if not settings.url.after_host:
            raise ValueError("url: expected stomp://HOST:PORT/topic/NAME or stomp://HOST:PORT/queue/NAME")
        self._destination = f"/{settings.url.after_host}"
        self._options = flattened(settings.options)
        self._options.setdefault("heart-beat", f"{HEARTBEAT},{HEARTBEAT}")
        if not _INTERVALS.fullmatch(self._options["heart-beat"]):
            raise ValueError(
                'options.heart-beat: expected two numbers of milliseconds, such as "15000,15000"'
            )
        self._durable = self._destination.startswith("/topic/")
        self._tls = self.tls() if settings.url.scheme == "stomps" else None

    async def receive(self, inbox: Inbox) -> None:
        url = self.settings.url
        connection = await connect(url.host, url.port or DEFAULT_PORTS[url.scheme], self._tls, self.limits)
        transport = LibraryTransport(connection, self._options.get("host", url.host))
        protocol = Protocol12(transport)
        inbox.acknowledge = lambda ids: protocol.ack(ids[-1])  # which acknowledges all before it too
        heartbeats: asyncio.Task[None] | None = None
        try:
            transport.start()
            protocol.connect(self.login.user or None, self.login.password or None, **self._connect_headers())
            silence: float | None = self.limits.handshake_timeout
            unparsed = 0
            while data := await _read(connection, silence):
                frames = await transport.parse(data)
                unparsed = 0 if frames or not data.strip(b"\r\n") else unparsed + len(data)
                if unparsed > self.limits.message_size + SIZE_MARGIN:
                    raise SourceError("the server sent a frame that is too large to skip")
                for frame in frames:
                    if frame.cmd == "CONNECTED":
                        interval, silence = self._intervals(frame.headers.get("heart-beat", ""))
                        heartbeats = heartbeats or asyncio.create_task(_send_heartbeats(transport, interval))
                        protocol.subscribe(self._destination, self.group, "client", self._subscribe_headers())
                    else:
                        self._handle(frame, inbox)
                await inbox.room()
        finally:
            if heartbeats:
                heartbeats.cancel()
            transport.disconnect_socket()
            await _close(connection)

    def _connect_headers(self) -> dict[str, Any]:
        headers = {"client-id": self.group} if self._durable else {}
        headers |= {name: value for name, value in self._options.items() if name in CONNECT_OPTIONS}
        return {"headers": headers, "with_connect_command": True}

    def _subscribe_headers(self) -> dict[str, str]:
        """Returns the headers of SUBSCRIBE. ActiveMQ, Artemis and RabbitMQ each ignore the others' names."""
        headers = {
            "receipt": "subscribed",
            "activemq.prefetchSize": str(WINDOW),
            "prefetch-count": str(WINDOW),
        }
        if self._durable and self._options.get("durable") != "false":
            headers |= {"activemq.subscriptionName": self.group, "durable-subscription-name": self.group}
            headers |= {"durable": "true", "auto-delete": "false"}
        return headers | {name: value for name, value in self._options.items() if name not in CONNECT_OPTIONS}

    def _intervals(self, offer: str) -> tuple[float, float | None]:
        """Returns the seconds between our heartbeats (0 for none), and how long the server may be silent."""
        we_send, we_want = map(int, self._options["heart-beat"].split(","))
        it_sends, it_wants = map(int, offer.split(",")) if _INTERVALS.fullmatch(offer) else (0, 0)
        silence = MISSED_HEARTBEATS * max(it_sends, we_want) / 1000 if it_sends and we_want else None
        return max(we_send, it_wants) / 2000 if we_send and it_wants else 0, silence

    def _handle(self, frame: Any, inbox: Inbox) -> None:
        headers = frame.headers
        if frame.cmd == "MESSAGE":
            if headers.get("warning") == "gap":
                self.warn("the server has lost messages that were meant for this source")
            kept = {name: value for name, value in headers.items() if name not in DELIVERY_HEADERS}
            inbox.put(frame.body, kept, headers.get("ack", headers.get("message-id", "")))
        elif frame.cmd == "RECEIPT":
            self.up(group=self.group)
        elif frame.cmd == "ERROR":
            if headers.get("code") == "no-data-dir":  # a seshat-broker without durable subscriptions
                self._durable = False
            raise SourceError(f"the server refused: {headers.get('message', 'it gave no reason')}")


async def _read(connection: TcpInput, silence: float | None) -> bytes:
    async with time_limit(silence, "the server was silent for {:g} s".format):
        return await connection.read()


async def _send_heartbeats(transport: LibraryTransport, interval: float) -> None:
    while interval:
        await asyncio.sleep(interval)
        transport.send(b"\n")


async def _close(connection: TcpInput) -> None:
    """Sends DISCONNECT and waits for the server to close, as a reset could lose the last acknowledgement."""
    try:
        with suppress(OSError):
            if not connection.transport.is_closing():
                connection.transport.write(b"DISCONNECT\n\n\0")
                async with asyncio.timeout(CLOSE_TIMEOUT):
                    while await connection.read():
                        pass
    finally:
        connection.transport.abort()
