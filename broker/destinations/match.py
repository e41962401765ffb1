"""A message that a saved query matched."""

from datetime import UTC, datetime
from typing import NamedTuple
from urllib.parse import quote

from seshat.filters.scan.encoding import decode_message


class Match(NamedTuple):
    user: str
    query: str  # its name
    log: str
    position: int
    time: float
    topic: str
    message: bytes

    @property
    def key(self) -> str:
        """The same whenever this match is sent, and for no other. It is ASCII without spaces."""
        query = f"{self.user}/{self.query}" if self.user else self.query
        return f"{self.log}:{self.position}:{quote(query)}"

    def headers(self) -> dict[str, str]:
        """For HTTP and mail. Nothing in them comes from the message."""
        named = {"Key": self.key, "Position": str(self.position), "Time": iso_time(self.time)}
        named |= {"User": quote(self.user), "Query": quote(self.query), "Topic": quote(self.topic)}
        return {f"Seshat-{name}": value for name, value in named.items() if value}

    def as_json(self) -> dict[str, object]:
        return self._asdict() | {
            "time": iso_time(self.time),
            "message": decode_message(self.message),
            "key": self.key,
        }


def iso_time(time: float) -> str:
    return datetime.fromtimestamp(time, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
