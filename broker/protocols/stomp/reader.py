"""Reads a client's frames. It does no I/O, resumes at any byte, and never searches the same bytes twice."""

import re
from array import array
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from seshat.filters.batch import Batch, bad_messages
from seshat.filters.encoding import charset_in, transcode_message
from seshat.filters.errors import MessageError
from seshat.filters.headers import encode_headers
from seshat.filters.scan import Names

from ...common.errors import BrokerError
from ...config import Limits

OPENING = ("CONNECT", "STOMP")
MAX_RUN_SIZE = 256 << 10  # the most bytes of input in one batch
MAX_RUN_FRAMES = 2000  # the most frames in one batch
SHORT_HEAD = 200
FRAME_HEADERS = ("destination", "receipt", "transaction", "content-length", "content-type")

_BETWEEN = re.compile(rb"[\r\n\0]*")
_HEAD_END = re.compile(rb"\n\r?\n|\0")
_ESCAPE = re.compile(r"\\.?", re.DOTALL)
_ESCAPES = {"1.1": {"\\\\": "\\", "\\c": ":", "\\n": "\n"}}
_ESCAPES["1.2"] = {**_ESCAPES["1.1"], "\\r": "\r"}


class StompFrame(NamedTuple):
    """A frame without its body. Of a repeated header, it has the first."""

    command: str
    headers: Mapping[str, str]
    length: int | None
    route: tuple[str | None, ...] | None  # SENDs with the same one may share a batch
    message_headers: bytes = b""  # those of a SEND that go with its message, encoded
    fault: BrokerError | None = None  # what is wrong with them

    @property
    def charset(self) -> str | None:
        """The charset of a SEND's body, unless that is UTF-8."""
        return self.route[-1] if self.route else None

    @property
    def receipt(self) -> str | None:
        return self.headers.get("receipt")

    def required(self, header: str) -> str:
        if header not in self.headers:
            raise BrokerError("syntax", f"{self.command} needs the header {header}")
        return self.headers[header]


@dataclass
class Sends:
    """Consecutive SEND frames with the same destination and charset. `frame` is the first of them."""

    frame: StompFrame
    bodies: list[bytes] = field(default_factory=list)
    headers: list[bytes] = field(default_factory=list)
    receipts: dict[int, str] = field(default_factory=dict)  # by the body's index

    def checked(self, names: Names, limits: Limits) -> tuple[Batch, BrokerError | None]:
        """Scans the bodies. Returns those before the first bad one, and what is wrong with that."""
        batch, fault = Batch.of(self.bodies, self.headers), None
        if self.frame.charset or 0 in batch.data:  # UTF-16 has zeros
            converted = []
            try:
                for body in self.bodies:
                    converted.append(transcode_message(body, self.frame.charset))
            except MessageError as error:
                fault = BrokerError(error.code, str(error))
            batch = Batch.of(converted, self.headers[: len(converted)])
        for index, bad in bad_messages(batch, names, limits.message_size, limits.depth).items():
            reason = (
                f"the body must be one XML message or JSON object: {bad}"
                if bad.code == "bad-xml"
                else str(bad)
            )
            return batch.take(array("I", range(index))), BrokerError(bad.code, reason)
        return batch, fault


