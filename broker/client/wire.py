"""Writes the client's commands in the line protocol. It does no I/O.

Arguments are checked, so that nothing that a caller passes can end a line early or be read as an option.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import msgspec

from seshat.filters.encoding import encode_message
from seshat.filters.errors import HeaderError
from seshat.filters.headers import encode_headers
from seshat.overlay.topics import glob_list, is_glob_list, is_topic

from ..common.errors import BrokerError

HELLO = b"HELLO 1\n"
BEGIN, START = b"BEGIN\n", b"START\n"
FRAMED = b"MODE framed\n"
PING = b"PING\n"
QUIT = b"QUIT\n"
STATS = b"STATS\n"
SYNC = b"SYNC\n"
UNSUBSCRIBE = b"UNSUBSCRIBE *\n"

_SPACES = str.maketrans("\r\n", "  ")
_UNSENDABLE = re.compile("[\0\x03\x04\ud800-\udfff]")  # a terminal's keys, and what UTF-8 cannot hold

Topics = str | Sequence[str]  # one glob, or several
Select = str | Sequence[str]  # fields, as a list or with commas between them


@dataclass(frozen=True)
class SubscribeCommand:
    """The request that a subscription sends on each of its connections."""

    query: str
    topic: Topics = "*"
    sql: bool = False
    durable: str | None = None
    group: str | None = None
    prefetch: int | None = None
    ack_wait: float | None = None
    attempts: int | None = None
    current: bool = False
    gone: bool = False
    entering: bool = False
    every: float | None = None
    select: Select | None = None
    name: str = ""

    def __post_init__(self) -> None:
        _require(
            is_glob_list(glob_list(self.topic)),
            f"{self.topic!r} is not a topic's name, with * and ? as wildcards",
        )
        _require(not self.query.lstrip().startswith("--"), "a query cannot begin with --")
        if unsendable := _UNSENDABLE.search(self.query):
            raise BrokerError("syntax", f"column {unsendable.end()}: a query cannot hold {unsendable[0]!a}")
        if self.durable is not None:
            _name(self.durable, "a durable subscription")
        if self.group is not None:
            _name(self.group, "a group")

    def subscribe(self, start: str | None) -> bytes:
        words = ["SUBSCRIBE", "--topic", glob_list(self.topic)]
        if self.name:
            words += ["--name", self.name]
        if self.sql:
            words += ["--sql"]
        if self.durable:
            words += ["--durable", "--name", self.durable]
        if self.group:
            words += ["--group", self.group]
        for option, count in (("--prefetch", self.prefetch), ("--attempts", self.attempts)):
            if count is not None:
                words += [option, f"{count:d}"]
        for option, seconds in (("--ack-wait", self.ack_wait), ("--every", self.every)):
            if seconds is not None:
                words += [option, f"{seconds:f}s"]
        words += [f"--{switch}" for switch in ("current", "gone", "entering") if getattr(self, switch)]
        if self.select is not None:
            words += ["--select", _quoted_list(self.select)]
        if start is not None:
            words += ["--from", _word(start, "where to start")]
        return _line(*words, self.query.translate(_SPACES))

    def unsubscribe(self) -> bytes:
        return _line("UNSUBSCRIBE", self.name)

    def ack(self, position: int) -> bytes:
        return _line("ACK", str(self.durable), str(position))


def answer(verb: str, group: str, positions: Iterable[int]) -> bytes:
    return _line(verb, group, *map(str, positions))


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


def chunks(messages: Iterable[bytes | str], size: int, overhead: int = 0) -> Iterator[list[bytes]]:
    """Encode the messages, and group them in lists of about that many bytes, with `overhead` for each."""
    if isinstance(messages, bytes | str):
        raise TypeError("expected several messages, got one")
    chunk, left = [], size
    for message in messages:
        chunk.append(body := encode_message(message) if isinstance(message, str) else message)
        if (left := left - len(body) - overhead - 8) <= 0:
            yield chunk
            chunk, left = [], size
    if chunk:
        yield chunk


def headers(given: Mapping[str, str] | None) -> bytes:
    """Write headers as they follow the size in a PUB."""
    try:
        return b" " + encode_headers(given) if given else b""
    except HeaderError as error:
        raise BrokerError(error.code, str(error)) from None


def publish(bodies: Iterable[bytes], written_headers: bytes = b"") -> bytes:
    return b"".join([b"PUB %d%b\n%b\n" % (len(body), written_headers, body) for body in bodies])


def _line(*words: str) -> bytes:
    return " ".join(words).encode() + b"\n"


def _name(text: str, what: str) -> str:
    _require(is_topic(text), f"{text!r} cannot name {what}: use up to 255 letters, digits, '.', '_' or '-'")
    return text


def _quoted_list(select: Select) -> str:
    text = (select if isinstance(select, str) else ",".join(select)).translate(_SPACES)
    _require(not _UNSENDABLE.search(text), "the fields to select cannot hold control characters")
    quote = "'" if '"' in text else '"'
    _require(quote not in text, "the fields to select may hold one kind of quote, not both")
    return quote + text + quote


def _word(text: str, what: str) -> str:
    _require(text.isprintable() and text.split() == [text], f"expected one word for {what}, got {text!r}")
    return text


def _require(condition: bool, reason: str) -> None:
    if not condition:
        raise BrokerError("syntax", reason)
