"""Converts a stream to UTF-8, by the rule that `seshat.filters.encoding` gives."""

import codecs
import re
from collections.abc import Iterator

from seshat.filters.encoding import (
    BOM,
    SELF_EVIDENT_CODECS,
    UTF16_BOMS,
    UTF32_BOMS,
    WIDE_CODECS,
    declare_utf8,
    encoding_declaration,
    find_codec,
    is_utf8,
    wide_codec,
)
from seshat.filters.lazy_patterns import lazy_pattern
from seshat.filters.scan.backend import convert_valid_utf16, replace_declarations

# Enough text to tell UTF-8 from a code page. It stops where a message may end, so that none is delayed.
_FIRST_TEXT = lazy_pattern(rb"[\x80-\xff][^>}\r\n]{0,63}(?P<next>.)?", re.DOTALL)
_NEITHER_MARK_NOR_WIDE = lazy_pattern(rb"[^\0\xef\xfe\xff][^\0]")
_DECLARATION_MARKUP = lazy_pattern(rb"<\?xml\s[^<>]{0,200}>")
_MARKUP = lazy_pattern(rb"<!\[CDATA\[|\]\]>|" + _DECLARATION_MARKUP.pattern)
_UNFINISHED_MARKUP = lazy_pattern(rb"(?:<[^<>]{0,206}|\]\]?)\Z")


def _keep_undecoded(error: UnicodeError) -> tuple[str, int]:
    """Work as `surrogateescape` does, but also for the bytes below 128 that UTF-16 has.

    Only the first byte is kept, for the error message. With the others, it might make valid UTF-8.
    """
    assert isinstance(error, UnicodeDecodeError)
    return chr(0xDC80 | error.object[error.start]) + "\udcff" * (error.end - error.start - 1), error.end


codecs.register_error("seshat-undecoded", _keep_undecoded)


class Transcoder:
    """Converts a stream in one of the input formats to UTF-8. Where the reads fall makes no difference.

    XML that declares its encoding passes unchanged. Bytes that are no character stay invalid, so that they
    cost only the message that holds them. With `charset_is_hint`, the charset is treated as browsers treat
    it, and gives way to text that is valid UTF-8.
    """

    def __init__(
        self, format: str, encoding: str | None, charset: str | None = None, *, charset_is_hint: bool = False
    ) -> None:
        self._encoding = find_codec(encoding) if encoding else None
        if charset and charset_is_hint:
            charset = None if format == "mail" else _hinted_codec(charset)  # each part names its own
        self._charset = charset  # until something overrules it
        self._hint_unchecked = charset_is_hint
        self._declarations = _DeclarationFinder() if format == "xml" else None
        self._decoder: _Decoder | None = None
        self._started = self._beyond_ascii = False
        self._held = b""

    @property
    def passes_through(self) -> bool:
        """Whether it is settled that the rest of the stream needs no conversion."""
        return self._started and not (self._decoder or self._charset)

    def convert(self, data: bytes, final: bool = False) -> bytes:
        """Convert the next bytes. Raises LookupError if they depend on a charset that is unknown."""
        data, self._held = self._held + data, b""
        if not self._started:
            if len(data) < 4 and not (final or _NEITHER_MARK_NOR_WIDE.match(data)):
                self._held = data
                return b""
            data = self._start(data)
        if self._charset:
            return self._check_hint(data, final) if self._hint_unchecked else self._by_charset(data, final)
        if not self._decoder:
            return data
        data = self._recode(data, final)
        return self._declarations.declare_utf8(data, final) if self._declarations else data

    def _start(self, data: bytes) -> bytes:
        """Choose a codec from the first bytes, and return what it is to decode. Without one, all passes."""
        head = data[:4]
        codec, charset = self._encoding, find_codec(self._charset) if self._charset else None
        if head.startswith(BOM):
            codec, self._charset = "utf-8" if codec else None, None
        elif head.startswith((*UTF16_BOMS, *UTF32_BOMS)) or not codec:
            codec = wide_codec(head, charset)
        elif codec in WIDE_CODECS:
            codec = wide_codec(head, codec) or f"{codec}-le"
        if codec or (charset and charset.startswith(SELF_EVIDENT_CODECS)):
            self._charset = None
        elif self._charset:
            codec = charset
        if codec == "utf-16":  # which has a byte order mark
            codec, data = "utf-16-le" if head.startswith(codecs.BOM_UTF16_LE) else "utf-16-be", data[2:]
        self._decoder = _decoder_for(codec) if codec else None
        self._started = True
        return data

    def _check_hint(self, data: bytes, final: bool) -> bytes:
        """Drop the charset if the first text beyond ASCII is valid UTF-8."""
        text = _FIRST_TEXT.search(data)
        start = text.start() if text else len(data)
        converted, rest = self._by_charset(data[:start], final and not text), data[start:]
        if not (text and self._charset):
            return converted + rest
        if not (text["next"] or final):
            self._held = rest
            return converted
        self._hint_unchecked = False
        if is_utf8(text[0], final=not text["next"]):
            self._charset = self._decoder = None
        return converted + self._by_charset(rest, final)

    def _by_charset(self, data: bytes, final: bool) -> bytes:
        """Convert by the charset, up to a declaration that overrules it."""
        converted = []
        for piece, is_declaration in self._split(data, final):
            if self._charset and is_declaration and (found := encoding_declaration(piece)):
                agrees = find_codec(found["encoding"].decode()) == find_codec(self._charset)
                if agrees and self._beyond_ascii:  # later messages may depend on the charset too
                    converted.append(self._recode(declare_utf8(piece)))
                    continue
                converted.append(self._recode(b"", final=True))
                self._charset = self._decoder = None
            if self._charset and not self._decoder and piece.strip():
                raise LookupError(f"the charset {self._charset} is unknown")
            self._beyond_ascii |= not piece.isascii()
            converted.append(self._recode(piece))
        if self._declarations and not self._charset:
            converted.append(self._declarations.unfinished)
        return b"".join(converted) + self._recode(b"", final)

    def _split(self, data: bytes, final: bool) -> Iterator[tuple[bytes, bool]]:
        return self._declarations.split(data, final) if self._declarations else iter([(data, False)])

    def _recode(self, data: bytes, final: bool = False) -> bytes:
        return self._decoder.to_utf8(data, final) if self._decoder else data


