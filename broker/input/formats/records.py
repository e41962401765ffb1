"""What the formats other than XML share: text from bytes, lines from text, and batches from records."""

import codecs
import io
import re
from abc import abstractmethod
from collections.abc import Iterator
from typing import NamedTuple

from seshat.filters.batch import Batch
from seshat.filters.encoding import UNDECODED
from seshat.filters.framing import Rejected
from seshat.filters.framing.events import too_large
from seshat.filters.framing.repair import FORBIDDEN
from seshat.filters.scan.document import forbidden

from ..events import Event, InputError, Notice
from .base import Format, Setup

PIECE = 64 << 10  # of input, for each batch
BATCH_SIZE = 1 << 20  # records may be far larger than their input

_FORBIDDEN = re.compile(FORBIDDEN)


class Record(NamedTuple):
    xml: str
    line: int


Item = Record | Rejected | Notice


class TextFormat(Format):
    """A subclass turns text, in which every line end is a line feed, into records."""

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        utf8 = codecs.getincrementaldecoder("utf-8")("surrogateescape")
        self._text = io.IncrementalNewlineDecoder(utf8, translate=True).decode
        self._noticed: set[str] = set()
        self._notices: list[Notice] = []

    @abstractmethod
    def take(self, text: str, final: bool) -> Iterator[Item]: ...

    def make_do(self) -> Iterator[Item]:
        """The patience has run out."""
        return iter(())

    def feed(self, data: bytes) -> Iterator[Event]:
        for start in range(0, len(data), PIECE):
            yield from self._events(self.take(self._text(data[start : start + PIECE], False), False))

    def finish(self) -> Iterator[Event]:
        return self._events(self.take(self._text(b"", True), True))

    def expire(self) -> Iterator[Event]:
        return self._events(self.make_do())

    def notice(self, kind: str, text: str) -> None:
        """Only the first of each kind is passed on."""
        if kind not in self._noticed:
            self._noticed.add(kind)
            self._notices.append(Notice(text))

    def too_large(self, line: int) -> Rejected:
        return Rejected(*too_large(self.setup.message_size), line)

    def _events(self, items: Iterator[Item]) -> Iterator[Event]:
        messages: list[bytes] = []
        size = 0
        try:
            for item in items:
                event = self._message(item) if isinstance(item, Record) else item
                if isinstance(event, bytes):
                    messages.append(event)
                    size += len(event)
                if size > BATCH_SIZE or not isinstance(event, bytes):
                    yield Batch.of(messages)
                    messages, size = [], 0
                if not isinstance(event, bytes):
                    yield event
        except InputError:
            yield Batch.of(messages)
            raise
        while self._notices:
            yield self._notices.pop(0)
        yield Batch.of(messages)

    def _message(self, record: Record) -> bytes | Rejected:
        xml = record.xml
        if not xml.isprintable() and (found := _FORBIDDEN.search(xml)):
            if not self.setup.options.repair:
                return Rejected("bad-xml", _reason_against(found[0]), record.line)
            xml = _FORBIDDEN.sub("\ufffd", xml)
        message = xml.encode()
        return message if len(message) <= self.setup.message_size else self.too_large(record.line)


class LineFormat(TextFormat):
    """A subclass turns lines into records. A line longer than `longest` is dropped, and given as None."""

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.longest = setup.message_size
        self._number = 0
        self._begun: list[str] = []
        self._length = 0

    @abstractmethod
    def line(self, text: str | None, number: int) -> Iterator[Item]: ...

    def end(self) -> Iterator[Item]:
        return iter(())

    def take(self, text: str, final: bool) -> Iterator[Item]:
        *lines, rest = text.split("\n")
        if final and (self._length or rest):
            lines, rest = [*lines, rest], ""
        for line in lines:
            fits = self._length + len(line) <= self.longest
            if self._length:
                line, self._begun, self._length = "".join([*self._begun, line]), [], 0
            self._number += 1
            # Joined files have byte order marks in the middle, and DOS ends a file with Ctrl-Z.
            yield from self.line(line.lstrip("\ufeff").removesuffix("\x1a") if fits else None, self._number)
        self._length += len(rest)
        if rest and self._length <= self.longest:
            self._begun.append(rest)
        if final:
            yield from self.end()


def _reason_against(character: str) -> str:
    if UNDECODED.match(character):
        return "the text is in an unknown encoding; name it with --encoding, or save the file as UTF-8"
    return forbidden(ord(character))
