"""Decides how bytes become text, for every kind of input.

The rule is: a byte order mark, else the user's `encoding`, else the document's own declaration, else the
transport's charset, else UTF-8. `transcode_message` applies it to a whole message, and `Transcoder` to a
stream. The manual promises these exceptions, and each is marked where it is made:

- UTF-16 needs no byte order mark, and a declaration of UTF-16 that is legible as ASCII means UTF-8.
- A message may not declare an encoding that can hide markup.
- The charset of a fetched page or of a mail is only a hint.
- A table, a mail or a typed command that is not UTF-8 may be read as Windows-1252.
"""

import codecs
import re
from collections.abc import Iterator

from .errors import MessageError, NotUtf8Error

BOM = codecs.BOM_UTF8
UTF16_BOMS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
UTF32_BOMS = (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)
# In decoded text, each byte that is no character stands as a lone surrogate, which no message can hold.
UNDECODED = re.compile("[\udc80-\udcff]+")

_SPACE = b" \t\r\n"
_DECLARES = re.compile(rb"<\?xml[ \t\r\n?]")
_DECLARATION = re.compile(
    rb"""<\?xml _+ version _*=_* (["']) 1\.[0-9]+ \1
    (?: _+ encoding _*=_* (["']) (?P<encoding>[A-Za-z][\w.-]{0,63}) \2 )?
    (?: _+ standalone _*=_* (["']) (?:yes|no) \4 )? _* \?>""".replace(b"_", rb"[ \t\r\n]"),
    re.VERBOSE,
)
# In these, markup has the bytes that it has in ASCII. UTF-7 and ISO 2022 could hide it from the framer.
_DECLARABLE = re.compile(
    r"ascii|utf-8|iso8859-\d+|cp(125\d|437|7\d\d|8[56]\d|874|9(32|49|50))|koi8-.|mac-(?!arabic|farsi).*"
    r"|tis-620|hp-roman8|euc_.*|shift_jis|gb.*|big5.*"
)
_NAMES_PYTHON_LACKS = {
    "windows-874": "cp874",
    "windows-31j": "cp932",
    "cswindows31j": "cp932",
    "windows-936": "gbk",
    "csgbk": "gbk",
    "unicode": "utf-16",
    "ucs-2": "utf-16",
}
_WINDOWS_1252 = {0xDC00 | byte: bytes([byte]).decode("cp1252", "ignore") or byte for byte in range(128, 256)}
_WIDE = ("utf-16", "utf-32")
_SELF_EVIDENT = ("ascii", "utf-8", *_WIDE)  # charsets that say no more than the bytes do


# Choosing a codec


def find_codec(name: str) -> str | None:
    """Return Python's name for a character encoding, or None if there is no such encoding."""
    try:
        codec = codecs.lookup(_NAMES_PYTHON_LACKS.get(name.lower(), name)).name
        "a".encode(codec)  # fails for codecs such as hex
    except (LookupError, ValueError):
        return None
    return None if codec in ("idna", "punycode", "unicode-escape", "raw-unicode-escape") else codec


def charset_in(content_type: str) -> str | None:
    """Return the charset that a Content-Type names, or None if its body can be read as UTF-8."""
    found = re.search(r'(?i);\s*charset\s*=\s*"?([^\s;"]+)', content_type)
    return found[1] if found and find_codec(found[1]) not in ("utf-8", "ascii") else None


def _wide_codec(head: bytes, named: str | None = None) -> str | None:
    """Recognise UTF-16 and UTF-32 by a byte order mark, or else by the zeros in their first characters."""
    if head.startswith(UTF32_BOMS):
        return "utf-32"
    if head.startswith(UTF16_BOMS):
        return "utf-16"
    if 0 not in head[:2]:
        return None
    if named and named.startswith(_WIDE):
        return named if named not in _WIDE else named + ("-le" if head[0] else "-be")
    if re.match(rb"[^\0]\0[^\0]\0", head):
        return "utf-16-le"
    return "utf-16-be" if re.match(rb"\0[^\0]\0[^\0]", head) else None


def read_declaration(message: bytes) -> tuple[str, int]:
    """Return the codec of a message that starts with its first "<", and the length of its declaration."""
    if not _DECLARES.match(message):
        return "utf-8", 0
    found = _DECLARATION.match(message)
    if not found:
        raise MessageError("the XML declaration is malformed")
    name = (found["encoding"] or b"utf-8").decode()
    if not (codec := find_codec(name)):
        raise MessageError(f"the encoding {name} is unknown")
    if codec.startswith(_WIDE):  # it was legible as ASCII, so it is wrong
        codec = "utf-8"
    if not _DECLARABLE.fullmatch(codec):
        raise MessageError(f"the encoding {name} is not supported; send UTF-8")
    return codec, found.end()


