"""The input that a stream holds, and the signals with which its generators stop reading it."""

import re
from enum import Enum
from sys import maxsize
from typing import Final

from ..encoding import BOM
from ..scan import offsets


class Stop(Enum):
    MORE = "the input so far is used up"
    PAUSE = "enough work for one call"


MORE: Final = Stop.MORE
PAUSE: Final = Stop.PAUSE
STRIDE = 2000  # steps of Python between pauses: a few milliseconds
MAX_INDENT = 64  # more counts as none
TAIL = MAX_INDENT + 1  # bytes that are remembered of what has been released

_INDENT = re.compile(rb"\n([ \t]*)\Z")


class Buffer:
    """The part of a stream that is still needed. Positions count from the stream's start."""

    def __init__(self) -> None:
        self.data: bytes | bytearray = b""
        self.base = self.end = 0
        self.finished = False
        self.stalled_at = -1  # where the sender stopped to wait for an answer
        self._counted, self._line, self._line_start = 0, 1, 0
        self._before = b"\n"  # the last few bytes before `base`
        self._absent: dict[bytes, tuple[int, int]] = {}

    @property
    def final(self) -> bool:
        """Whether what is still open at the end will stay so."""
        return self.finished or self.stalled_at == self.end

    def feed(self, data: bytes | memoryview) -> None:
        """Append input. Batches cannot share a bytearray, so that is only for a long message in pieces."""
        if len(self.data) <= 4 * len(data) + 1024:
            self.data = bytes(self.data) + data
        else:
            if isinstance(self.data, bytes):
                self.data = bytearray(self.data)
            self.data += data
        self.end += len(data)

    def release(self, keep: int) -> None:
        """Forget what lies before that position."""
        if keep <= self.base:
            return
        self.line_at(keep)
        self._before = self._tail(keep)
        if isinstance(self.data, bytearray) and keep < self.end:
            del self.data[: keep - self.base]
        else:
            self.data = self.slice(keep, self.end)
        self.base = keep

    def clear(self) -> None:
        """Forget everything, even where an old match still refers to it."""
        if isinstance(self.data, bytearray):
            self.data.clear()
        self.data = b""
        self.base = self._counted = self.end

    def pass_over(self, length: int, lines: int, last_line: int, tail: bytes) -> None:
        """Account for input that was dealt with elsewhere. `last_line` is the length of its last line."""
        self.release(self.end)
        self.base = self._counted = self.end = self.end + length
        self._line += lines
        self._line_start = self.end - last_line if lines else self._line_start
        self._before = (self._before + tail)[-TAIL:]

    def follows_bom(self, at: int) -> bool:
        return self._tail(at).endswith(BOM)

    def indent_of(self, at: int) -> int:
        """Return the length of the white space before a position, if nothing else is on its line."""
        found = _INDENT.search(self._tail(at))
        return len(found[1]) if found else 0

    def _tail(self, at: int) -> bytes:
        return (self._before + self.slice(at - TAIL, at))[-TAIL:]

    def line_at(self, at: int) -> int:
        """Return the number of the line at a position. Positions must be asked for in order."""
        if at > self._counted:
            start, end = self._counted - self.base, at - self.base
            if lines := offsets.count_lines(self.data, start, end):
                self._line += lines
                self._line_start = self.base + self.data.rfind(b"\n", start, end) + 1
            self._counted = at
        return self._line

    def place_of(self, at: int) -> tuple[int, int]:
        """Return the line and the column, in bytes, of a position. They too must be asked for in order."""
        return self.line_at(at), at - self._line_start + 1

    def slice(self, start: int, end: int) -> bytes:
        return bytes(self.data[max(start - self.base, 0) : end - self.base])

    def peek(self, at: int, length: int = 1) -> bytes:
        return self.slice(at, at + length)

    def match(self, pattern: re.Pattern[bytes], at: int, stop: int = maxsize) -> re.Match[bytes] | None:
        return pattern.match(self.data, at - self.base, stop - self.base)

    def skip(self, pattern: re.Pattern[bytes], at: int, stop: int = maxsize) -> int:
        found = pattern.match(self.data, at - self.base, stop - self.base)
        return self.base + found.end() if found else at

    def search(self, pattern: re.Pattern[bytes], at: int, stop: int = maxsize) -> int | None:
        found = pattern.search(self.data, at - self.base, stop - self.base)
        return self.base + found.start() if found else None

    def find(self, closer: bytes, at: int) -> int:
        """Find bytes, or return -1. It remembers where they are not, so all searches take linear time."""
        first, last = self._absent.get(closer, (at, at))
        if not first <= at <= last:
            first = last = at
        found = self.data.find(closer, last - self.base)
        if found >= 0:
            self._absent[closer] = first, self.base + found
            return self.base + found
        self._absent[closer] = first, max(last, self.end - len(closer) + 1)
        return -1