class _Decoder:
    """Converts a stream from one codec, and keeps invalid bytes invalid."""

    def __init__(self, codec: str) -> None:
        self._codec = codec
        self._library = codecs.getincrementaldecoder(codec)("seshat-undecoded")

    def to_utf8(self, data: bytes, final: bool) -> bytes:
        return self._library.decode(data, final).encode(errors="surrogateescape")


class _Utf16Decoder(_Decoder):
    """Leaves only faults and incomplete characters to Python's codec, which is several times slower."""

    def to_utf8(self, data: bytes, final: bool) -> bytes:
        data = self._library.getstate()[0] + data
        self._library.reset()
        converted, used = convert_valid_utf16(data, self._codec == "utf-16-be")
        return converted + super().to_utf8(data[used:], final)


class _Iso2022Decoder(_Decoder):
    """Replaces bad escapes first, as Python's decoder fails outright if a read ends inside a long one."""

    _unfinished = b""  # an escape

    def to_utf8(self, data: bytes, final: bool) -> bytes:
        data = self._unfinished + data
        unfinished = None if final else re.search(rb"\x1b[$(-/]{0,2}\Z", data[-3:])
        self._unfinished = unfinished[0] if unfinished else b""
        data = re.sub(rb"\x1b(?![$(-/]{0,2}[@-Z])", b"\xff", data.removesuffix(self._unfinished))
        return super().to_utf8(data, final)


def _decoder_for(codec: str) -> _Decoder:
    if codec in ("utf-16-le", "utf-16-be"):
        return _Utf16Decoder(codec)
    return _Iso2022Decoder(codec) if codec.startswith("iso2022") else _Decoder(codec)


class _DeclarationFinder:
    """Finds the XML declarations in a stream, except those in CDATA sections, which are only text."""

    def __init__(self) -> None:
        self.unfinished = b""  # markup that is held back until its end comes
        self._in_cdata = False

    def split(self, data: bytes, final: bool) -> Iterator[tuple[bytes, bool]]:
        """Cut the next bytes into pieces, and say of each whether it is a declaration."""
        return self._pieces(self._finished(data, final))

    def declare_utf8(self, data: bytes, final: bool) -> bytes:
        """Make each declaration in the next bytes name UTF-8."""
        data = self._finished(data, final)
        has_cdata = self._in_cdata or (b"[" in data and b"<![" in data)  # one byte is found far faster
        if not has_cdata:  # then declarations that are all alike can be replaced at once
            if not (first := _DECLARATION_MARKUP.search(data)):
                return data
            if (replaced := replace_declarations(data, first[0], declare_utf8(first[0]))) is not None:
                return replaced
        pieces = self._pieces(data)
        return b"".join(declare_utf8(piece) if is_declaration else piece for piece, is_declaration in pieces)

    def _finished(self, data: bytes, final: bool) -> bytes:
        data = self.unfinished + data
        unfinished = None if final else _UNFINISHED_MARKUP.search(data, max(len(data) - 256, 0))
        end = unfinished.start() if unfinished else len(data)
        self.unfinished = data[end:]
        return data[:end]

    def _pieces(self, data: bytes) -> Iterator[tuple[bytes, bool]]:
        at = 0
        for markup in _MARKUP.finditer(data):
            if not markup[0].startswith(b"<?"):
                self._in_cdata = markup[0] != b"]]>"
            elif not self._in_cdata:
                yield data[at : markup.start()], False
                yield markup[0], True
                at = markup.end()
        yield data[at:], False


def _hinted_codec(charset: str) -> str | None:
    """Return the codec for a charset that may have been named by habit, unless the bytes tell as much."""
    codec = find_codec(charset)
    if not codec or codec.startswith(("ascii", "utf")):
        return None
    return "cp1252" if codec == "iso8859-1" else codec
