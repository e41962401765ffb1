"""Bare XML. It reaches the framer untouched, unless it is UTF-16 or an encoding is given."""

import re
import weakref
from collections.abc import Iterator

from seshat.filters.framing import PATIENCE, Framer
from seshat.filters.scan import encode_message

from ..encodings import Transcoder
from ..events import Event
from .base import Format, Setup

_MARK = re.compile(r"<!\[CDATA\[|\]\]>|<\?xml\s[^<>]{0,200}>")
_UNFINISHED_MARK = re.compile(r"(?:<[^<>]{0,206}|\]\]?)\Z")


class Reader(Format):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        options = setup.options
        self._framer = Framer(
            setup.names,
            message_size=setup.message_size,
            depth=setup.depth,
            split=options.split,
            repair=options.repair,
        )
        weakref.finalize(self, self._framer.close)  # however a source or a request ends
        self._transcoder = Transcoder(options.encoding)
        self._held = ""
        self._in_cdata = False

    @property
    def patience(self) -> float | None:
        return PATIENCE if self._framer.waiting else None

    @property
    def framer(self) -> Framer | None:
        return self._framer if self._transcoder.codec == "utf-8" and not self.setup.options.encoding else None

    @property
    def buffered(self) -> int:
        return self._framer.buffered

    def feed(self, data: bytes) -> Iterator[Event]:
        self._take(data, final=False)
        return self._events()

    def finish(self) -> Iterator[Event]:
        self._take(b"", final=True)
        self._framer.finish()
        return self._events()

    def expire(self) -> Iterator[Event]:
        self._framer.expire()
        return self._events()

    def abandon(self) -> Iterator[Event]:
        return self.finish()  # a message that was cut shows it

    def _events(self) -> Iterator[Event]:
        while (event := self._framer.next_event()) is not None:
            yield event

    def _take(self, data: bytes, final: bool) -> None:
        data = self._transcoder.settle(data, final)
        if self._transcoder.codec and not self.framer:
            text = self._held + self._transcoder.decode(data, final)
            unfinished = None if final else _UNFINISHED_MARK.search(text, max(len(text) - 256, 0))
            self._held = unfinished[0] if unfinished else ""
            text = _MARK.sub(self._redeclare, text.removesuffix(self._held))
            data = text.encode(errors="surrogateescape")
        if data:
            self._framer.feed(data)

    def _redeclare(self, mark: re.Match[str]) -> str:
        """Declarations must say what the bytes have become, but one in a CDATA section is only text."""
        if not mark[0].startswith("<?"):
            self._in_cdata = mark[0] != "]]>"
        elif not self._in_cdata and mark[0].isascii():
            return encode_message(mark[0]).decode()
        return mark[0]