def _encoding_declaration(message: bytes) -> re.Match[bytes] | None:
    """Find a message's XML declaration, if that names an encoding."""
    found = _DECLARATION.match(message, len(message) - len(message.removeprefix(BOM).lstrip(_SPACE)))
    return found if found and found["encoding"] else None


# Whole messages


def transcode_message(message: bytes, charset: str | None = None) -> bytes:
    """Convert a message to UTF-8 if it is UTF-16 or UTF-32, or if only `charset` tells how to read it.

    Any other message is returned as it is. Raises MessageError.
    """
    named = find_codec(charset) if charset else None
    codec = _wide_codec(message[:4], named)
    if charset and not (codec or message.startswith(BOM) or _encoding_declaration(message)):
        if not named and not message.isascii():
            raise MessageError(f"the charset {charset} is unknown")
        codec = named if named and not named.startswith(_SELF_EVIDENT) else None
    return encode_message(_decode(message, codec)) if codec else message


def encode_message(text: str) -> bytes:
    """Encode a message as UTF-8, and make its declaration say so."""
    return declare_utf8(text.encode(errors="surrogatepass"))


def declare_utf8(message: bytes) -> bytes:
    """Make a declaration that names an encoding name UTF-8."""
    found = _encoding_declaration(message)
    if not found or found["encoding"].lower() == b"utf-8":
        return message
    return message[: found.start("encoding")] + b"UTF-8" + message[found.end("encoding") :]


def after_bom(message: bytes) -> bytes:
    """Let a UTF-8 byte order mark overrule the declaration of the message after it, if that is UTF-8."""
    found = _encoding_declaration(message)
    if not found or message.isascii() or (find_codec(found["encoding"].decode()) or "").startswith(_WIDE):
        return message
    return declare_utf8(message) if _is_utf8(message) else message


def decode_message(message: bytes) -> str:
    """Decode a well-formed message to text that is still well-formed when it is saved as UTF-8."""
    codec, _ = read_declaration(_from_first_tag(message))
    text = message.decode(codec, "replace")
    return declare_utf8(text.encode()).decode() if codec != "utf-8" or message.startswith(BOM) else text


def utf8_content(message: bytes) -> bytes:
    """Return what follows a message's declaration, as valid UTF-8. Raises MessageError."""
    message = _from_first_tag(transcode_message(message))
    codec, end = read_declaration(message)
    return to_utf8(message[end:], codec)


def to_utf8(data: bytes, codec: str) -> bytes:
    """Convert bytes to UTF-8. Raises MessageError if they are not valid in the codec."""
    text = _decode(data, codec)
    return data if codec == "utf-8" else text.encode()


def _from_first_tag(message: bytes) -> bytes:
    rest = message.removeprefix(BOM).lstrip(_SPACE)
    return after_bom(rest) if message.startswith(BOM) else rest


def _decode(data: bytes, codec: str) -> str:
    try:
        return data.decode(codec)
    except UnicodeDecodeError as error:
        reason = f"the byte 0x{data[error.start]:02X} is not valid {codec.upper()}"
    if codec == "utf-8":
        raise NotUtf8Error(f"{reason}; another encoding must be declared")
    raise MessageError(reason)


def _is_utf8(data: bytes, final: bool = True) -> bool:
    try:
        codecs.getincrementaldecoder("utf-8")().decode(data, final)
    except UnicodeDecodeError:
        return False
    return True


# Streams

# Enough text to tell UTF-8 from a code page. It stops where a message may end, so that none is delayed.
_FIRST_TEXT = re.compile(rb"[\x80-\xff][^>}\r\n]{0,63}(?P<next>.)?", re.DOTALL)
_NEITHER_MARK_NOR_WIDE = re.compile(rb"[^\0\xef\xfe\xff][^\0]")
_DECLARATION_MARKUP = re.compile(rb"<\?xml\s[^<>]{0,200}>")
_MARKUP = re.compile(rb"<!\[CDATA\[|\]\]>|" + _DECLARATION_MARKUP.pattern)
_UNFINISHED_MARKUP = re.compile(rb"(?:<[^<>]{0,206}|\]\]?)\Z")


