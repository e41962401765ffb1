"""Publishes each match to an MQTT topic at QoS 1. In MQTT 5, its headers are user properties."""

import asyncio
import re
from collections.abc import Sequence
from typing import Any

from paho.mqtt.client import Client
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from ..bridges.mqtt import WINDOW, MqttConnection
from .base import Destination, Endpoint, SomeRefusedError, UnavailableError
from .match import Match

MAX_PACKET_SIZE = (1 << 28) - 1
MAX_STRING_SIZE = (1 << 16) - 1
PACKET_OVERHEAD = 9  # its type and length, the topic's length, and its number
BAD_MESSAGE_CODES = (0x95, 0x99)  # the reason codes "packet too large" and "payload format invalid"
# A server may hang up on these: control characters, and Unicode's noncharacters.
_PLANE_ENDS = "".join(chr(plane << 16 | end) for plane in range(17) for end in (0xFFFE, 0xFFFF))
_FORBIDDEN = re.compile(rf"[\x00-\x1f\x7f-\x9f\ufdd0-\ufdef{_PLANE_ENDS}]+")


class InFlight:
    """Follows the server's answers to one batch of matches."""

    def __init__(self, connection: MqttConnection, timeout: float) -> None:
        self.unanswered: dict[int, int] = {}  # the matches' indices, by their packets' numbers
        self.refused: dict[int, str] = {}
        self._connection, self._timeout = connection, timeout
        self._progress = asyncio.Future[None]()
        connection.client.on_publish = self._answered

    async def fewer_than(self, count: int) -> None:
        """Waits until fewer than `count` matches are unanswered."""
        while len(self.unanswered) >= count:
            self._progress = asyncio.Future()
            await self._connection.wait(self._progress, self._timeout)

    def _answered(self, client: Client, data: None, mid: int, code: ReasonCode, details: Any) -> None:
        if code.value in BAD_MESSAGE_CODES:
            self.refused[self.unanswered[mid]] = str(code)
        elif code.is_failure:  # it stays unanswered, so the wait for it ends with this reason
            self._connection.fail(f"the server did not take the message: {code}")
            return
        del self.unanswered[mid]
        if not self._progress.done():
            self._progress.set_result(None)


class Mqtt(Destination):
    """An MQTT topic. Many matches are sent before their acknowledgements are awaited."""

    batch_size = WINDOW
    idle_timeout = 60.0

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint, self._topic = endpoint, endpoint.url.after_host
        if not re.fullmatch(r"[^+#\0]+", self._topic):
            raise ValueError("url: expected mqtt://HOST[:PORT]/TOPIC, without wildcards")
        self._tls = endpoint.tls() if endpoint.url.scheme == "mqtts" else None
        self._connection: MqttConnection | None = None

    async def send(self, matches: Sequence[Match]) -> None:
        connection = await self._connected()
        packets = await asyncio.to_thread(
            lambda: [self._packet(match, connection.is_v5) for match in matches]
        )
        window = getattr(connection.server, "ReceiveMaximum", WINDOW)
        limit = getattr(connection.server, "MaximumPacketSize", MAX_PACKET_SIZE)
        flight = InFlight(connection, self._endpoint.timeout)
        for index, (body, properties, size) in enumerate(packets):
            if size > limit:  # the server would hang up
                flight.refused[index] = f"the server takes packets of up to {limit:,} bytes"
            else:
                await flight.fewer_than(window)
                sent = connection.client.publish(self._topic, body, qos=1, properties=properties)
                flight.unanswered[sent.mid] = index
        await flight.fewer_than(1)
        if flight.refused:
            raise SomeRefusedError(flight.refused)

    async def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            connection.close()

    async def _connected(self) -> MqttConnection:
        if not (self._connection and self._connection.is_open):
            endpoint = self._endpoint
            self._connection = MqttConnection(endpoint.url, endpoint.login, self._tls, endpoint.timeout)
            await self._connection.open()
        if getattr(self._connection.server, "MaximumQoS", 1) < 1:
            raise UnavailableError("the server does not offer QoS 1")
        return self._connection

    def _packet(self, match: Match, is_v5: bool) -> tuple[bytes, Properties | None, int]:
        """Returns a match's payload and properties, and the size of their packet."""
        body, properties = self._endpoint.body(match), None
        size = PACKET_OVERHEAD + len(self._topic.encode()) + len(body)
        if is_v5:
            properties = Properties(PacketTypes.PUBLISH)
            properties.UserProperty = [
                (_allowed(name), _allowed(text)) for name, text in match.all_headers().items()
            ]
            size += len(properties.pack())
        return body, properties, size


def _allowed(text: str) -> str:
    return _FORBIDDEN.sub(" ", text).encode()[:MAX_STRING_SIZE].decode(errors="ignore")