class StompReader:
    """Cuts a connection's input into frames, and gathers consecutive SENDs into batches."""

    def __init__(self, *, message_size: int, head_size: int) -> None:
        self.frame: StompFrame | None = None  # the one whose body is awaited, or is at fault
        self._message_size = message_size
        self._head_size = head_size
        self._data = bytearray()
        self._at = 0  # where the head or the body that is being read begins
        self._searched = 0  # its end is not before this

    @property
    def buffered(self) -> int:
        return len(self._data) - self._at

    def feed(self, data: bytes | memoryview) -> None:
        self._data += data

    def next_event(self, version: str | None) -> StompFrame | Sends | None:
        """Returns the next frame or run of SENDs, or None if more input is needed.

        A BrokerError is final, and comes after all earlier frames. There is no `version`
        until CONNECT has settled it.
        """
        sends, stop = None, self._at + MAX_RUN_SIZE
        try:
            while frame := self.frame or self._read_head(version):
                if sends and (
                    frame.route != sends.frame.route or self._at > stop or len(sends.bodies) == MAX_RUN_FRAMES
                ):
                    return sends
                if (body := self._read_body(frame)) is None:
                    break
                if not frame.route:
                    return frame
                sends = sends or Sends(frame)
                if "receipt" in frame.headers:
                    sends.receipts[len(sends.bodies)] = frame.headers["receipt"]
                sends.bodies.append(body)
                sends.headers.append(frame.message_headers)
        except BrokerError:
            if not sends:  # otherwise the next call comes to the same fault
                raise
        del self._data[: self._at]
        self._at, self._searched = 0, max(self._searched - self._at, 0)
        return sends

    def _read_head(self, version: str | None) -> StompFrame | None:
        data = self._data
        if self._at == len(data):
            return None
        if data[self._at] < 32 and (between := _BETWEEN.match(data, self._at)):
            self._at = between.end()
        start = self._at
        found = _HEAD_END.search(data, max(start, self._searched), start + self._head_size)
        if not found:
            if len(data) - start >= self._head_size:
                raise BrokerError(
                    "too-large", f"the headers pass {self._head_size} bytes; see limits.query_length"
                )
            self._searched = len(data) - 2
            return None
        head, body_start = bytes(data[start : found.start()]), found.end()
        if not data[found.start()]:  # the specification's own examples leave the blank line out
            if not head.endswith(b"\n"):
                raise BrokerError("syntax", "a frame ends in the middle of its headers")
            head, body_start = head[:-1], found.start()
        often_seen = len(head) <= SHORT_HEAD and head.startswith(b"SEND")
        self.frame = (_parse_remembered if often_seen else _parse)(head, version)
        self._at = self._searched = body_start
        return self.frame

    def _read_body(self, frame: StompFrame) -> bytes | None:
        data, start = self._data, self._at
        if frame.fault:
            raise frame.fault
        if frame.length is not None:
            end = start + frame.length
        elif (end := data.find(0, max(start, self._searched))) < 0:
            end = self._searched = len(data)
        if frame.route and end - start > self._message_size:
            raise too_large(self._message_size)
        if not frame.route and end - start > SHORT_HEAD:  # a stray line end is no reason to hang up
            raise BrokerError("syntax", f"{frame.command} takes no body")
        if end >= len(data):
            return None
        if data[end]:
            raise BrokerError(
                "syntax", "no NUL follows the body; content-length counts bytes, not characters"
            )
        if not frame.route and data[start:end].strip():
            raise BrokerError("syntax", f"{frame.command} takes no body")
        self.frame, self._at = None, end + 1
        return bytes(data[start:end])


def too_large(limit: int) -> BrokerError:
    return BrokerError("too-large", f"the message is larger than limits.message_size, {limit} bytes")


def _parse(head: bytes, version: str | None) -> StompFrame:
    try:
        command, *lines = [line.removesuffix("\r") for line in head.decode().split("\n")]
    except UnicodeDecodeError:
        raise BrokerError("syntax", "a frame's headers must be UTF-8") from None
    if not version and command not in OPENING:
        raise BrokerError("syntax", "this port speaks STOMP, and the first frame must be CONNECT")
    headers: dict[str, str] = {}
    for number, line in enumerate(lines, 1):
        name, colon, value = line.partition(":")
        if not (name and colon):
            raise BrokerError("syntax", f"header {number} is not written name:value")
        if "\\" in line and version:  # the opening frame has no escapes
            name, value = _unescaped(name, version), _unescaped(value, version)
        headers.setdefault(name, value)
    length = headers.get("content-length")
    if length is not None and not re.fullmatch(r" *[0-9]{1,18} *", length):
        raise BrokerError("syntax", "content-length must be a number of bytes")
    charset = charset_in(headers["content-type"]) if "content-type" in headers else None
    size = None if length is None else int(length)
    if command != "SEND":
        return StompFrame(command, headers, size, None)
    route = headers.get("destination"), headers.get("transaction"), charset
    try:
        own = encode_headers({name: text for name, text in headers.items() if name not in FRAME_HEADERS})
    except MessageError as error:
        return StompFrame(command, headers, size, route, fault=BrokerError(error.code, str(error)))
    return StompFrame(command, headers, size, route, own)


_parse_remembered = lru_cache(4096)(_parse)


def _unescaped(text: str, version: str) -> str:
    try:
        return _ESCAPE.sub(lambda found: _ESCAPES[version][found[0]], text)
    except KeyError as error:
        raise BrokerError(
            "syntax", f"STOMP {version} has no escape {error.args[0]}; write a backslash twice in a header"
        ) from None
