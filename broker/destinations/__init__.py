"""Where the matches of saved queries go. A kind of destination is a module here, and a row in KINDS."""

from ..common.errors import keyed
from ..common.kinds import Kind, class_for
from ..config import DestinationSettings
from .base import Destination, Endpoint, Match, iso_time

__all__ = ["Match", "iso_time", "make_destination"]

KINDS = {
    "http": Kind("webhook:Webhook", ("password_env", "token_env")),
    "https": Kind("webhook:Webhook", ("password_env", "token_env", "ca")),
    "smtp": Kind("mail:Mail", ("password_env", "ca")),
    "smtps": Kind("mail:Mail", ("password_env", "ca")),
    "file": Kind("file:File"),
    "sqlite": Kind("sqlite:Sqlite"),
    "postgresql": Kind("postgres:Postgres", ("password_env", "ca"), extra="postgres"),
    "postgres": Kind("postgres:Postgres", ("password_env", "ca"), extra="postgres"),
}


def make_destination(name: str, settings: DestinationSettings) -> tuple[Destination, Endpoint]:
    key = f"destinations.{name}"
    with keyed(f"{key}.url_env: "):
        endpoint = Endpoint(key, settings)
    with keyed(f"{key}."):
        kind = class_for(__name__, KINDS, endpoint.url.scheme, settings)
    with keyed(f"{key}: "):
        return kind(endpoint), endpoint
