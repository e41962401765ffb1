"""Tables of the encodings that a message may declare, made from Python's codecs for `transcoding`."""

from array import array
from functools import cache, lru_cache

from ..encoding import read_declaration
from ..errors import MessageError

_ASCII = bytes(range(128))
_SECOND_BYTES = range(0x40, 0x100)  # so "<" and ">" are never a part of another character


@cache  # for ever, because compiled code keeps their addresses
def code_page(codec: str) -> "array[int] | None":
    """Return the character for each byte beyond ASCII, and at `first << 8 | second` for each pair.

    Other entries are 0, also for the rare characters that are longer or lie beyond U+FFFF. Return None if the
    codec needs no table, or if it differs from ASCII.
    """
    if codec == "utf-8" or _ASCII.decode(codec, "replace") != _ASCII.decode():
        return None
    page = array("H", bytes(2 << 16))
    for first in range(0x80, 0x100):
        page[first] = _character(bytes([first]), codec)
        for second in () if page[first] else _SECOND_BYTES:
            page[first << 8 | second] = _character(bytes([first, second]), codec)
    return page


@lru_cache(256)
def declared_code_page(declaration: bytes) -> "array[int] | None":
    """Return the table for the encoding that an XML declaration names, if there is one."""
    try:
        codec, end = read_declaration(declaration)
    except MessageError:
        return None
    return code_page(codec) if end == len(declaration) else None


def _character(data: bytes, codec: str) -> int:
    text = data.decode(codec, "replace")
    return ord(text) if len(text) == 1 and "\x80" <= text < "\ufffd" else 0
