"""A match of a saved query, and the forms in which destinations write it."""

from datetime import UTC, datetime
from typing import NamedTuple
from urllib.parse import quote

from seshat.filters.encoding import decode_message


class Match(NamedTuple):
    """A message that a saved query matched."""

    user: str
    query: str  # its name
    log: str
    position: int
    time: float
    topic: str
    message: bytes
    event: str = "match"  # or the reason why a key has gone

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


def iso_time(time: float) -> str:
    return datetime.fromtimestamp(time, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
