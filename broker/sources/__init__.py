"""Sources: input that the broker fetches for itself. To add a kind, write a module and list it in KINDS."""

from ..common.errors import as_config_error
from ..common.kinds import Kind, class_for
from ..config import SourceSettings
from ..publishing import Intake
from .base import Source

TLS = ("ca", "cert", "key")
WEB = (*TLS, "password_env", "token_env", "headers")  # TLS even for http:, as it may redirect to https:
SESSION = ("password_env", "group")

KINDS = {
    "tcp": Kind("tcp:TcpSource"),
    "tls": Kind("tcp:TcpSource", TLS),
    "vtp": Kind("vtp:VtpSource"),
    "udp": Kind("udp:UdpSource"),
    "file": Kind("file:FileSource", ("interval",)),
    "http": Kind("http:HttpSource", (*WEB, "interval")),
    "https": Kind("http:HttpSource", (*WEB, "interval")),
    "ws": Kind("websocket:WebSocketSource", (*WEB, "send")),
    "wss": Kind("websocket:WebSocketSource", (*WEB, "send")),
    "kafka": Kind("kafka:KafkaSource", (*SESSION, *TLS, "token_env", "start", "options"), extra="kafka"),
    "mqtt": Kind("mqtt:MqttSource", SESSION, extra="mqtt"),
    "mqtts": Kind("mqtt:MqttSource", (*SESSION, *TLS), extra="mqtt"),
    "stomp": Kind("stomp:StompSource", (*SESSION, "options"), extra="stomp"),
    "stomps": Kind("stomp:StompSource", (*SESSION, *TLS, "options"), extra="stomp"),
    "nats": Kind("nats:NatsSource", (*SESSION, *TLS, "token_env"), extra="nats"),
}


def make_source(key: str, settings: SourceSettings, name: str, intake: Intake) -> Source:
    """Makes the source for one table of the configuration. Its ConfigError starts with `key`."""
    with as_config_error(f"{key}."):
        kind: type[Source] = class_for(__name__, KINDS, settings.url.scheme, settings)
        return kind(settings, name, intake)
