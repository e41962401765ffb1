"""What every kind of destination is built from: a match, the settings, the base classes and the errors."""

import re
import ssl
from abc import ABC, abstractmethod
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple, Self
from urllib.parse import quote

from seshat.filters.encoding import decode_message

from ..access.tls import client_context
from ..access.users import secret
from ..common.errors import describe
from ..common.scheduler import in_own_thread
from ..config import DestinationSettings, Url

MAX_REASON_LENGTH = 300


class UnavailableError(Exception):
    """The destination may take these matches later, and has asked for `retry_after` seconds at least."""

    def __init__(self, reason: object, retry_after: float = 0.0) -> None:
        super().__init__(reason)
        self.retry_after = retry_after


class RefusedError(Exception):
    """The destination will never take one of these matches, and has taken none of the others."""


class Match(NamedTuple):
    """A message that a saved query matched."""

    user: str
    query: str  # its name
    log: str
    position: int
    time: float
    topic: str
    message: bytes

    @property
    def key(self) -> str:
        """Identifies this match, however often it is sent. It is ASCII without spaces."""
        query = f"{self.user}/{self.query}" if self.user else self.query
        return f"{self.log}:{self.position}:{quote(query)}"

    def headers(self) -> dict[str, str]:
        """Returns the headers that describe it in HTTP and mail. Nothing in them comes from the message."""
        named = {"Key": self.key, "Position": str(self.position), "Time": iso_time(self.time)}
        named |= {"User": quote(self.user), "Query": quote(self.query), "Topic": quote(self.topic)}
        return {f"Seshat-{name}": value for name, value in named.items() if value}

    def as_json(self) -> dict[str, object]:
        text = decode_message(self.message)
        return self._asdict() | {"time": iso_time(self.time), "message": text, "key": self.key}

    def as_row(self) -> tuple[object, ...]:
        """Returns the values of an SQL table's columns: key, owner, query, position, time, topic, message."""
        time, text = iso_time(self.time), decode_message(self.message)
        return self.key, self.user, self.query, self.position, time, self.topic, text


class Endpoint:
    """A destination's settings, with the secrets read from the environment."""

    def __init__(self, key: str, settings: DestinationSettings) -> None:
        self.url = settings.url or Url(secret(f"{key}.url_env", settings.url_env or ""))
        self.timeout = settings.timeout
        self.user, self.password = self.url.user, self.url.password
        if settings.password_env:
            self.password = secret(f"{key}.password_env", settings.password_env)
        self.token = secret(f"{key}.token_env", settings.token_env) if settings.token_env else ""
        self.ca = settings.ca

    def tls(self) -> ssl.SSLContext:
        return client_context(self.ca)

    def reason(self, error: Exception) -> str:
        """Describes an error in one short line without secrets, whatever a library or the receiver said."""
        if isinstance(error, TimeoutError):
            return f"no answer within {self.timeout:g} s"
        text = describe(error) if isinstance(error, OSError) else str(error)
        if not isinstance(error, OSError | RefusedError | UnavailableError):
            text = f"{type(error).__name__}: {text}"
        for hidden in filter(None, (self.password, self.token)):
            text = text.replace(hidden, "***")
        return " ".join(text.split())[:MAX_REASON_LENGTH]


class Destination(ABC):
    """A receiver of matches.

    The constructor takes an `Endpoint`, and raises ValueError for a bad one. Only `send` connects.
    """

    batch_size = 1  # the most matches in one `send`

    @abstractmethod
    async def send(self, matches: Sequence[Match]) -> None:
        """Returns once the receiver has them all. After any error but RefusedError, they are sent again."""

    @abstractmethod
    async def close(self) -> None:
        """Closes any connection. A later `send` makes another."""


class ListDestination(Destination):
    """A destination with a list of recipients, of which some may take a match while others do not."""

    recipients: Sequence[str]

    @abstractmethod
    async def send_to(self, match: Match, recipients: Sequence[str]) -> dict[str, Exception]:
        """Returns an error for each recipient that did not take it. One that concerns them all is raised."""

    @abstractmethod
    def only(self, recipient: str) -> Self:
        """Returns a destination for one of the recipients, with a connection of its own."""

    async def send(self, matches: Sequence[Match]) -> None:
        [match] = matches
        for error in (await self.send_to(match, self.recipients)).values():
            raise error


class BlockingDestination(Destination):
    """A destination whose library blocks, and which therefore works in a thread."""

    batch_size = 1000

    @abstractmethod
    def write(self, matches: Sequence[Match]) -> None:
        """Does the work of `send`."""

    def disconnect(self) -> None:
        """Does the work of `close`."""

    async def send(self, matches: Sequence[Match]) -> None:
        await in_own_thread(lambda: self.write(matches))

    async def close(self) -> None:
        await in_own_thread(self.disconnect)


def iso_time(time: float) -> str:
    return datetime.fromtimestamp(time, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def table_name(given: str | None) -> str:
    """Returns the SQL table to write. A name that passes is safe inside a statement."""
    if given is not None and not re.fullmatch(r"[A-Za-z_]\w{0,62}", given, re.ASCII):
        raise ValueError("table is a name of letters, digits and '_'")
    return given or "seshat_matches"
