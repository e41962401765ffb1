"""Parses what a broker sends on the line protocol. It does no I/O, and skips lines that it does not know."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from ..common.errors import BrokerError
from .messages import Message

MAX_LINE = 256 << 20  # a call's answer may quote messages
MAX_MESSAGE = 1 << 30  # no broker can be set to take more

_HEADER = re.compile(rb"MSG ([0-9]{1,19}) (\S+) (\S+) ([0-9]{1,19})(?: [^\n]*)?\n")
_NUMBER = re.compile(r"[0-9]{1,19}")


class MessageMeta(Struct, frozen=True):
    """A `META` line, which says more about the message after it."""

    attempt: int = 1
    headers: dict[str, str] = {}
    key: tuple[str, ...] | None = None


_decode_meta = msgspec.json.Decoder(MessageMeta).decode
_decode_key = msgspec.json.Decoder(tuple[str, ...]).decode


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
