"""From a message in any allowed encoding to UTF-8. lxml is never left to work an encoding out."""

import codecs
import re

from ..errors import MessageError

BOM = codecs.BOM_UTF8
SPACE = b" \t\r\n"

_DECLARES = re.compile(rb"<\?xml[ \t\r\n?]")
_DECLARATION = re.compile(
    rb"""<\?xml _+ version _*=_* (["']) 1\.[0-9]+ \1
    (?: _+ encoding _*=_* (["']) (?P<encoding>[A-Za-z][\w.-]{0,63}) \2 )?
    (?: _+ standalone _*=_* (["']) (?:yes|no) \4 )? _* \?>""".replace(b"_", rb"[ \t\r\n]"),
    re.VERBOSE,
)

# In these, "<" and the rest of the markup are always the bytes that they are in ASCII. UTF-7 and the
# ISO 2022 family are left out: they could hide markup from the framer.
_COMPATIBLE = re.compile(
    r"ascii|utf-8|iso8859-\d+|cp(125\d|437|7\d\d|8[56]\d|874|9(32|49|50))|koi8-.|mac-(?!arabic|farsi).*"
    r"|tis-620|hp-roman8|euc_.*|shift_jis|gb.*|big5.*"
)
_ALIASES = {"windows-874": "cp874", "windows-31j": "cp932", "unicode": "utf-16", "ucs-2": "utf-16"}


def wide_encoding(head: bytes) -> str | None:
    """The codec for input that starts as UTF-16 or UTF-32 does, judged by its first four bytes."""
    if head.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf-32"
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    if b"\0" not in head:
        return None
    if re.match(rb"<\0[^\0<]\0", head):
        return "utf-16-le"
    return "utf-16-be" if re.match(rb"\0<\0[^\0<]", head) else None


def narrow(message: bytes) -> bytes:
    """A UTF-16 message as UTF-8; any other as it is."""
    codec = wide_encoding(message[:4])
    return encode_message(_decode(message, codec)) if codec else message


def encode_message(text: str) -> bytes:
    """A message that is already text as UTF-8, with a declaration that says so if it names an encoding."""
    message = text.encode(errors="surrogatepass")
    found = _DECLARATION.match(message, len(message) - len(message.removeprefix(BOM).lstrip(SPACE)))
    if not found or not found["encoding"] or found["encoding"].lower() == b"utf-8":
        return message
    return message[: found.start("encoding")] + b"UTF-8" + message[found.end("encoding") :]


def decode_message(message: bytes) -> str:
    """A well-formed message as text, which can be saved as UTF-8 and be well-formed still."""
    codec, _ = read_declaration(message.removeprefix(BOM).lstrip(SPACE))
    text = message.decode(codec, "replace")
    return text if codec == "utf-8" else encode_message(text).decode()


def read_declaration(message: bytes) -> tuple[str, int]:
    """The codec of a message that starts with its first "<", and where its declaration ends."""
    if not _DECLARES.match(message):
        return "utf-8", 0
    found = _DECLARATION.match(message)
    if not found:
        raise MessageError("the XML declaration is malformed")
    name = (found["encoding"] or b"utf-8").decode()
    try:
        codec = codecs.lookup(_ALIASES.get(name.lower(), name)).name
    except LookupError:
        raise MessageError(f"the encoding {name} is unknown") from None
    if codec.startswith(("utf-16", "utf-32")):  # it was legible as ASCII, so the declaration is wrong
        codec = "utf-8"
    if not _COMPATIBLE.fullmatch(codec):
        raise MessageError(f"the encoding {name} is not supported; send UTF-8")
    return codec, found.end()


def to_utf8(data: bytes, codec: str) -> bytes:
    text = _decode(data, codec)
    return data if codec == "utf-8" else text.encode()


def undeclared(message: bytes) -> bytes:
    """The message as valid UTF-8, from after its declaration."""
    message = narrow(message).removeprefix(BOM).lstrip(SPACE)
    codec, end = read_declaration(message)
    return to_utf8(message[end:], codec)


def _decode(data: bytes, codec: str) -> str:
    try:
        return data.decode(codec)
    except UnicodeDecodeError as error:
        hint = "; another encoding must be declared" if codec == "utf-8" else ""
        raise MessageError(f"the byte 0x{data[error.start]:02X} is not valid {codec.upper()}{hint}") from None
