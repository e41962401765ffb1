"""A match of a saved query, and the forms in which destinations write it."""

from collections.abc import Iterable
from datetime import UTC, datetime
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import quote

from seshat.filters.encoding import decode_message
from seshat.filters.headers import decode_headers

OWN_PREFIX = "seshat-"
COLUMNS = ("key", "owner", "query", "position", "time", "topic", "message", "event")
ADD_EVENT = "ALTER TABLE {} ADD COLUMN event text NOT NULL DEFAULT 'match'"


class Match(NamedTuple):
    """A message that a saved query matched."""

    user: str
    query: str  # its name
    log: str
    position: int
    time: float
    topic: str
    message: bytes
    headers: bytes = b""  # the message's own, encoded
    event: str = "match"  # or the reason why a key has gone

    @property
    def is_notice(self) -> bool:
        return self.event != "match"

    @property
    def query_key(self) -> str:
        """Identifies its saved query. It is ASCII without spaces."""
        return _query_key(self.user, self.query)

    @property
    def key(self) -> str:
        """Identifies this match, however often it is sent."""
        return f"{self.log}:{self.position}:{_query_key(self.user, self.query)}"

    def description(self) -> dict[str, str]:
        """Returns the `Seshat-` headers. Nothing in them comes from the message."""
        shared = _shared_description(self.time, self.user, self.query, self.topic)
        event = {"Seshat-Event": self.event} if self.is_notice else {}
        return {"Seshat-Key": self.key, "Seshat-Position": str(self.position), **shared, **event}

    def all_headers(self) -> dict[str, str]:
        """Returns the message's own headers and the `Seshat-` ones. A message cannot forge the latter."""
        if not self.headers:
            return self.description()
        own = decode_headers(self.headers).items()
        return {
            name: text for name, text in own if not name.lower().startswith(OWN_PREFIX)
        } | self.description()

    def as_json(self) -> dict[str, object]:
        """Returns the match as the management calls and `.jsonl` files show it."""
        readable = {"time": iso_time(self.time), "message": decode_message(self.message)}
        return self._asdict() | readable | {"headers": decode_headers(self.headers), "key": self.key}

    def as_row(self, columns: int) -> tuple[object, ...]:
        """Returns the row for an SQL table, with the first `columns` of COLUMNS."""
        time, text = iso_time(self.time), decode_message(self.message)
        return (self.key, self.user, self.query, self.position, time, self.topic, text, self.event)[:columns]


def columns_for(matches: Iterable[Match]) -> tuple[str, ...]:
    """Returns the columns to insert. A table needs `event` only once it gets a notice."""
    return COLUMNS if any(match.is_notice for match in matches) else COLUMNS[:-1]


def iso_time(time: float) -> str:
    return datetime.fromtimestamp(time, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


@lru_cache(maxsize=4096)
def _query_key(user: str, query: str) -> str:
    return quote(f"{user}/{query}" if user else query)


@lru_cache(maxsize=4096)
def _shared_description(time: float, user: str, query: str, topic: str) -> dict[str, str]:
    """Returns the headers that a query's matches in one batch have in common."""
    named = {"Time": iso_time(time), "User": quote(user), "Query": quote(query), "Topic": quote(topic)}
    return {f"Seshat-{name}": value for name, value in named.items() if value}
