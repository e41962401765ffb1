"""From bytes to text, for input that does not declare its encoding."""

import codecs
import re

from seshat.filters.scan.encoding import wide_encoding

# Each byte that is no character becomes a lone surrogate, which no message can hold.
MARKING = "seshat-mark"
UNDECODED = re.compile("[\udc80-\udcff]+")

_BOMS = (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE, codecs.BOM_UTF16_BE)


def _mark(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return "".join(chr(0xDC80 | byte) for byte in error.object[error.start : error.end]), error.end


codecs.register_error(MARKING, _mark)


def wide_codec(head: bytes) -> str | None:
    """UTF-16 or UTF-32, by a byte order mark or by the zeros in two ASCII characters."""
    if re.match(rb"[^\0]\0[^\0]\0", head):
        return "utf-16-le"
    if re.match(rb"\0[^\0]\0[^\0]", head):
        return "utf-16-be"
    return wide_encoding(head)


class Transcoder:
    """Decodes a stream in the encoding given, unless it has a byte order mark; failing both, as UTF-8."""

    def __init__(self, encoding: str | None) -> None:
        self.codec: str | None = None  # until the first bytes tell
        self._given = encoding and codecs.lookup(encoding).name
        self._head = b""
        self._decoder: codecs.IncrementalDecoder | None = None

    def settle(self, data: bytes, final: bool) -> bytes:
        """Holds the first bytes back until they show the codec, and then returns them all."""
        if self.codec:
            return data
        data, self._head = self._head + data, b""
        if len(data) < 4 and not final and (b"\n" not in data[1:] or b"\0" in data or data.startswith(_BOMS)):
            self._head = data
            return b""
        if data.startswith(codecs.BOM_UTF8):
            self.codec = "utf-8"
        elif data.startswith((*_BOMS, codecs.BOM_UTF16_LE)) or self._given in (None, "utf-16"):
            self.codec = wide_codec(data) or ("utf-16-le" if self._given else "utf-8")
        else:
            self.codec = "utf-32-le" if self._given == "utf-32" else self._given
        return data

    def decode(self, data: bytes, final: bool = False) -> str:
        data = self.settle(data, final)
        if not self.codec:
            return ""
        self._decoder = self._decoder or codecs.getincrementaldecoder(self.codec)(MARKING)
        return self._decoder.decode(data, final)
