"""The `charset` of an HTTP answer. Many servers name one by habit, so the page itself is believed first."""

import codecs
import re
from collections.abc import Awaitable, Callable, Iterator

from ..input import InputOptions
from ..input.compression import Unpacker
from ..input.encodings import MARKING

EVIDENCE = 64  # bytes from the first that is not ASCII
LOOK_BACK = 256  # for a declaration that two reads share
_NAMES_ITS_ENCODING = re.compile(rb"<\?xml\s[^>]{0,200}encoding|\A\xff\xfe|\A\xfe\xff|\0")
_NOT_ASCII = re.compile(rb"[\x80-\xff]")


def codec_of(charset: str | None) -> str | None:
    """None if it is unknown, or says nothing that the bytes do not."""
    try:
        codec = codecs.lookup(InputOptions(encoding=charset).encoding or "ascii").name
    except ValueError:
        return None
    if codec == "ascii" or codec.startswith("utf"):
        return None
    return "cp1252" if codec == "iso8859-1" else codec  # as browsers read it


class Recoder:
    """Converts a page to UTF-8, unless it names its encoding or its first text beyond ASCII is UTF-8."""

    def __init__(self, codec: str, read: Callable[[], Awaitable[bytes]]) -> None:
        self._read = read
        self._decoder = codecs.getincrementaldecoder(codec)(MARKING)
        self._unpacker = Unpacker()
        self._pieces: Iterator[bytes] = iter(())
        self._ended = False
        self._converts: bool | None = None  # until the page shows
        self._before = self._held = b""

    async def read(self) -> bytes:
        """Empty at the end. It is safe to cancel."""
        while True:
            for piece in self._pieces:
                if data := self._recode(piece):
                    return data
            if self._ended:
                return self._recode(b"", final=True)
            data = await self._read()
            self._ended = not data
            self._pieces = self._unpacker.feed(data) if data else self._unpacker.finish()

    def _recode(self, data: bytes, final: bool = False) -> bytes:
        if self._converts is None:
            data = self._judge(self._held + data, final)
        if self._converts:
            return self._decoder.decode(data, final).encode(errors="surrogateescape")
        return data

    def _judge(self, data: bytes, final: bool) -> bytes:
        """Gives all but the start of a character that may be UTF-8."""
        plain = data[: beyond.start()] if (beyond := _NOT_ASCII.search(data)) else data
        rest, self._held = data[len(plain) :][:EVIDENCE], b""
        if _NAMES_ITS_ENCODING.search(self._before + plain + rest):
            self._converts = False
            return data
        try:
            half_a_mark = rest in (b"\xff", b"\xfe") and not final
            if not half_a_mark and codecs.getincrementaldecoder("utf-8")().decode(rest, final):
                self._converts = False
                return data
        except UnicodeDecodeError:
            self._converts = True
            return data
        self._before, self._held = (self._before + plain)[-LOOK_BACK:], rest
        return plain
