"""The source for `mqtt://` and `mqtts://`: a subscription at QoS 1, in a persistent session."""

import asyncio
import re
from typing import Any

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.reasoncodes import ReasonCode
from paho.mqtt.subscribeoptions import SubscribeOptions

from ..bridges.mqtt import MqttConnection
from ..config import SourceSettings
from ..publishing import Intake
from .records import Inbox, RecordSource

_FILTER = re.compile(r"((\+|[^/+#\0]*)/)*(\+|#|[^/+#\0]*)")


class MqttSource(RecordSource):
    """Subscribes to an MQTT topic filter, and acknowledges each message once the root has it."""

    def __init__(self, settings: SourceSettings, name: str, intake: Intake) -> None:
        super().__init__(settings, name, intake)
        self._filter = settings.url.after_host
        if not (self._filter and _FILTER.fullmatch(self._filter)):
            raise ValueError(
                "url: expected a topic filter after the host, as in mqtt://HOST/sensors/+/wind/#"
            )
        self._tls = self.tls() if settings.url.scheme == "mqtts" else None

    async def receive(self, inbox: Inbox) -> None:
        def received(message: MQTTMessage) -> None:
            headers = dict(getattr(message.properties, "UserProperty", ()))
            headers["mqtt-topic"] = message.topic
            inbox.put(bytes(message.payload), headers, (message.mid, message.qos))
            if inbox.full:  # the server's flow control does not cover messages at QoS 0
                connection.pause()
                paused.set_result(None)

        def acknowledge(receipts: list[tuple[int, int]]) -> None:
            if connection.is_open:
                for mid, qos in receipts:
                    connection.client.ack(mid, qos)

        timeout, paused = self.limits.handshake_timeout, asyncio.Future[None]()
        connection = MqttConnection(self.settings.url, self.login, self._tls, timeout, self.group)
        connection.on_message, inbox.acknowledge = received, acknowledge
        try:
            await connection.open()
            self._subscribe(connection)
            while True:
                await connection.wait(paused)
                await inbox.room()
                paused = asyncio.Future()
                connection.resume()
        finally:
            connection.close()

    def _subscribe(self, connection: MqttConnection) -> None:
        """Subscribes without waiting, as the answer may come after all of the session's stored messages."""

        def answered(client: Client, data: None, mid: int, codes: list[ReasonCode], details: Any) -> None:
            if codes[0].is_failure:
                connection.fail(f"the server refused the subscription: {codes[0]}")
                return
            if codes[0].value == 0:
                self.warn("the server grants only QoS 0, so messages can be lost")
            self.up(group=self.group)

        connection.client.on_subscribe = answered
        if connection.is_v5:  # retained messages are not sent again at each reconnection
            options = SubscribeOptions(qos=1, retainHandling=SubscribeOptions.RETAIN_SEND_IF_NEW_SUB)
            connection.client.subscribe(self._filter, options=options)
        else:
            connection.client.subscribe(self._filter, qos=1)
