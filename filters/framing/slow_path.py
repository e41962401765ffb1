"""Finds where one message ends, or that it never will. It resumes at any byte and reads none twice.

The walk only matches tags. A message whose tags match is then checked as a whole, by the scanner or lxml.
It never looks past the size limit, so what it knows of an oversized message does not depend on the reads.
"""

import re
from collections import deque
from collections.abc import Generator, Iterator
from typing import NamedTuple

from ..errors import MessageError
from ..lazy_patterns import lazy_pattern
from ..scan.document import forbidden, too_deep, too_large
from . import tokens
from .buffer import MORE, PAUSE, STRIDE, Buffer, Stop
from .tokens import CDATA, CLOSERS, COMMENT, DECLARATION, DOCTYPE, END_TAG, INSTRUCTION, START_TAG

Steps = Iterator[Stop | MessageError]

_NAME_REST = lazy_pattern(tokens.NAME_REST)
_DECLARATION_STARTS = [b"<?xml" + space for space in (b" ", b"\t", b"\r", b"\n")]
_IN_DECLARATION = lazy_pattern(rb"[^?<]*")
_IN_DOCTYPE = lazy_pattern(rb"""[^"'<>\[\]]*""")
_ON_THIS_LINE = {quote: lazy_pattern(rb"[^\n\0%s]*" % quote) for quote in (b'"', b"'")}
_IN_LITERAL = {quote: lazy_pattern(rb"[^<%s]*" % quote) for quote in (b'"', b"'")}


class FramingRules(NamedTuple):
    size: int
    depth: int
    repair: bool


class OpenTag(NamedTuple):
    start: int
    name: bytes


