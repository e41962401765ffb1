"""Decides how bytes become text, for every kind of input.

The rule is: a byte order mark, else the user's `encoding`, else the document's own declaration, else the
transport's charset, else UTF-8. `transcode_message` applies it to a whole message, and the broker's
`input.transcoder` to a stream. The manual promises these exceptions:

- UTF-16 needs no byte order mark, and a declaration of UTF-16 that is legible as ASCII means UTF-8.
- A message may not declare an encoding that can hide markup.
- The charset of a fetched page or of a mail is only a hint.
- A table, a mail or a typed command that is not UTF-8 may be read as Windows-1252.
"""

import codecs
import re

from .errors import MessageError, NotUtf8Error
from .lazy_patterns import lazy_pattern

BOM = codecs.BOM_UTF8
UTF16_BOMS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
UTF32_BOMS = (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)
# In decoded text, each byte that is no character stands as a lone surrogate, which no message can hold.
UNDECODED = lazy_pattern("[\udc80-\udcff]+")

_SPACE = b" \t\r\n"
_DECLARES = lazy_pattern(rb"<\?xml[ \t\r\n?]")
_DECLARATION = lazy_pattern(
    rb"""<\?xml _+ version _*=_* (["']) 1\.[0-9]+ \1
    (?: _+ encoding _*=_* (["']) (?P<encoding>[A-Za-z][\w.-]{0,63}) \2 )?
    (?: _+ standalone _*=_* (["']) (?:yes|no) \4 )? _* \?>""".replace(b"_", rb"[ \t\r\n]"),
    re.VERBOSE,
)
# In these, markup has the bytes that it has in ASCII. UTF-7 and ISO 2022 could hide it from the framer.
_DECLARABLE = lazy_pattern(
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
WIDE_CODECS = ("utf-16", "utf-32")
SELF_EVIDENT_CODECS = ("ascii", "utf-8", *WIDE_CODECS)  # charsets that say no more than the bytes do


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


def wide_codec(head: bytes, named: str | None = None) -> str | None:
    """Recognise UTF-16 and UTF-32 by a byte order mark, or else by the zeros in their first characters."""
    if head.startswith(UTF32_BOMS):
        return "utf-32"
    if head.startswith(UTF16_BOMS):
        return "utf-16"
    if 0 not in head[:2]:
        return None
    if named and named.startswith(WIDE_CODECS):
        return named if named not in WIDE_CODECS else named + ("-le" if head[0] else "-be")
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
    if codec.startswith(WIDE_CODECS):  # it was legible as ASCII, so it is wrong
        codec = "utf-8"
    if not _DECLARABLE.fullmatch(codec):
        raise MessageError(f"the encoding {name} is not supported; send UTF-8")
    return codec, found.end()


def encoding_declaration(message: bytes) -> re.Match[bytes] | None:
    """Find a message's XML declaration, if that names an encoding."""
    found = _DECLARATION.match(message, len(message) - len(message.removeprefix(BOM).lstrip(_SPACE)))
    return found if found and found["encoding"] else None


# Whole messages


def transcode_message(message: bytes, charset: str | None = None) -> bytes:
    """Convert a message to UTF-8 if it is UTF-16 or UTF-32, or if only `charset` tells how to read it.

    Any other message is returned as it is. Raises MessageError.
    """
    named = find_codec(charset) if charset else None
    codec = wide_codec(message[:4], named)
    if charset and not (codec or message.startswith(BOM) or encoding_declaration(message)):
        if not named and not message.isascii():
            raise MessageError(f"the charset {charset} is unknown")
        codec = named if named and not named.startswith(SELF_EVIDENT_CODECS) else None
    return encode_message(_decode(message, codec)) if codec else message


def encode_message(text: str) -> bytes:
    """Encode a message as UTF-8, and make its declaration say so."""
    return declare_utf8(text.encode(errors="surrogatepass"))


def declare_utf8(message: bytes) -> bytes:
    """Make a declaration that names an encoding name UTF-8."""
    found = encoding_declaration(message)
    if not found or found["encoding"].lower() == b"utf-8":
        return message
    return message[: found.start("encoding")] + b"UTF-8" + message[found.end("encoding") :]


def after_bom(message: bytes) -> bytes:
    """Let a UTF-8 byte order mark overrule the declaration of the message after it, if that is UTF-8."""
    found = encoding_declaration(message)
    if (
        not found
        or message.isascii()
        or (find_codec(found["encoding"].decode()) or "").startswith(WIDE_CODECS)
    ):
        return message
    return declare_utf8(message) if is_utf8(message) else message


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


def is_utf8(data: bytes, final: bool = True) -> bool:
    try:
        codecs.getincrementaldecoder("utf-8")().decode(data, final)
    except UnicodeDecodeError:
        return False
    return True


# Other text


def decode_file(data: bytes) -> str:
    """Decode a small file that a person wrote, with line feeds for its line ends. Raises ValueError."""
    try:
        text = data.decode(wide_codec(data[:4]) or "utf-8-sig")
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
    if codec in ("ascii", "utf-8") or (
        not (data.isascii() or codec.startswith(WIDE_CODECS)) and is_utf8(data)
    ):
        return decode_typed(data)
    return data.decode({"iso8859-1": "cp1252", "gb2312": "gb18030"}.get(codec, codec), "replace")


def looks_like_windows_1252(line: str) -> bool:
    """Whether the undecoded bytes in a table's line may be Windows-1252.

    Excel saves a table in the system's code page and does not say which, and libraries that detect encodings
    need far more text than a row has. Other scripts show as long runs of such bytes, and the code pages of
    DOS and the Mac as symbols in the middle of words.
    """
    return not re.search("[\udc80-\udcff]{4}|[a-z][\udc81-\udc84\udc86-\udc8a\udc8e\udc9f][a-z]", line)


def as_windows_1252(line: str) -> str:
    """Read a line's undecoded bytes as Windows does, which takes the undefined ones for control codes."""
    return line.translate(_WINDOWS_1252)
