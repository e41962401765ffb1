"""Reads `text/event-stream`, as the HTML standard defines it. It does no I/O."""

from collections.abc import Iterator
from typing import NamedTuple

from seshat.filters.encoding import BOM

FIELD_NAME_SIZE = len(BOM + b"data: ")
MAX_TYPE_SIZE = 1000


class ServerEvent(NamedTuple):
    """One event of the stream."""

    type: str  # empty for the default
    data: bytes | None  # None if it was too large to keep


class EventParser:
    """Parses one response, in pieces of any size. An event counts only once a blank line has ended it."""

    def __init__(self, max_size: int, before: "EventParser | None" = None) -> None:
        self.last_id: bytes = before.last_id if before else b""  # as of the last whole event
        self.retry: float = before.retry if before else 0.0  # how long the server asks us to wait for it
        self._max_size = max_size
        self._line = bytearray()  # the start of the next line
        self._after_cr = False
        self._is_first = True
        self._id, self._type, self._size = self.last_id, b"", 0
        self._data: list[bytes] = []

    def feed(self, data: bytes) -> Iterator[ServerEvent]:
        lines = (data.removeprefix(b"\n") if self._after_cr else data).splitlines()
        self._after_cr = data.endswith(b"\r")
        rest = lines.pop() if lines and not data.endswith((b"\r", b"\n")) else b""
        if lines:
            lines[0] = (bytes(self._line) + lines[0]).removeprefix(BOM if self._is_first else b"")
            self._line, self._is_first = bytearray(), False
        if len(self._line) <= self._max_size + FIELD_NAME_SIZE:  # beyond that, it is too large in any case
            self._line += rest
        for line in lines:
            if line:
                self._read_field(line)
            elif event := self._end_event():
                yield event

    def _read_field(self, line: bytes) -> None:
        name, _, value = line.partition(b":")
        value = value.removeprefix(b" ")
        if name == b"data":
            if self._size <= self._max_size:
                self._data.append(value)
            self._size += len(value) + 1
        elif name == b"event":
            self._type = value[:MAX_TYPE_SIZE]
        elif name == b"id" and 0 not in value:
            self._id = value
        elif name == b"retry" and value.isdigit() and len(value) < 10:
            self.retry = int(value) / 1000

    def _end_event(self) -> ServerEvent | None:
        data = b"\n".join(self._data) if self._size <= self._max_size + 1 else None
        event = ServerEvent(self._type.decode(errors="replace"), data)
        self.last_id, self._type, self._data, self._size = self._id, b"", [], 0
        return event if data is None or data.strip() else None  # some servers send empty events as heartbeats
