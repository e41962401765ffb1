"""Reads what a broker sends in framed mode, a whole read at a time. Unknown lines are skipped."""

import re
from typing import NamedTuple

from ..common.errors import BrokerError
from .results import Message

LONGEST_LINE = 256 << 20  # a call's answer may quote messages
LARGEST_MESSAGE = 1 << 30  # no broker can be set to take more

_HEADER = re.compile(rb"MSG ([0-9]{1,19}) (\S+) \S+ ([0-9]{1,19})(?: [^\n]*)?\n")
_NUMBER = re.compile(r"[0-9]{1,19}")


class Reply(NamedTuple):
    """`+OK`, or with a code, `-ERR`."""

    text: str
    code: str | None = None


class Notice(NamedTuple):
    """`-WARN`, or if final, `-BYE`."""

    code: str
    text: str
    final: bool = False


class Reached(NamedTuple):
    """`POS`: every match up to here has been sent."""

    position: int


Event = list[Message] | Reply | Notice | Reached


class Reader:
    def __init__(self) -> None:
        self._unfinished = bytearray()
        self._needed = 0  # the whole size of an unfinished message; 0 for an unfinished line

    def feed(self, data: bytes) -> list[Event]:
        """The events that these bytes complete. Messages that follow one another come as one list."""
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
                events.append(messages)
            if self._needed or (end := data.find(b"\n", at)) < 0:
                break
            if event := _parse_line(data[at:end].decode(errors="replace")):
                events.append(event)
            at = end + 1
        self._unfinished[:] = data[at:]
        return events

    def _still_unfinished(self, latest: bytes) -> bool:
        if self._needed:
            return len(self._unfinished) < self._needed
        if len(self._unfinished) > LONGEST_LINE:
            raise _damaged("a line without an end")
        return b"\n" not in latest

    def _messages(self, data: bytes, at: int) -> tuple[list[Message], int]:
        messages: list[Message] = []
        match, available = _HEADER.match, len(data)
        while header := match(data, at):
            position, topic, size = header.groups()
            start = header.end()
            end = start + int(size)
            if end >= available:
                if end - start > LARGEST_MESSAGE:
                    raise _damaged("a message larger than any broker takes")
                self._needed = end + 1 - at
                break
            if data[end] != 0x0A:
                raise _damaged("a message of another size than it announced")
            messages.append(Message(int(position), topic.decode("utf-8", "replace"), data[start:end]))
            at = end + 1
        return messages, at


def fields(text: str) -> dict[str, str]:
    """The `key=value` words of a line."""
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
            return Notice(word, text, final=kind == "-BYE")
        case "POS" if _NUMBER.fullmatch(word):
            return Reached(int(word))
        case "MSG":  # to skip it would lose a message in silence, and read its body as lines
            raise _damaged("a MSG line that cannot be read")
    return None


def _damaged(what: str) -> BrokerError:
    return BrokerError("disconnected", f"the broker sent {what}")
