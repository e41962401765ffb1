"""Takes the items of JSON arrays as messages, in constant memory: at the top level, or under a key."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Never

from ..errors import JsonError, MessageError
from ..lazy_patterns import lazy_pattern
from ..naming import key_name
from ..scan import Names
from .buffer import PAUSE, STRIDE
from .mixed import MessageStream
from .objects import IN_STRING
from .slow_path import FramingRules
from .stream import Rejected, Step

MAX_KEY = 4096  # bytes; a longer one is not the one to split at
MAX_GAP = 4096  # bytes of white space after a "[" that are waited through

_OPENING = lazy_pattern(rb'\[[ \t\r\n]{0,%d}+(?:(?P<item>[-\d"{\[\]tfnN \t\r\n])|\Z)' % MAX_GAP)
_NO_STRING = lazy_pattern(rb'[^"]*')
_BLANK = lazy_pattern(rb"[ \t\r\n]*")


class ArrayStream(MessageStream[Never]):
    """A stream in which arrays may stand between the messages.

    With `split_key`, only the arrays under that key are read, and all around them is dropped unchecked.
    """

    def __init__(self, names: Names, rules: FramingRules) -> None:
        super().__init__(names, rules)
        self.split_key: str | None = None
        self._opened_at = 0, 0  # the line and column of the array that is open

    def reject(self, error: MessageError, start: int) -> Rejected:
        if isinstance(error, JsonError):
            error = error.moved_to(*self.buffer.place_of(start))
        return super().reject(error, start)

    def prepare(self, message: bytes) -> bytes:
        if self.in_array and not message.startswith((b"{", b"<")):
            raise JsonError("expecting an object as the array's item")
        return super().prepare(message)

    def _at_end(self) -> Iterator[Step]:
        if self.in_array:
            self.in_array = False
            error = JsonError("the array is cut off: nothing closes the [", *self._opened_at)
            yield Rejected.of(error, error.line)

    def _next(self) -> Iterator[Step]:
        byte = self.buffer.peek(self.at)
        if self.in_array and byte not in b"{<\xef":
            if byte in b",]":
                self.at, self.in_array = self.at + 1, byte == b","
            else:
                yield from self._other_item()
        elif self.split_key and not self.in_array:
            yield from self._find_key()
        elif byte == b"[" and (found := self.buffer.match(_OPENING, self.at)):
            if found["item"] or self.buffer.finished:
                self._open()
            else:
                yield from self.await_input()
        else:
            yield from super()._next()

    def _other_item(self) -> Iterator[Step]:
        yield from self._skip_rest() if self._in_broken_object() else self._object()

    def _starts_object(self) -> bool | None:
        return True

    def _open(self) -> None:
        self._opened_at = self.buffer.place_of(self.at)
        self.at, self.in_array = self.at + 1, True

    def _find_key(self) -> Iterator[Step]:
        """Move into the next array under the key, or to the end of the input."""
        buffer, work = self.buffer, 0
        while not self.in_array and (self.at < buffer.end or not buffer.finished):
            yield from self._pass(_NO_STRING)
            start, self.at = self.at, min(self.at + 1, buffer.end)
            while True:
                self.at = buffer.skip(IN_STRING, self.at)
                if buffer.peek(self.at, 2) not in (b"", b"\\") or buffer.finished:
                    break
                yield self.need_input(max(start, self.at - MAX_KEY))
            is_wanted = self.at - start < MAX_KEY and self._is_split_key(buffer.slice(start, self.at + 1))
            self.at = min(self.at + 1, buffer.end)
            if is_wanted:
                yield from self._enter_array()
            if (work := work + 1) % STRIDE == 0:
                yield PAUSE

    def _enter_array(self) -> Iterator[Step]:
        yield from self._pass(_BLANK)
        if self.buffer.peek(self.at) == b":":
            self.at += 1
            yield from self._pass(_BLANK)
            if self.buffer.peek(self.at) == b"[":
                self._open()

    def _is_split_key(self, string: bytes) -> bool:
        with suppress(ValueError):
            key = json.loads(string.decode())
            return self.split_key in (key, key_name(key)[0])
        return False

    def _pass(self, run: re.Pattern[bytes]) -> Iterator[Step]:
        """Move past a run of single bytes, however long."""
        while True:
            self.at = self.buffer.skip(run, self.at)
            if self.at < self.buffer.end or self.buffer.finished:
                return
            yield self.need_input()
