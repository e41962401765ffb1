"""Frames input that holds nothing but messages: files, sources and HTTP bodies."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ..batch import Batch
from ..encoding import declare_utf8, to_utf8
from ..errors import JsonError, MessageError, NotXmlError
from ..lazy_patterns import lazy_pattern
from ..scan import MAX_DEPTH, Names, offsets
from . import tokens
from .arrays import ArrayStream
from .buffer import TAIL
from .repair import repair_json, repair_xml
from .slow_path import FramingRules, TagWalk
from .splitting import Scope, Wrapper
from .stream import Run, Step

MESSAGE_SIZE = 8 << 20

_TEXT = lazy_pattern(rb"[^<]*")
_WORDS = lazy_pattern(rb"(?:[^<>\n\0]++|[\n\0](?=[^{])|(?!))*+")
_LINE = lazy_pattern(rb"[^\n\0]*")
# The last two are DOS's end of file, and RFC 7464's start of a record.
_BETWEEN_OBJECTS = b",\x0b\x0c\x1a\x1e"
_COMMENT_MARKS = b"/#`"  # the last is that of a code fence


class Context(NamedTuple):
    """What lies around the messages at some point of the input."""

    scope: Scope | None  # of XML that is split
    in_array: bool


class Guess(NamedTuple):
    """The messages of `block[start:end]`, framed on the guess that one starts there."""

    batch: Batch
    start: int
    end: int
    lines: int
    last_line: int  # its length
    tail: bytes  # its last bytes, which may be the next message's byte order mark or indentation
    context: Context


class Framer(ArrayStream):
    """Frames XML and JSON.

    `split` makes each outermost element of that name a message or, if the input starts as JSON, each item of
    the arrays under that key. `repair` replaces forbidden characters.
    """

    def __init__(
        self,
        names: Names,
        *,
        message_size: int = MESSAGE_SIZE,
        depth: int = MAX_DEPTH,
        split: str | None = None,
        repair: bool = False,
    ) -> None:
        super().__init__(names, FramingRules(message_size, depth, repair))
        self._split = split  # until the input's first character shows its format
        self._wrapper: Wrapper | None = None

    def guess(self, block: bytes, next_block: int) -> Guess | None:
        """Frame a later block of the input, from where a message seems to start. Any thread may call it.

        The block may overlap the one that starts at `next_block`. It is framed up to where that one's guess
        will start, so that usually nothing lies between the two.
        """
        context, start = self._context, self._guess_start(block, 0)
        if start < 0 or self._split or (self.split_key and not context.in_array):
            return None
        stop = self._guess_start(block, next_block)
        batch, end, _ = self._run_in(context, block, start, stop if stop >= start else len(block))
        if not batch:
            return None
        lines = offsets.count_lines(block, start, end)
        last_line = end - block.rfind(b"\n", start, end) - 1 if lines else 0
        return Guess(batch, start, end, lines, last_line, block[max(start, end - TAIL) : end], context)

    def adopt(self, guess: Guess) -> bool:
        """Check a guess, and if it was right skip its bytes, so that feeding goes on from its end.

        All input before its start must have been fed, and all events fetched.
        """
        if not (self._between and self.at == self.buffer.end and self._context == guess.context):
            return False
        self.buffer.pass_over(guess.end - guess.start, guess.lines, guess.last_line, guess.tail)
        self.at = self.buffer.end
        self._remember_run(guess.batch)
        return True

    @property
    def _context(self) -> Context:
        return Context(self._wrapper.scope if self._wrapper else None, self.in_array)

    def _guess_start(self, block: bytes, at: int) -> int:
        return self._guess_object(block, at) if self._last_opening else self._guess_element(block, at)

    def _guess_object(self, block: bytes, at: int) -> int:
        """Find a line that starts with "{", or else an object that follows one and opens like the last."""
        if (line := block.find(b"\n{", at, at + len(block) // 8)) >= 0:
            return line + 1
        found = re.compile(rb"\}[\s,\0\x1e]*+(%s)" % re.escape(self._last_opening)).search(block, at)
        return found.start(1) if found else -1

    def _guess_element(self, block: bytes, at: int) -> int:
        """Find a declaration or a start tag such as the last message began with."""
        if self._last_declared:
            return _find_declaration(block, at, len(block))
        start = block.find(b"<" + self._last_root, at)
        while start >= 0 and not self._has_last_root(block, start):
            start = block.find(b"<" + self._last_root, start + 1)
        declaration = _find_declaration(block, at, max(start, 0))  # only some messages may have one
        return start if declaration < 0 else declaration

    def _has_last_root(self, block: bytes, start: int) -> bool:
        tag = tokens.TAG_NAME.match(block, start)
        return tag is not None and self._last_root in (tag[1], b"")

    def _run(self, data: bytes | bytearray, start: int, stop: int) -> Run:
        return self._run_in(self._context, data, start, stop)

    def _run_in(self, context: Context, data: bytes | bytearray, start: int, stop: int) -> Run:
        if self._fast_path and self._wrapper and context.scope:
            return self._fast_path.records(data, start, stop, self._wrapper.record, context.scope)
        if self._fast_path and context.in_array:
            return self._fast_path.objects(data, start, stop)
        return super()._run(data, start, stop)

    def _next(self) -> Iterator[Step]:
        byte = self.buffer.peek(self.at)
        if self._split and byte != b"\xef":  # which starts a byte order mark
            if byte in b"{[":
                self.split_key = self._split
            else:
                self._wrapper = Wrapper(self._split, self.rules.size, self.rules.depth)
                self._record, self._takes_by_pattern = self._wrapper.record, False
            self._split = None
        if self._wrapper and byte in b"{[":
            return self.read_other()
        if byte in _BETWEEN_OBJECTS and (self._last_opening or (byte == b"\x1e" and not self._last_root)):
            self.at += 1
            return iter(())
        return super()._next()

    def read_other(self) -> Iterator[Step]:
        buffer = self.buffer
        if self._wrapper:
            self.at = buffer.skip(_TEXT, self.at)
            return
        yield self.reject(NotXmlError("text stands outside any message"), self.at)
        if not self._last_root:  # with no root to look for, skip only the words, unless a tag ends them
            while (end := buffer.skip(_WORDS, self.at)) >= buffer.end - 1 and not buffer.finished:
                self.at = end
                yield self.need_input(end - len(tokens.NETCONF_MARK))
            self.at = end
            if buffer.peek(end) != b">" and buffer.peek(end, 2) != b"</":
                return
        yield from self.skip_to_message()

    def _at_message(self) -> bool:
        return not self._wrapper or bool(self.buffer.match(self._wrapper.record_start, self.at))

    def _unusual(self) -> Iterator[Step]:
        buffer, wrapper, start = self.buffer, self._wrapper, self.at
        if wrapper and not self._at_message():
            walk = TagWalk(buffer, start, self.rules, one_token=True)
            if not (yield from self._follow(walk)):
                return
            if not self._at_message():
                self.at = walk.at
                token = buffer.slice(start, walk.at)
                try:
                    wrapper.note(declare_utf8(token) if buffer.follows_bom(start) else token)
                except MessageError as error:
                    yield self.reject(error, start)
                return
        yield from super()._unusual()

    def prepare(self, message: bytes) -> bytes:
        wrapper = self._wrapper
        codec = wrapper.scope.codec if wrapper else None
        try:
            return super().prepare(
                wrapper.stand_alone(to_utf8(message, wrapper.scope.codec)) if wrapper else message
            )
        except MessageError:
            if not self.rules.repair:
                raise
        if message.startswith(b"{"):
            return super().prepare(repair_json(message))
        message = repair_xml(message, codec)
        return super().prepare(wrapper.stand_alone(message) if wrapper else message)


class JsonFramer(Framer):
    """Frames JSON alone. Commas and lines of comment may stand between the objects."""

    def check_every_object(self, size: int, depth: int) -> None:
        """Have `prepare` see each value within these limits, even if the scanner alone could accept it."""
        self._fast_path, self._object_limits = None, (size, depth)

    def _run_in(self, context: Context, data: bytes | bytearray, start: int, stop: int) -> Run:
        return self._fast_path.objects(data, start, stop) if self._fast_path else (None, start, False)

    def _next(self) -> Iterator[Step]:
        self.split_key, self._split = self.split_key or self._split, None
        byte = self.buffer.peek(self.at)
        if self.split_key and not self.in_array:
            return super()._next()
        if byte in _BETWEEN_OBJECTS:
            self.at += 1
            return iter(())
        if byte in _COMMENT_MARKS:
            return self._pass(_LINE)
        return self.read_other() if byte == b"<" else super()._next()

    def read_other(self) -> Iterator[Step]:
        yield self.reject(JsonError("expecting an object"), self.at)
        yield from self._pass(_LINE)


def _find_declaration(block: bytes, at: int, stop: int) -> int:
    mark = block.find(b"?", at + 1, stop)  # one byte is found many times faster than several
    return mark if mark < 0 else block.find(b"<?xml ", mark - 1, stop)
