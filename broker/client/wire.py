"""What the client writes. Nothing that a caller passes can end its line, or pass for another option."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

import msgspec

from seshat.filters.encoding import encode_message
from seshat.overlay.topics import is_glob, is_topic

from ..common.errors import BrokerError

HELLO = b"HELLO 1\n"
FRAMED = b"MODE framed\n"
PING = b"PING\n"
QUIT = b"QUIT\n"
STATS = b"STATS\n"
SYNC = b"SYNC\n"

_SPACES = str.maketrans("\r\n", "  ")
_UNSENDABLE = re.compile("[\0\x03\x04\ud800-\udfff]")  # a terminal's keys, and what UTF-8 cannot hold


@dataclass(frozen=True)
class Request:
    """What a subscription asks for on each of its connections."""

    query: str
    topic: str = "*"
    sql: bool = False
    durable: str | None = None

    def __post_init__(self) -> None:
        _require(is_glob(self.topic), f"{self.topic!r} is not a topic's name, with * and ? as wildcards")
        _require(not self.query.lstrip().startswith("--"), "a query cannot begin with --")
        if unsendable := _UNSENDABLE.search(self.query):
            raise BrokerError("syntax", f"column {unsendable.end()}: a query cannot hold {unsendable[0]!a}")
        if self.durable is not None:
            _name(self.durable, "a durable subscription")

    def subscribe(self, start: str | None) -> bytes:
        words = ["SUBSCRIBE", "--topic", self.topic]
        if self.sql:
            words += ["--sql"]
        if self.durable:
            words += ["--durable", "--name", self.durable]
        if start is not None:
            words += ["--from", _word(start, "where to start")]
        return _line(*words, self.query.translate(_SPACES))

    def ack(self, position: int) -> bytes:
        return _line("ACK", str(self.durable), str(position))


def auth(user: str, token: str) -> bytes:
    _require(token.isprintable() and bool(token.strip()), "a token is one line of text")
    return _line("AUTH", _word(user, "a user's name"), token)


def topic(name: str) -> bytes:
    return _line("TOPIC", _name(name, "a topic"))


def call(name: str, arguments: Mapping[str, object]) -> bytes:
    try:
        return _line("CALL", _name(name, "a call"), msgspec.json.encode(arguments).decode())
    except UnicodeEncodeError:
        raise BrokerError("syntax", f"the arguments of {name} are not text in UTF-8") from None


def portions(messages: Iterable[bytes | str], size: int) -> Iterator[list[bytes]]:
    """The messages as bytes, in lists that end on reaching that size."""
    if isinstance(messages, bytes | str):
        raise TypeError("expected several messages, got one")
    portion, left = [], size
    for message in messages:
        portion.append(body := encode_message(message) if isinstance(message, str) else message)
        if (left := left - len(body) - 8) <= 0:
            yield portion
            portion, left = [], size
    if portion:
        yield portion


def publish(bodies: Iterable[bytes]) -> bytes:
    return b"".join([b"PUB %d\n%b\n" % (len(body), body) for body in bodies])


def _line(*words: str) -> bytes:
    return " ".join(words).encode() + b"\n"


def _name(text: str, what: str) -> str:
    _require(is_topic(text), f"{text!r} cannot name {what}: use up to 255 letters, digits, '.', '_' or '-'")
    return text


def _word(text: str, what: str) -> str:
    _require(text.isprintable() and text.split() == [text], f"expected one word for {what}, got {text!r}")
    return text


def _require(condition: bool, complaint: str) -> None:
    if not condition:
        raise BrokerError("syntax", complaint)
