"""Destinations receive the matches of saved queries. To add a kind, write a module and list it in KINDS."""

from ..common.errors import as_config_error
from ..common.kinds import Kind, class_for
from ..config import DestinationSettings
from .base import Destination, Endpoint, Host
from .match import Match, iso_time

__all__ = ["Match", "iso_time", "make_destination"]

TLS = ("ca", "cert", "key")
BRIDGE = ("password_env", "text", "json")

KINDS = {
    "http": Kind("webhook:Webhook", ("password_env", "token_env", "text", "json")),
    "https": Kind("webhook:Webhook", ("password_env", "token_env", "ca", "text", "json")),
    "smtp": Kind("mail:Mail", ("password_env", "ca", "subject", "text")),
    "smtps": Kind("mail:Mail", ("password_env", "ca", "subject", "text")),
    "file": Kind("file:File", ("text", "json")),
    "topic": Kind("topic:OwnTopic", ("json",)),
    "sqlite": Kind("sqlite:Sqlite"),
    "postgresql": Kind("postgres:Postgres", ("password_env", "ca"), extra="postgres"),
    "postgres": Kind("postgres:Postgres", ("password_env", "ca"), extra="postgres"),
    "kafka": Kind("kafka:Kafka", (*BRIDGE, *TLS, "token_env", "options"), extra="kafka"),
    "mqtt": Kind("mqtt:Mqtt", BRIDGE, extra="mqtt"),
    "mqtts": Kind("mqtt:Mqtt", (*BRIDGE, *TLS), extra="mqtt"),
    "nats": Kind("nats:Nats", (*BRIDGE, *TLS, "token_env"), extra="nats"),
}


def make_destination(
    name: str, settings: DestinationSettings, day_first: bool = False, host: Host | None = None
) -> tuple[Destination, Endpoint]:
    key = f"destinations.{name}"
    endpoint = Endpoint(key, settings, day_first, host)
    with as_config_error(f"{key}."):
        kind = class_for(__name__, KINDS, endpoint.url.scheme, settings)
    with as_config_error(f"{key}: "):
        return kind(endpoint), endpoint
