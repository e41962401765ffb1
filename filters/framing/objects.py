"""Finds where a JSON object ends, or that it never will, and where reading resumes after a broken one.

Both resume at any byte. They only match brackets and quotes: whether an object is valid is decided elsewhere.
"""

import re
from collections.abc import Generator, Iterator
from functools import lru_cache

from ..errors import JsonError, MessageError
from ..lazy_patterns import lazy_pattern
from ..scan.document import objects_too_deep, too_large
from .buffer import MAX_INDENT, MORE, PAUSE, STRIDE, Buffer, Stop

LONGEST_MARK = MAX_INDENT + 16
LEVELS = 4  # of brackets that one pattern passes, so that Python need not look at each
WINDOW = 16 << 10  # bytes that such a pattern may read
STEP = 64  # bytes that it reads in the time of a step of Python

# Before Python 3.11.5, a possessive group ends at the wrong position unless its last choice is `(?!)`.
_CHARACTERS = rb'(?:[^"\\\n\0]++|\\[^\n\0]|(?!))*+'
IN_STRING = lazy_pattern(_CHARACTERS)
STRING = b'"%s"' % _CHARACTERS
# The letters are those of true, false, null, NaN and Infinity. Each of SYNC, PING and QUIT has another.
_FLAT = rb"[-+.,:0-9 \t\r\nEINaefilnrstuy]++|%s" % STRING
_AFTER_PUNCTUATION = rb"(?:(?<=[:,\[])|(?<=[:,] ))"
_FOLLOWS_PUNCTUATION = lazy_pattern(_AFTER_PUNCTUATION)
_WORD = lazy_pattern(rb"[^\s,\]\0]*")
_NO_BRACKET = rb'[^"{}\[\]\n\0]++|%s|\n(?=[ \t]*+["}\]])' % STRING
_NO_BRACKETS = lazy_pattern(b"(?:%s){0,256}" % _NO_BRACKET)
_ON_THIS_LINE = lazy_pattern(rb"[^\n\0]*")
_OPENERS = lazy_pattern(rb"[{\[]*")
_GAP = lazy_pattern(rb"[ \t,]*")
_MARK_BEGUN = lazy_pattern(rb"[\n\0][ \t]*+(?:\xef(?:\xbb\xbf?)?[ \t]*+|[A-Za-z]{0,4}+[ \t\r]*+)\Z")


@lru_cache(64)
def resume_marks(indent: int, words: tuple[bytes, ...]) -> re.Pattern[bytes]:
    """Compile a pattern for the end of a line, if the next one starts a message or is one of the words."""
    alone = [rb"(?i:%s)[ \t\r]{0,8}(?:\n|\Z)" % re.escape(word) for word in words]
    return re.compile(rb"[\n\0](?=%s)" % b"|".join([rb"(?:\xef\xbb\xbf)?[ \t]{0,%d}[{<]" % indent, *alone]))


@lru_cache
def _values(levels: int) -> re.Pattern[bytes]:
    """Compile a pattern for what an object or array may hold, nested no deeper than that."""
    run = b"(?:%s|(?!))*+" % _FLAT
    for _ in range(levels):
        run = rb"(?:%s|\[%s\]|%s\{%s\}|(?!))*+" % (_FLAT, run, _AFTER_PUNCTUATION, run)
    return re.compile(run)


@lru_cache
def _balanced() -> re.Pattern[bytes]:
    """Compile a pattern for any text whose brackets balance, whatever their kind."""
    run = b"(?:%s|(?!))*+" % _NO_BRACKET
    for _ in range(LEVELS):
        run = rb"(?:%s|[{\[]%s[}\]]|(?!))*+" % (_NO_BRACKET, run)
    return re.compile(run)