def _keep_undecoded(error: UnicodeError) -> tuple[str, int]:
    """Works as `surrogateescape` does, but also for the bytes below 128 that UTF-16 has."""
    assert isinstance(error, UnicodeDecodeError)
    return "".join(chr(0xDC80 | byte) for byte in error.object[error.start : error.end]), error.end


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
        self._decoder: codecs.IncrementalDecoder | None = None
        self._started = self._beyond_ascii = False
        self._held = b""
        self._has_escapes, self._escape = False, b""  # ISO 2022's, and one that is unfinished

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
            self._start(data[:4])
        if self._charset:
            return self._check_hint(data, final) if self._hint_unchecked else self._by_charset(data, final)
        if not self._decoder:
            return data
        data = self._recode(data, final)
        return self._declarations.declare_utf8(data, final) if self._declarations else data

    def _start(self, head: bytes) -> None:
        """Choose a codec from the first bytes. With none, the stream passes unchanged."""
        codec, charset = self._encoding, find_codec(self._charset) if self._charset else None
        if head.startswith(BOM):
            codec, self._charset = "utf-8" if codec else None, None
        elif head.startswith((*UTF16_BOMS, *UTF32_BOMS)) or not codec:
            codec = _wide_codec(head, charset)
        elif codec in _WIDE:
            codec = _wide_codec(head, codec) or f"{codec}-le"
        if codec or (charset and charset.startswith(_SELF_EVIDENT)):
            self._charset = None
        elif self._charset:
            codec = charset
        self._decoder = codecs.getincrementaldecoder(codec)("seshat-undecoded") if codec else None
        self._started, self._has_escapes = True, (codec or "").startswith("iso2022")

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
        if _is_utf8(text[0], final=not text["next"]):
            self._charset = self._decoder = None
        return converted + self._by_charset(rest, final)

    def _by_charset(self, data: bytes, final: bool) -> bytes:
        """Convert by the charset, up to a declaration that overrules it."""
        converted = []
        for piece, is_declaration in self._split(data, final):
            if self._charset and is_declaration and (found := _encoding_declaration(piece)):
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
        if not self._decoder:
            return data
        if self._has_escapes:  # Python's decoder fails outright if a read ends inside a long, bad escape
            data = self._escape + data
            unfinished = None if final else re.search(rb"\x1b[$(-/]{0,2}\Z", data[-3:])
            self._escape = unfinished[0] if unfinished else b""
            data = re.sub(rb"\x1b(?![$(-/]{0,2}[@-Z])", b"\xff", data.removesuffix(self._escape))
        return self._decoder.decode(data, final).encode(errors="surrogateescape")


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
        if not self._in_cdata and b"<![" not in data:  # then those that are alike can be replaced at once
            if not (first := _DECLARATION_MARKUP.search(data)):
                return data
            if len(others := data.split(first[0])) - 1 == data.count(b"<?xml"):
                return declare_utf8(first[0]).join(others)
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


# Other text


def decode_file(data: bytes) -> str:
    """Decode a small file that a person wrote, with line feeds for its line ends. Raises ValueError."""
    try:
        text = data.decode(_wide_codec(data[:4]) or "utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ValueError(f"line {line} is not {error.encoding.upper()}; save the file as UTF-8") from None
    # Joined files have byte order marks in the middle, and DOS ends a file with Ctrl-Z.
    return re.sub(r"(?:\r*\n|\r)\ufeff?", "\n", text).rstrip("\x1a")


def decode_typed(data: bytes | bytearray) -> str:
    """Decode text from a terminal or a mailer, which is most likely Windows-1252 if it is not UTF-8."""
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data.decode("cp1252", "replace")


def decode_mail(data: bytes, charset: str | None) -> str:
    """Decode a part of a mail. Mailers often name the wrong charset, so valid UTF-8 overrules it."""
    codec = find_codec((charset or "utf-8").partition("*")[0]) or "utf-8"
    if codec in ("ascii", "utf-8") or (not (data.isascii() or codec.startswith(_WIDE)) and _is_utf8(data)):
        return decode_typed(data)
    return data.decode({"iso8859-1": "cp1252", "gb2312": "gb18030"}.get(codec, codec), "replace")


def looks_like_windows_1252(line: str) -> bool:
    """Whether the undecoded bytes in a table's line may be Windows-1252.

    Excel saves a table in the system's code page and does not say which, and libraries that detect encodings
    need far more text than a row has. Other scripts show as long runs of such bytes, and the code pages of
    DOS and the Mac as signs in the middle of words.
    """
    return not re.search("[\udc80-\udcff]{4}|[a-z][\udc81-\udc84\udc86-\udc8a\udc8e\udc9f][a-z]", line)


def as_windows_1252(line: str) -> str:
    """Read a line's undecoded bytes as Windows does, which takes the undefined ones for control codes."""
    return line.translate(_WINDOWS_1252)
