"""Replaces what a message may not hold with U+FFFD, for the option `repair`."""

import re

from ..encoding import encode_message, read_declaration
from ..scan.document import FORBIDDEN

_SECTION_OR_REFERENCE = (
    r"(?s)<!\[CDATA\[.*?(?:\]\]>|\Z)|<!--.*?(?:-->|\Z)|&#(?:x([0-9a-fA-F]{1,16})|([0-9]{1,16}));"
)


def repair_json(message: bytes) -> bytes:
    return re.sub(FORBIDDEN, "\ufffd", message.decode(errors="replace")).encode()


def repair_xml(message: bytes, codec: str | None) -> bytes:
    """Convert a message to UTF-8, with U+FFFD for forbidden characters and for invalid bytes."""
    text = message.decode(codec or read_declaration(message)[0], errors="replace")
    return encode_message(re.sub(_SECTION_OR_REFERENCE, _repair_reference, re.sub(FORBIDDEN, "\ufffd", text)))


def _repair_reference(found: re.Match[str]) -> str:
    if not found.lastindex:  # a section, in which "&#0;" is just text
        return found[0]
    code = int(found[1], 16) if found[1] else int(found[2])
    return "\ufffd" if code > 0x10FFFF or re.match(FORBIDDEN, chr(code)) else found[0]