class TagWalk:
    """Walks through one message's tags, or through a comment or instruction that stands between messages.

    When `steps` ends, that lies between `start` and `at`. An error is yielded again and again, except that
    one for a limit ends once `move_to` has lifted it. With `one_token`, it ends after one tag or section.
    """

    def __init__(self, buffer: Buffer, start: int, rules: FramingRules, *, one_token: bool = False) -> None:
        self.start = self.at = start
        self.token = start  # all before this has been read in whole tokens
        self.open: deque[OpenTag] = deque()
        self.is_message = False
        self.after_wrong_end_tag = False
        self._buffer, self._rules = buffer, rules
        self._patterns = tokens.patterns(rules.repair)
        self._work = 0
        self.steps = self._guarded(self._one_token() if one_token else self._message())

    def move_to(self, start: int) -> bool:
        """Become the walk of the element that starts at a position, if that element is still open.

        Messages that follow a cut-off one look like its children. If they are cut off too, all that was
        learnt about them holds, and a flood of them takes linear time.
        """
        while self.open and self.open[0].start < start:
            self.open.popleft()
        if not self.open or self.open[0].start > start:
            return False
        self.start = start
        return True

    def peek(self, at: int, length: int = 1) -> bytes:
        return self._buffer.slice(at, min(at + length, self._limit))

    @property
    def _limit(self) -> int:
        return self.start + self._rules.size

    @property
    def _end(self) -> int:
        return min(self._buffer.end, self._limit)

    def _guarded(self, steps: Steps) -> Steps:
        try:
            yield from steps
            return
        except MessageError as error:
            fault = error.with_traceback(None)
        while True:
            yield fault

    def _more(self) -> Steps:
        seen = self._end
        while self._end == seen:
            yield too_large(self._rules.size) if self._buffer.end > seen else MORE

    def _skip(self, pattern: re.Pattern[bytes]) -> Generator[Stop | MessageError, None, bytes]:
        """Move past a run of single bytes, and return the one that ends it."""
        self._work += 1
        if self._work % STRIDE == 0:
            yield PAUSE
        while True:
            self.at = self._buffer.skip(pattern, self.at, self._limit)
            if self.at < self._end:
                return self._buffer.peek(self.at)
            yield from self._more()

    def _peek(self, at: int) -> Generator[Stop | MessageError, None, bytes]:
        while at >= self._end:
            yield from self._more()
        return self._buffer.peek(at)

    def _kind(self) -> Generator[Stop | MessageError, None, bytes]:
        while (kind := tokens.kind_of(self.peek(self.at, 9))) is None:
            yield from self._more()
        return kind

    def _message(self) -> Steps:
        if tag := self._buffer.match(self._patterns.root, self.at, self._limit):
            self.is_message = True
            self.at += len(tag[0])
            if not tag[0].endswith(b"/>"):
                self.open.append(OpenTag(self.start, bytes(tag[1])))
        else:
            yield from self._through_root()
        while self.open:
            yield from self._content()

    def _through_root(self) -> Steps:
        """Read to the end of the root's start tag, or of a comment or instruction that stands alone."""
        while (kind := (yield from self._kind())) != START_TAG:
            if self.is_message and kind not in (DOCTYPE, COMMENT, INSTRUCTION):
                self.token -= 1  # reading may resume at this very token
                raise MessageError("the message is cut off before its root element")
            if kind not in (DECLARATION, DOCTYPE, COMMENT, INSTRUCTION):
                raise MessageError("an end tag closes nothing" if kind == END_TAG else "expected a start tag")
            self.is_message |= kind in (DECLARATION, DOCTYPE)
            yield from self._markup(kind)
            if not self.is_message:
                return
            self.token = self.at
            yield from self._skip(tokens.SPACES)
            self.token = self.at
        self.is_message = True
        yield from self._start_tag()

    def _one_token(self) -> Steps:
        kind = yield from self._kind()
        if kind == END_TAG:
            yield from self._end_tag()
        else:
            yield from self._start_tag() if kind == START_TAG else self._markup(kind)

    def _content(self) -> Steps:
        """Read as far as the patterns can, and then one token byte by byte."""
        buffer, opened, rules, patterns = self._buffer, self.open, self._rules, self._patterns
        while opened:
            self._work += 1
            if self._work % STRIDE == 0:
                yield PAUSE
            pattern = patterns.content if len(opened) < rules.depth else patterns.deepest
            found = buffer.match(pattern, self.at, self._limit)
            if not found or found.end() == found.start():
                break
            self.token = self.at = buffer.base + found.end()
            if (tag := found.lastgroup) == "start":
                opened.append(OpenTag(buffer.base + found.start(tag) - 1, bytes(found[tag])))
            elif tag == "end":
                self._close(found[tag])
        else:
            return
        self.token = self.at
        if buffer.match(patterns.unfinished, self.at, self._limit):
            yield from self._more()
        else:
            yield from self._inner_token()

    def _inner_token(self) -> Steps:
        kind = yield from self._kind()
        if kind == START_TAG:
            while len(self.open) >= self._rules.depth:
                yield too_deep(self._rules.depth)
            yield from self._start_tag()
        elif kind == END_TAG:
            self._close((yield from self._end_tag()))
        elif kind in (DECLARATION, DOCTYPE):
            raise MessageError("the message is cut off by the start of another")
        else:
            yield from self._markup(kind)

    def _close(self, name: bytes) -> None:
        if name != self.open[-1].name:
            self.after_wrong_end_tag = True
            raise MessageError(f"</{shown(name)}> does not close <{shown(self.open[-1].name)}>")
        self.open.pop()

    def _end_tag(self) -> Generator[Stop | MessageError, None, bytes]:
        start = self.at = self.at + 2
        yield from self._skip(_NAME_REST)
        name = self._buffer.slice(start, self.at)
        if (yield from self._skip(tokens.SPACES)) != b">":
            raise MessageError(f"the tag </{shown(name)} is not closed")
        self.at += 1
        return name

    def _start_tag(self) -> Steps:
        """Read a start tag. A root's is read past its flaws if possible, so its children stay inside it."""
        start, self.at = self.at, self.at + 1
        yield from self._skip(_NAME_REST)
        name, quote, is_root = self._buffer.slice(start + 1, self.at), b"", not self.open
        flaw: MessageError | None = None
        after = self.at
        while (byte := (yield from self._skip(self._patterns.in_tag[quote]))) != b">":
            if byte == b"<":
                if not (quote and is_root and (yield from self._value_ends_well(quote))):
                    raise flaw or MessageError(f"the tag <{shown(name)} is not closed")
                quote = b""
                flaw = flaw or MessageError("an attribute's value holds a <, which must be written &lt;")
            elif byte not in b"\"'":
                flaw = flaw or forbidden(byte[0])
                if byte == b"\0" or not is_root:  # a NUL separates messages
                    raise flaw
            elif quote:
                quote = b""
            elif not is_root or self._buffer.slice(after, self.at).rstrip().endswith(b"="):
                quote = byte  # any other opens no value, like the last one in a='it's'
            after = self.at = self.at + 1
        self.at += 1
        if self._buffer.peek(self.at - 2) != b"/":
            self.open.append(OpenTag(start, name))
            if flaw:
                raise flaw

    def _value_ends_well(self, quote: bytes) -> Generator[Stop | MessageError, None, bool]:
        """Tell a root whose attribute holds a "<" from one that was cut off by the next message."""
        if self._buffer.peek(self.at - 1) in b"\n\0":
            return False
        closed = (yield from self._skip(_ON_THIS_LINE[quote])) == quote
        return closed and (yield from self._peek(self.at + 1)) in b" \t\r\n/>"

    def _markup(self, kind: bytes) -> Steps:
        if kind in (COMMENT, CDATA):
            self.at = yield from self._past(CLOSERS[kind], self.at + len(kind))
        elif kind == INSTRUCTION:
            yield from self._instruction()
        elif kind == DECLARATION:
            yield from self._declaration()
        elif kind == DOCTYPE:
            yield from self._doctype()
        else:
            byte = self._buffer.peek(self.at)
            raise MessageError(_STRAY[byte]) if byte in _STRAY else forbidden(byte[0])

    def _past(self, closer: bytes, start: int) -> Generator[Stop | MessageError, None, int]:
        while (found := self._buffer.find(closer, start)) < 0 or found + len(closer) > self._end:
            yield from self._more()
        return found + len(closer)

    def _instruction(self) -> Steps:
        """Read an instruction. Outside a root, one that holds a declaration is taken for cut off."""
        end = yield from self._past(b"?>", self.at + 2)
        if not self.open and any(0 <= self._buffer.find(each, self.at) < end for each in _DECLARATION_STARTS):
            raise MessageError("a <? is not closed by ?>")
        self.at = end

    def _declaration(self) -> Steps:
        self.at += 2
        while (yield from self._skip(_IN_DECLARATION)) == b"?":
            self.at += 1
            if (yield from self._peek(self.at)) == b">":
                self.at += 1
                return
        raise MessageError("a <? is not closed by ?>")

    def _doctype(self) -> Steps:
        self.at += len(DOCTYPE)
        in_subset = False
        while (byte := (yield from self._skip(_IN_DOCTYPE))) != b">" or in_subset:
            if byte == b"<":
                kind = yield from self._kind()
                if in_subset and kind in (COMMENT, INSTRUCTION):
                    yield from self._markup(kind)
                    continue
                if not in_subset or kind == DOCTYPE or self._buffer.peek(self.at, 2) != b"<!":
                    raise MessageError("the DOCTYPE is not closed")
            elif byte in b"\"'":
                yield from self._literal(byte, in_subset)
            elif byte != b">":
                in_subset = byte == b"["
            self.at += 1
        self.at += 1

    def _literal(self, quote: bytes, may_hold_markup: bool) -> Steps:
        self.at += 1
        while (yield from self._skip(_IN_LITERAL[quote])) != quote:
            if not may_hold_markup or (yield from self._kind()) in (DECLARATION, DOCTYPE):
                raise MessageError("the DOCTYPE is not closed")
            self.at += 1


def shown(name: bytes) -> str:
    return name[:60].decode(errors="replace")


_STRAY = {
    b"<": "a < starts no tag; in text it must be written &lt;",
    b"&": "an & starts no reference; in text it must be written &amp;",
    b"]": "]]> may not stand in text",
}