class ObjectWalk:
    """Walks through one JSON value, which is an object unless it is an item of an array.

    When `steps` ends, the value lies between `start` and `at`. It raises MessageError if it cannot end well:
    an error of a limit, or else a JsonError with `at` on the byte that shows it. It reads no further
    than `stop`.
    """

    def __init__(self, buffer: Buffer, start: int, size: int, depth: int, stop: int | None = None) -> None:
        self.start = self.at = start
        self._buffer, self._size, self._depth = buffer, size, depth
        self._is_stopped = stop is not None and stop < start + size
        self._limit = min(start + size, stop or start + size)
        self._closers = bytearray()
        self._last = b""  # the latest byte that is no white space
        self.steps = self._value()

    def _value(self) -> Iterator[Stop]:
        if (byte := self._buffer.peek(self.at)) not in b'"{[':
            yield from self._skip(_WORD)
            return
        work = 0
        while True:
            if byte == b'"':
                yield from self._string()
            else:
                self._bracket(byte)
            if not self._closers:
                return
            self._last = byte
            while True:
                if work > STRIDE // 2:
                    work = 0
                    yield PAUSE
                passed = self._pass_values()
                work += 1 + passed // STEP
                if passed:
                    continue
                if self.at < min(self._buffer.end, self._limit):
                    break
                yield from self._more()
            byte = self._buffer.peek(self.at)

    def _pass_values(self) -> int:
        """Move past some of what leaves the level as it is, and return its length."""
        pattern = _values(min(LEVELS, self._depth - len(self._closers)))
        start, self.at = self.at, self._buffer.skip(pattern, self.at, min(self._limit, self.at + WINDOW))
        self._last = self._buffer.slice(start, self.at).rstrip()[-1:] or self._last
        return self.at - start

    def _bracket(self, byte: bytes) -> None:
        if byte in b"{[":
            if byte == b"{" and self._closers and not self._may_open():
                raise JsonError("another object starts")
            if len(self._closers) == self._depth:
                raise objects_too_deep(self._depth)
            self._closers += b"}" if byte == b"{" else b"]"
        elif self._closers.pop() != byte[0]:
            raise JsonError("this cannot stand here")
        self.at += 1

    def _may_open(self) -> bool:
        """Whether an object may start here. Refusing early frees the message after a cut-off one."""
        punctuation = b":" if self._closers.endswith(b"}") else b"[,"
        return self._last in punctuation or bool(self._buffer.match(_FOLLOWS_PUNCTUATION, self.at))

    def _string(self) -> Iterator[Stop]:
        self.at += 1
        while (byte := (yield from self._skip(IN_STRING))) == b"\\":
            if self.at + 1 < min(self._buffer.end, self._limit):
                self.at += 1
                break
            yield from self._more()
        if byte != b'"':
            raise JsonError("a string is not closed")
        self.at += 1

    def _skip(self, pattern: re.Pattern[bytes]) -> Generator[Stop, None, bytes]:
        """Move past a run, and return the byte that ends it."""
        while True:
            self.at = self._buffer.skip(pattern, self.at, self._limit)
            if self.at < min(self._buffer.end, self._limit):
                return self._buffer.peek(self.at)
            yield from self._more()

    def _more(self) -> Iterator[Stop]:
        if self._buffer.end > self._limit:
            raise JsonError("it is cut off") if self._is_stopped else too_large(self._size)
        yield MORE


def cause_of(buffer: Buffer, start: int, fault: int, marks: re.Pattern[bytes]) -> MessageError:
    """Ask the JSON parser what is wrong with an object whose walk failed at `fault`."""
    from ..scan.json.parser import check

    follower = buffer.search(marks, start, fault + 1)
    text = buffer.slice(start, fault + 1 if follower is None else follower)
    if follower is None and fault < buffer.end and not text[-1:].isascii():
        text = text[:-1] + b"?"  # the rest of that character may not have come
    try:
        check(text.rstrip(b"\r\n\0"))
    except MessageError as error:
        return error.with_traceback(None)
    return JsonError("expecting an object")


class ObjectSkip:
    """Skips a broken object, up to the next mark. When `steps` ends, `at` is there, or at the very end.

    From the object's own start it also counts brackets. Where they balance, it stops if `in_array`, or if
    another message follows on the same line.
    """

    def __init__(self, buffer: Buffer, at: int, marks: re.Pattern[bytes], *, in_array: bool = False) -> None:
        self.at = at
        self.ran_out = False  # the input ended inside the object
        self._buffer, self._marks, self._in_array = buffer, marks, in_array
        self._depth = 0
        self._pattern = _NO_BRACKETS if buffer.peek(at) in b"{[" else _ON_THIS_LINE
        self.steps = self._search()

    def _search(self) -> Iterator[Stop]:
        buffer = self._buffer
        while True:
            until = self.at + STRIDE * STEP
            for _ in range(STRIDE):
                if self._depth and self._pattern is _NO_BRACKETS:
                    self.at = buffer.skip(_balanced(), self.at, self.at + WINDOW)
                else:
                    self.at = buffer.skip(self._pattern, self.at)
                if not buffer.finished and self._needs_more():
                    yield MORE
                elif self.at == buffer.end:
                    self.ran_out = True
                    return
                elif self._resumes(buffer.peek(self.at)):
                    return
                if self.at > until:
                    break
            yield PAUSE

    def _needs_more(self) -> bool:
        if self._buffer.end - self.at > LONGEST_MARK:
            return False
        rest = self._buffer.slice(self.at, self._buffer.end)
        return rest in (b"", b"\\") or bool(_MARK_BEGUN.match(rest))

    def _resumes(self, byte: bytes) -> bool:
        """Deal with the byte that ended a run, and say whether reading resumes."""
        if self._pattern is _GAP:
            self._pattern = _ON_THIS_LINE
            return byte in b"{<"
        if byte in b"\n\0":
            found = self._buffer.match(self._marks, self.at)
            self._pattern = _NO_BRACKETS if self._pattern is IN_STRING else self._pattern
            self.at += 1
            return bool(found)
        if byte in b"{[":
            start, self.at = self.at, self._buffer.skip(_OPENERS, self.at)
            self._depth += self.at - start
            return False
        self.at += 1
        if byte == b'"':
            self._pattern = _NO_BRACKETS if self._pattern is IN_STRING else IN_STRING
        elif byte in b"}]":
            self._depth -= 1
            if not self._depth:
                self._pattern = _GAP
                return self._in_array
        return False
