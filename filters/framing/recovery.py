"""Finds where reading resumes after a broken message. Closed comments and CDATA sections are skipped."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from ..encoding import BOM
from ..lazy_patterns import lazy_pattern
from .buffer import MORE, PAUSE, STRIDE, Buffer, Stop
from .slow_path import TagWalk
from .tokens import CLOSERS, NAME_PART, NAME_START, NETCONF_MARK, TAG_NAME

MAX_NAME = 256  # of a name, only this much is compared
MARGIN = 32  # more than any other mark is long

MAX_REPEATED = 256  # bytes; longer messages come few enough to the megabyte to be walked one by one
REPEATS_WINDOW = 256 << 10  # bounds the work of one call

_VALUE = lazy_pattern(rb"""(?<=[>"'])([\w .,:+/-]+)""")  # plain text, which means nothing to a walk
_LINE_ENDS = (b"\n", b"\0", NETCONF_MARK, b"\n" + BOM)


class Marks(NamedTuple):
    """What shows that a broken message is over. An XML declaration always does."""

    names: frozenset[bytes] = frozenset()  # a start tag or an end tag with one of these names
    stem: bytes = b""  # a start tag whose name begins so
    record: bytes = b""  # a start tag with this local name
    lines: bool = False  # any start tag at the start of a line
    words: tuple[bytes, ...] = ()  # one of these on a line of its own
    objects: bool = False  # a JSON object at the start of a line


def marks_of(walk: TagWalk) -> Marks:
    if walk.open:
        return Marks(frozenset({walk.open[0].name[:MAX_NAME]}))
    tag = TAG_NAME.match(walk.peek(walk.token, MAX_NAME + 1))
    if not tag:
        return Marks(lines=True)
    cut = walk.peek(walk.token + tag.end()) not in (b" ", b"\t", b"/")
    return Marks(frozenset({tag[1]}), stem=tag[1] if cut else b"", lines=True)


def anchor_of(walk: TagWalk) -> int:
    """Return the position of the root's start tag, or failing that of the walk's current token."""
    return walk.open[0].start if walk.open else walk.token


def ends_with_word(buffer: Buffer, words: tuple[bytes, ...]) -> bool:
    """Whether the last line of the input so far is one of the words."""
    return bool(words and re.search(_word_line(words) + rb"\n\Z", buffer.peek(buffer.end - MARGIN, MARGIN)))


def count_repeats(
    buffer: Buffer, start: int, at: int, looked_at: int, size: int, *, any_values: bool
) -> tuple[int, int]:
    """Count the copies of the broken message `start:at` that follow it, and return where they end.

    Its rejection depended on the input up to `looked_at`. So a copy is rejected alike if as much input after
    it is made of copies too, which is why the last few are not counted. With `any_values`, the words and
    numbers in their text and attributes may differ.
    """
    if start < buffer.base or at - start > MAX_REPEATED or buffer.follows_bom(start):
        return 0, at
    model, data, first = buffer.slice(start, at), buffer.data, at - buffer.base
    parts = _VALUE.split(model) if any_values else [model]
    pattern = b"".join(
        rb"\w++".join(map(re.escape, re.split(rb"\w+", part))) if index % 2 else re.escape(part)
        for index, part in enumerate(parts)
    )
    # Within the size limit, the copies' lengths make no difference.
    end = (
        buffer.skip(re.compile(b"(?:%s|(?!))*+" % pattern), at, at + min(REPEATS_WINDOW, size)) - buffer.base
    )
    tags = model.count(b"<")
    left_out = data.count(b"<", first, min(looked_at - buffer.base + MARGIN, end)) // tags + 2
    count = data.count(b"<", first, end) // tags - left_out
    if count <= 0 or BOM in model:
        return 0, at
    for _ in range(left_out * tags):
        end = data.rfind(b"<", first, end)
    return count, buffer.base + end


class ResumeSearch:
    """Searches for the first mark after `anchor`. When `steps` ends, `at` is there, or at the very end.

    The first `read` bytes of the stream are known to be whole tokens. With `followers`, only a message that
    starts a line counts, because the one before it may still turn out to be well-formed.
    """

    def __init__(
        self, buffer: Buffer, anchor: int, marks: Marks, size: int, *, followers: bool = False
    ) -> None:
        self.at = self.anchor = anchor
        self.read = 0
        self.passed_unclosed = False
        self._buffer, self._marks, self._size, self._followers = buffer, marks, size, followers
        self.steps = self._search()

    @property
    def keep(self) -> int:
        return self.at - MARGIN

    def _search(self) -> Iterator[Stop]:
        buffer, marks = self._buffer, self._marks
        any_name = marks.lines or marks.record
        initials = b"" if any_name else bytes(sorted({name[0] for name in marks.names}))
        pattern = _pattern(initials, marks.words, marks.objects)
        while True:
            for _ in range(STRIDE):
                found = pattern.search(buffer.data, self.at - buffer.base)
                if not found or (found.lastgroup in ("open", "last") and not buffer.finished):
                    self.at = buffer.base + found.start() if found else max(self.at, buffer.end - MARGIN)
                    if buffer.finished:
                        self.at = buffer.end
                        return
                    yield MORE
                elif found["section"]:
                    self.at = buffer.base + found.start()
                    yield from self._section(bytes(found[0]))
                elif self._resumes_at(found):
                    return
            yield PAUSE

    def _resumes_at(self, found: re.Match[bytes]) -> bool:
        buffer = self._buffer
        start, self.at = buffer.base + found.start(), buffer.base + found.end()
        if found["closed"]:
            return not self._followers and bytes(found["closed"]) in self._marks.names
        if found[0] == b"<?":
            if start < self.read:  # one that holds "<?" was probably cut off, and has swallowed messages
                closer = buffer.find(b"?>", self.at)
                if not 0 <= buffer.find(b"<?", self.at) < closer:
                    self.at = max(self.at, closer)
            return False
        if found[0].startswith((b"\n", b"\0")):
            self.at = start + 1
            return True
        if start == self.anchor or found["open"]:
            return False
        if found["name"] and not self._starts_message(start, bytes(found["name"])):
            return False
        self.at = start
        return True

    def _starts_message(self, start: int, name: bytes) -> bool:
        marks = self._marks
        named = name in marks.names or name.rpartition(b":")[2] == marks.record != b""
        named = named or name.startswith(marks.stem or b"<")
        if not (marks.lines or (named and self._followers)):
            return named
        on_own_line = self._buffer.slice(start - len(NETCONF_MARK), start).endswith(_LINE_ENDS)
        return on_own_line or (named and not self._followers)

    def _section(self, opener: bytes) -> Iterator[Stop]:
        """Skip a section. If it never closes, go back into it, by up to the size of a message."""
        buffer, inside = self._buffer, self.at + len(opener)
        self.at = inside
        while (found := buffer.find(CLOSERS[opener], self.at)) < 0:
            if buffer.end - inside > self._size:
                self.at = max(self.at, buffer.end - MARGIN)
            if buffer.final:
                self.passed_unclosed = True
                return
            yield MORE
        self.at = found + 3


@lru_cache(64)
def _pattern(initials: bytes, words: tuple[bytes, ...], objects: bool) -> re.Pattern[bytes]:
    """Compile the marks, for names with those first bytes if any. `open` and `last` may be incomplete."""
    first = b"[%s]" % re.escape(initials) if initials else NAME_START
    name = b"%s(?>%s{0,%d})" % (first, NAME_PART, MAX_NAME - 1)
    tags = rb"/(?P<closed>%s)[ \t\r\n]{0,64}+>|(?:!DOCTYPE\s{1,8})?(?P<name>%s)" % (name, name)
    begun = rb"(?:/|!DOCTYPE\s{1,8})?%s|/%s[ \t\r\n]{1,64}+|\?(?:x|xm|xml)?" % (name, name)
    marks = rb"<(?:(?P<open>(?:%s)\Z)|(?P<section>!--|!\[CDATA\[)|\?xml\s|\?|%s)" % (begun, tags)
    if objects:
        marks += rb'|[\n\0](?=\{[ \t\r\n]{0,16}["}])'
    return re.compile(marks + b"|" + _word_line(words) + rb"(?:\n|(?P<last>\Z))" if words else marks)


@lru_cache
def _word_line(words: tuple[bytes, ...]) -> bytes:
    return rb"\n(?i:%s)[ \t\r]{0,8}" % b"|".join(map(re.escape, words))
