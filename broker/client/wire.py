"""Parses and writes the client's side of the line protocol, with no I/O.

Lines that it does not know are skipped. Nothing that a caller passes can end its line, or pass for an option.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal, NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from seshat.filters.encoding import encode_message
from seshat.filters.errors import HeaderError
from seshat.filters.headers import encode_headers
from seshat.overlay.topics import glob_list, is_glob_list, is_topic

from ..common.errors import BrokerError

MAX_LINE = 256 << 20  # a call's answer may quote messages
MAX_MESSAGE = 1 << 30  # no broker can be set to take more

_HEADER = re.compile(rb"MSG ([0-9]{1,19}) (\S+) (\S+) ([0-9]{1,19})(?: [^\n]*)?\n")
_NUMBER = re.compile(r"[0-9]{1,19}")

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


class Message(Struct, frozen=True, gc=False, repr_omit_defaults=True):
    """A message that was delivered. `body` is the bytes that were published, or the selected fields.

    A subscription that follows keys also yields notices, whose `event` is another and whose body is empty.
    """

    position: int
    topic: str
    body: bytes
    attempt: int = 1  # above 1 if its group has handed it out before
    headers: dict[str, str] = {}
    key: tuple[str, ...] | None = None
    event: Literal["message", "gone", "live", "reset"] = "message"
    reason: str | None = None  # why the key has gone: left, removed or expired
    names: tuple[str, ...] = ()  # in a subscription with a list of queries, those that it matches

    def __hash__(self) -> int:
        return hash((self.position, self.topic, self.body))


class MessageMeta(Struct, frozen=True):
    """A `META` line, which says more about the message after it."""

    attempt: int = 1
    headers: dict[str, str] = {}
    key: tuple[str, ...] | None = None


_decode_meta = msgspec.json.Decoder(MessageMeta).decode
_decode_key = msgspec.json.Decoder(tuple[str, ...]).decode


class Receipt(Struct, frozen=True, kw_only=True):
    """The outcome of publishing some messages. `position` is that of the last one accepted, or 0."""

    accepted: int = 0
    rejected: int = 0  # malformed or too large
    refused: int = 0  # not permitted or not admitted
    duplicates: int = 0
    position: int = 0
    errors: tuple[BrokerError, ...] = ()  # the broker's reasons; one may stand for many messages


class GapError(BrokerError):
    """A gap: messages may be missing from position `first` to `last`. An unknown bound is None."""

    def __init__(self, first: int | None, last: int | None) -> None:
        start = "" if first is None else f" from position {first}"
        end = "" if last is None else f" to position {last}"
        super().__init__("gap", f"messages{start}{end} may be missing: the broker cannot replay them")
        self.args = first, last
        self.first = first
        self.last = last


class Reply(NamedTuple):
    """A `+OK` line, or with a code, an `-ERR` line."""

    text: str
    code: str | None = None


class BrokerWarning(NamedTuple):
    """A `-WARN` line, or if final, a `-BYE` line."""

    code: str
    text: str
    final: bool = False


class PositionReached(NamedTuple):
    """A `POS` line: every match up to this position has been sent."""

    position: int


Event = list[Message] | Reply | BrokerWarning | PositionReached


class ReplyReader:
    """Parses what a broker sends in framed mode, a whole read at a time."""

    def __init__(self) -> None:
        self.names_of: Callable[[bytes], tuple[str, ...]] | None = None  # translates a MSG line's names
        self._unfinished = bytearray()
        self._needed = 0  # the whole size of an unfinished message; 0 for an unfinished line
        self._meta: MessageMeta | None = None  # of the next message

    def feed(self, data: bytes) -> list[Event]:
        """Return the events that these bytes complete. Consecutive messages come as one list."""
        if self._unfinished:
            self._unfinished += data
            if self._still_unfinished(data):
                return []
            data = bytes(self._unfinished)
        events: list[Event] = []
        at = self._needed = 0
        while True:
            messages, at = self._messages(data, at)
            if messages:
                self._add_messages(messages, events)
            if self._needed or (end := data.find(b"\n", at)) < 0:
                break
            if data.startswith(b"META ", at):
                self._meta = _parse_meta(data[at + 5 : end])
            elif data.startswith((b"GONE ", b"LIVE ", b"RESET "), at):
                self._add_messages([_parse_notice(data[at:end])], events)
            elif event := _parse_line(data[at:end].decode(errors="replace")):
                events.append(event)
            at = end + 1
        self._unfinished[:] = data[at:]
        return events

    def _add_messages(self, messages: list[Message], events: list[Event]) -> None:
        if meta := self._meta:
            messages[0], self._meta = (
                replace(messages[0], attempt=meta.attempt, headers=meta.headers, key=meta.key),
                None,
            )
        if events and isinstance(events[-1], list):
            events[-1] += messages
        else:
            events.append(messages)

    def _still_unfinished(self, latest: bytes) -> bool:
        if self._needed:
            return len(self._unfinished) < self._needed
        if len(self._unfinished) > MAX_LINE:
            raise _damaged("a line without an end")
        return b"\n" not in latest

    def _messages(self, data: bytes, at: int) -> tuple[list[Message], int]:
        messages: list[Message] = []
        match, available, names_of = _HEADER.match, len(data), self.names_of
        while header := match(data, at):
            position, topic, names, size = header.groups()
            start = header.end()
            end = start + int(size)
            if end >= available:
                if end - start > MAX_MESSAGE:
                    raise _damaged("a message larger than any broker takes")
                self._needed = end + 1 - at
                break
            if data[end] != 0x0A:
                raise _damaged("a message of another size than it announced")
            message = Message(int(position), topic.decode("utf-8", "replace"), data[start:end])
            messages.append(replace(message, names=names_of(names)) if names_of else message)
            at = end + 1
        return messages, at


def fields(text: str) -> dict[str, str]:
    """Parse the `key=value` words of a line."""
    return {key: value for key, equals, value in (word.partition("=") for word in text.split()) if equals}


def numbers(text: str) -> dict[str, int]:
    return {key: int(value) for key, value in fields(text).items() if _NUMBER.fullmatch(value)}


def _parse_line(line: str) -> Event | None:
    kind, _, rest = line.partition(" ")
    word, _, text = rest.partition(" ")
    match kind:
        case "+OK":
            return Reply(rest)
        case "-ERR":
            return Reply(text, code=word)
        case "-WARN" | "-BYE":
            return BrokerWarning(word, text, final=kind == "-BYE")
        case "POS" if _NUMBER.fullmatch(word):
            return PositionReached(int(word))
        case "MSG":  # to skip it would lose a message in silence, and read its body as lines
            raise _damaged("a MSG line that cannot be read")
    return None


def _parse_notice(line: bytes) -> Message:
    with suppress(ValueError, RecursionError):
        match line.decode().split(" ", 5):
            case ["GONE", position, topic, _, reason, key]:
                return Message(int(position), topic, b"", key=_decode_key(key), event="gone", reason=reason)
            case ["LIVE", position, *_]:
                return Message(int(position), "", b"", event="live")
            case ["RESET", *_]:
                return Message(0, "", b"", event="reset")
    raise _damaged("a notice that cannot be read")


def _parse_meta(json: bytes) -> MessageMeta:
    try:
        return _decode_meta(json)
    except (ValueError, RecursionError):
        raise _damaged("a META line that cannot be read") from None


def _damaged(what: str) -> BrokerError:
    return BrokerError("disconnected", f"the broker sent {what}")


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
