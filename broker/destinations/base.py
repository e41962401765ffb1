"""What every kind of destination is built from: the settings, the base classes and the errors."""

import re
import ssl
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Protocol, Self

from seshat.filters.scan import content_type

from ..access.credentials import Credentials
from ..access.secrets import secret
from ..access.tls import client_context
from ..access.users import Users
from ..common.errors import as_config_error, describe, one_line
from ..common.scheduler import in_own_thread
from ..config import DestinationSettings, Url, flattened
from ..publishing import Intake
from .match import Match
from .template import JsonTemplate, MatchValues, Template

MAX_REASON_LENGTH = 300


class UnavailableError(Exception):
    """A temporary failure. The matches are sent again, after at least `retry_after` seconds."""

    def __init__(self, reason: object, retry_after: float = 0.0) -> None:
        super().__init__(reason)
        self.retry_after = retry_after


class RefusedError(Exception):
    """A permanent failure that one of the matches has caused. The destination has taken none of them."""


class SomeRefusedError(RefusedError):
    """The destination has refused some matches for good, and taken the others. `reasons` is by index."""

    def __init__(self, reasons: dict[int, str]) -> None:
        super().__init__(next(iter(reasons.values())))
        self.reasons = reasons


class Host(Protocol):
    """The broker in which a destination runs, for one that publishes there."""

    intake: Intake
    users: Users
    settings: Mapping[str, DestinationSettings]  # of all its destinations


class Endpoint:
    """A destination's settings, with the secrets read and the templates parsed."""

    def __init__(self, key: str, settings: DestinationSettings, day_first: bool, host: Host | None) -> None:
        self.host = host
        with as_config_error(f"{key}.url_env: "):
            self.url = settings.url or Url(secret(f"{key}.url_env", settings.url_env or ""))
        self.timeout = settings.timeout
        self.ca, self.cert, self.key = settings.ca, settings.cert, settings.key
        self.options = flattened(settings.options)
        self.day_first = day_first
        with as_config_error(f"{key}."):
            self.login = Credentials(self.url, settings)
            self.subject = Template("subject", settings.subject, day_first) if settings.subject else None
            self.text = Template("text", settings.text, day_first) if settings.text else None
            self.json = JsonTemplate("json", settings.json, day_first) if settings.json else None

    def values(self, match: Match) -> MatchValues:
        """Returns the values for the templates. Reading them parses the message, so call it in a thread."""
        return MatchValues(match, self.day_first)

    def body(self, match: Match) -> bytes:
        """Returns the message, or the filled-in template. That may parse it, so call this in a thread."""
        if self.json:
            return self.json.fill(self.values(match))
        return self.text.fill(self.values(match)).encode() if self.text else match.message

    def empty_placeholders(self, match: Match) -> list[str]:
        """Lists the placeholders for which a match has no value. That parses it, so call this in a thread."""
        values = self.values(match)
        templates = [each for each in (self.subject, self.text, self.json) if each]
        placeholders = [each for template in templates for each in template.placeholders]
        return list(dict.fromkeys(each.written for each in placeholders if not each.read(values)))

    def content_type(self, match: Match) -> str:
        if self.json:
            return "application/json"
        return "text/plain; charset=utf-8" if self.text else content_type(match.message)

    def tls(self) -> ssl.SSLContext:
        return client_context(self.ca, self.cert, self.key)

    def reason(self, error: Exception) -> str:
        """Describes an error in one short line without secrets, whatever a library or the receiver said."""
        if isinstance(error, TimeoutError):
            return f"no answer within {self.timeout:g} s"
        text = describe(error) if isinstance(error, OSError) else str(error)
        if not isinstance(error, OSError | RefusedError | UnavailableError):
            text = f"{type(error).__name__}: {text}"
        # Bytes that were not UTF-8 are escaped too, as neither SQLite nor JSON could hold them.
        return one_line(" ".join(self.login.hide(text).split()))[:MAX_REASON_LENGTH]


class Destination(ABC):
    """A receiver of matches.

    The constructor takes an `Endpoint`, and raises ValueError for a bad one. Only `send` connects.
    """

    batch_size = 1  # the most matches in one `send`
    idle_timeout = 2.0  # an idle connection is closed after this, before the other end drops it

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
        """Returns an error for each recipient that did not take it. Raises an error that affects all."""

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
        """Sends the matches, as `send` does, in a thread."""

    def disconnect(self) -> None:
        """Closes any connection, as `close` does, in a thread."""

    async def send(self, matches: Sequence[Match]) -> None:
        await in_own_thread(lambda: self.write(matches))

    async def close(self) -> None:
        await in_own_thread(self.disconnect)


def table_name(given: str | None) -> str:
    """Returns the SQL table to write. A name that passes is safe inside a statement."""
    if given is not None and not re.fullmatch(r"[A-Za-z_]\w{0,62}", given, re.ASCII):
        raise ValueError("table is a name of letters, digits and '_'")
    return given or "seshat_matches"
