"""Frames input that holds nothing but XML: files, sources and HTTP bodies."""

import re
from collections.abc import Iterator
from typing import NamedTuple, Never

from ..batch import Batch
from ..encoding import BOM, declare_utf8, encode_message, read_declaration, to_utf8
from ..errors import MessageError, NotXmlError
from ..scan import MAX_DEPTH, Names, offsets
from ..scan.document import FORBIDDEN
from . import tokens
from .slow_path import FramingRules, TagWalk
from .splitting import Scope, Wrapper
from .stream import Step, XmlStream

MESSAGE_SIZE = 8 << 20
_SECTION_OR_REFERENCE = (
    r"(?s)<!\[CDATA\[.*?(?:\]\]>|\Z)|<!--.*?(?:-->|\Z)|&#(?:x([0-9a-fA-F]{1,16})|([0-9]{1,16}));"
)

_TEXT = re.compile(rb"[^<]*")
_WORDS = re.compile(rb"[^<>]*")


class Guess(NamedTuple):
    """The messages of `block[start:end]`, framed on the guess that one starts there."""

    batch: Batch
    start: int
    end: int
    lines: int
    tail: bytes  # its last bytes, which may be the next message's byte order mark
    scope: Scope | None


class Framer(XmlStream[Never]):
    """Frames XML.

    `split` makes each outermost element of that name a message. `repair` replaces forbidden characters.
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
        self._wrapper = Wrapper(split, message_size, depth) if split else None
        if self._wrapper:
            self._record, self._shortcut = self._wrapper.record, False

    def guess(self, block: bytes) -> Guess | None:
        """Frame a later block of the input, from where a message seems to start. Any thread may call it."""
        start = block.find(b"<?xml " if self._last_declared else b"<" + self._last_root)
        while start >= 0 and not self._last_declared and not self._bears_last_root(block, start):
            start = block.find(b"<" + self._last_root, start + 1)
        if start < 0:
            return None
        scope = self._wrapper.scope if self._wrapper else None
        batch, end, _ = self._run_in(scope, block, start, len(block))
        if not batch:
            return None
        lines = offsets.count_lines(block, start, end)
        return Guess(batch, start, end, lines, block[end - len(BOM) : end], scope)

    def adopt(self, guess: Guess) -> bool:
        """Check a guess, and if it was right skip its bytes, so that feeding goes on from its end.

        All input before its start must have been fed, and all events fetched.
        """
        scope = self._wrapper.scope if self._wrapper else None
        if not (self._between and self.at == self.buffer.end and scope == guess.scope):
            return False
        self.buffer.pass_over(guess.end - guess.start, guess.lines, guess.tail)
        self.at = self.buffer.end
        self._remember(guess.batch[-1])
        return True

    def _bears_last_root(self, block: bytes, start: int) -> bool:
        tag = tokens.TAG_NAME.match(block, start)
        return tag is not None and self._last_root in (tag[1], b"")

    def _fast_path(self, data: bytes | bytearray, start: int, stop: int) -> tuple[Batch | None, int, bool]:
        return self._run_in(self._wrapper.scope if self._wrapper else None, data, start, stop)

    def _run_in(
        self, scope: Scope | None, data: bytes | bytearray, start: int, stop: int
    ) -> tuple[Batch | None, int, bool]:
        if self._runner and self._wrapper and scope:
            return self._runner.records(data, start, stop, self._wrapper.record, scope)
        return super()._fast_path(data, start, stop)

    def read_other(self) -> Iterator[Step]:
        buffer = self.buffer
        if self._wrapper:
            self.at = buffer.skip(_TEXT, self.at)
            return
        yield self.reject(NotXmlError("text stands outside any message"), self.at)
        if not self._last_root:  # with nothing to go by, words alone are not taken for a message's tail
            while (end := buffer.skip(_WORDS, self.at)) >= buffer.end - 1 and not buffer.finished:
                self.at = end
                yield self.need_input()
            self.at = end
            if buffer.peek(end) == b"<" and buffer.peek(end + 1) != b"/":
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
        message = _repair(message, codec)
        return super().prepare(wrapper.stand_alone(message) if wrapper else message)


def _repair(message: bytes, codec: str | None) -> bytes:
    """Convert a message to UTF-8, with U+FFFD for forbidden characters and for bytes that are none."""
    text = message.decode(codec or read_declaration(message)[0], errors="replace")
    return encode_message(re.sub(_SECTION_OR_REFERENCE, _mend, re.sub(FORBIDDEN, "\ufffd", text)))


def _mend(found: re.Match[str]) -> str:
    if not found.lastindex:  # a section, in which "&#0;" is just text
        return found[0]
    code = int(found[1], 16) if found[1] else int(found[2])
    return "\ufffd" if code > 0x10FFFF or re.match(FORBIDDEN, chr(code)) else found[0]
