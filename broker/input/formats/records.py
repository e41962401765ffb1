"""The base of the formats that convert text to XML records, and the simplest of them, plain text."""

import codecs
import io
import re
from abc import abstractmethod
from collections.abc import Iterator
from typing import NamedTuple

from seshat.filters.batch import Batch
from seshat.filters.encoding import UNDECODED
from seshat.filters.errors import MessageError
from seshat.filters.framing import Rejected
from seshat.filters.scan.document import FORBIDDEN, forbidden, too_large

from .base import Event, Format, FormatSetup, InputError, Notice

PIECE = 64 << 10  # of input, for each batch
BATCH_SIZE = 1 << 20  # records may be far larger than their input

_FORBIDDEN = re.compile(FORBIDDEN)


class XmlRecord(NamedTuple):
    xml: str
    line: int


Item = XmlRecord | Rejected | Notice


class TextFormat(Format):
    """A format whose subclass turns text into records. Every line end in the text is a line feed."""

    def __init__(self, setup: FormatSetup) -> None:
        super().__init__(setup)
        utf8 = codecs.getincrementaldecoder("utf-8")("surrogateescape")
        self._text = io.IncrementalNewlineDecoder(utf8, translate=True).decode
        self._noticed: set[str] = set()
        self._notices: list[Notice] = []

    @abstractmethod
    def take(self, text: str, final: bool) -> Iterator[Item]: ...

    def flush(self) -> Iterator[Item]:
        """Return the records that are held back, because `timeout` has passed."""
        return iter(())

    def feed(self, data: bytes) -> Iterator[Event]:
        for start in range(0, len(data), PIECE):
            yield from self._events(self.take(self._text(data[start : start + PIECE], False), False))

    def finish(self) -> Iterator[Event]:
        return self._events(self.take(self._text(b"", True), True))

    def expire(self) -> Iterator[Event]:
        return self._events(self.flush())

    def notice(self, kind: str, text: str) -> None:
        """Warn the user, once for each kind of warning."""
        if kind not in self._noticed:
            self._noticed.add(kind)
            self._notices.append(Notice(text))

    def too_large(self, line: int) -> Rejected:
        return Rejected.of(too_large(self.setup.message_size), line)

    def _events(self, items: Iterator[Item]) -> Iterator[Event]:
        messages: list[bytes] = []
        size = 0
        try:
            for item in items:
                event = self._message(item) if isinstance(item, XmlRecord) else item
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

    def _message(self, record: XmlRecord) -> bytes | Rejected:
        xml = record.xml
        if not xml.isprintable() and (found := _FORBIDDEN.search(xml)):
            if not self.setup.options.repair:
                return Rejected.of(_error_for(found[0]), record.line)
            xml = _FORBIDDEN.sub("\ufffd", xml)
        message = xml.encode()
        return message if len(message) <= self.setup.message_size else self.too_large(record.line)


class LineFormat(TextFormat):
    """A format whose subclass turns lines into records. It gets None for a line longer than `max_line`."""

    def __init__(self, setup: FormatSetup) -> None:
        super().__init__(setup)
        self.max_line = setup.message_size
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
            fits = self._length + len(line) <= self.max_line
            if self._length:
                line, self._begun, self._length = "".join([*self._begun, line]), [], 0
            self._number += 1
            # Joined files have byte order marks in the middle, and DOS ends a file with Ctrl-Z.
            yield from self.line(line.lstrip("\ufeff").removesuffix("\x1a") if fits else None, self._number)
        self._length += len(rest)
        if rest and self._length <= self.max_line:
            self._begun.append(rest)
        if final:
            yield from self.end()


class PlainTextFormat(LineFormat):
    """Makes a `<line>` of each line that is not blank."""

    def line(self, text: str | None, number: int) -> Iterator[Item]:
        if text is None:
            yield self.too_large(number)
        elif text.strip():
            yield XmlRecord(element("line", text), number)


def _error_for(character: str) -> MessageError:
    return unknown_encoding() if UNDECODED.match(character) else forbidden(ord(character))


def unknown_encoding() -> MessageError:
    return MessageError(
        "the text is in an unknown encoding; name it with --encoding, or save the file as UTF-8"
    )


# Writing XML


def escape(text: str) -> str:
    """Escape markup, and line breaks too, so that a record stays on one line."""
    text = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return text.replace("\r", "&#13;").replace("\n", "&#10;")


def element(name: str, text: str) -> str:
    return f"<{name}>{escape(text)}</{name}>" if text else f"<{name}/>"
