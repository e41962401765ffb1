"""A connection to an MQTT server: paho-mqtt's client, driven by the event loop instead of a thread."""

import asyncio
import socket
import ssl
import time
from collections.abc import Callable
from typing import Any, TypeVar

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from ..access.credentials import Credentials
from ..common.scheduler import TIME_SLICE, in_own_thread
from ..config import Url

T = TypeVar("T")

KEEP_ALIVE = 30
CLOSED = "the server closed the connection"
UNSUPPORTED_VERSION = 0x84
SESSION_LIFETIME = 7 * 86_400
WINDOW = 1000  # messages that await their acknowledgement, in either direction


class MqttConnection:
    """One connection, in MQTT 5 if the server knows it, and else in 3.1.1.

    With a `session`, the server keeps messages under that name until they are acknowledged.
    """

    client: Client
    server: Properties  # the limits that the server announced when we connected

    def __init__(
        self, url: Url, login: Credentials, tls: ssl.SSLContext | None, timeout: float, session: str = ""
    ) -> None:
        self.on_message: Callable[[MQTTMessage], None] = lambda message: None
        self._address = url.host, url.port or (8883 if tls else 1883)
        self._login, self._tls, self._timeout, self._session = login, tls, timeout, session
        self._loop = asyncio.get_running_loop()
        self._socket: Any = None
        self._timer: asyncio.TimerHandle | None = None
        self._paused = False
        self._received = 0

    @property
    def is_v5(self) -> bool:
        return self.client.protocol == MQTTProtocolVersion.MQTTv5

    @property
    def is_open(self) -> bool:
        return self._socket is not None

    async def open(self) -> None:
        refusal = await self._connect(MQTTProtocolVersion.MQTTv5)
        if refusal in (CLOSED, UNSUPPORTED_VERSION):  # a server without MQTT 5 does one or the other
            self.close()
            refusal = await self._connect(MQTTProtocolVersion.MQTTv311)
        if refusal:
            raise ConnectionError(
                CLOSED if refusal == CLOSED else f"the server refused the connection: {refusal}"
            )

    def close(self) -> None:
        if self._socket:
            self.client.disconnect()
            self.client.loop_write()
        if sock := self._socket:  # the server is not reading
            self._forget_socket()
            sock.close()

    async def wait(self, answer: asyncio.Future[T], timeout: float | None = None) -> T:
        """Waits for a future that a callback completes. Raises ConnectionError if the connection ends."""
        either: list[asyncio.Future[Any]] = [answer, self._ended]
        async with asyncio.timeout(timeout):
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if not answer.done():
            raise ConnectionError(self._ended.result())
        return answer.result()

    def fail(self, reason: str) -> None:
        """Makes `wait` raise, unless the connection has ended already."""
        if not self._ended.done():
            self._ended.set_result(reason)

    def pause(self) -> None:
        self._paused = True
        self._loop.remove_reader(self._socket)

    def resume(self) -> None:
        self._paused = False
        if self._socket:
            self._loop.add_reader(self._socket, self._read)
            self._read()

    async def _connect(self, version: MQTTProtocolVersion) -> ReasonCode | str | None:
        """Connects, and returns why the server refused that, if it did."""

        def answered(client: Client, data: None, flags: object, code: ReasonCode, server: Any) -> None:
            self.server = server
            answer.set_result(code if code.is_failure else None)

        answer = asyncio.Future[ReasonCode | None]()
        self._ended = asyncio.Future[str]()
        self.client = client = self._new_client(version)
        client.on_connect = answered
        await in_own_thread(lambda: client.connect(*self._address, KEEP_ALIVE, **self._session_options()))
        self._attach(client)
        try:
            return await self.wait(answer, self._timeout)
        except ConnectionError:
            return CLOSED

    def _new_client(self, version: MQTTProtocolVersion) -> Client:
        clean = None if version == MQTTProtocolVersion.MQTTv5 else not self._session
        client = Client(
            CallbackAPIVersion.VERSION2,
            self._session,
            clean,
            protocol=version,
            reconnect_on_failure=False,
            manual_ack=True,
        )
        client.connect_timeout, client.max_inflight_messages = self._timeout, 0
        if self._login.user:
            client.username_pw_set(self._login.user, self._login.password or None)
        if self._tls:
            client.tls_set_context(self._tls)
        return client

    def _session_options(self) -> dict[str, Any]:
        if not (self.is_v5 and self._session):
            return {}
        properties = Properties(PacketTypes.CONNECT)
        properties.SessionExpiryInterval, properties.ReceiveMaximum = SESSION_LIFETIME, WINDOW
        return {"clean_start": False, "properties": properties}

    def _attach(self, client: Client) -> None:
        """Has the event loop serve the client's socket. These callbacks must not run in another thread."""

        def received(client: Client, data: None, message: MQTTMessage) -> None:
            self._received += 1
            self.on_message(message)

        def disconnected(client: Client, data: None, flags: Any, code: ReasonCode, details: object) -> None:
            self.fail(f"{CLOSED}: {code}" if flags.is_disconnect_packet_from_server else CLOSED)

        def while_open(action: Callable[[], object]) -> Callable[..., Any]:
            return lambda *_: self._socket is sock and action()

        loop = self._loop
        if not (sock := client.socket()):
            raise ConnectionError(CLOSED)
        self._socket = sock
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        client.on_message, client.on_disconnect = received, disconnected
        client.on_socket_register_write = while_open(lambda: loop.add_writer(sock, client.loop_write))
        client.on_socket_unregister_write = while_open(lambda: loop.remove_writer(sock))
        client.on_socket_close = while_open(self._forget_socket)
        loop.add_reader(sock, self._read)
        self._keep_alive()

    def _forget_socket(self) -> None:
        self._loop.remove_reader(self._socket)
        self._loop.remove_writer(self._socket)
        self._socket = None
        if self._timer:
            self._timer.cancel()

    def _read(self) -> None:
        """Reads messages for as long as there are any. The library reads only one with each call."""
        deadline = time.perf_counter() + TIME_SLICE
        while self._socket and not self._paused:
            before = self._received
            self.client.loop_read()
            # The event loop cannot see what TLS has decrypted already.
            decrypted = self._tls and self._socket and self._socket.pending()
            if not decrypted and (self._received == before or time.perf_counter() > deadline):
                return

    def _keep_alive(self) -> None:
        self._timer = self._loop.call_later(KEEP_ALIVE / 6, self._keep_alive)
        if self._paused:
            # The library would miss the answer to its ping, and hang up. Any packet shows that we are alive.
            self.client.unsubscribe("seshat-broker/keep-alive")
        else:
            self.client.loop_misc()
