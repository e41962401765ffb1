"""`--repair`: each character that XML forbids becomes U+FFFD, and nothing else changes."""

import re

from ..encoding import encode_message, read_declaration

FORBIDDEN = "[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]"
_SECTION_OR_REFERENCE = (
    r"(?s)<!\[CDATA\[.*?(?:\]\]>|\Z)|<!--.*?(?:-->|\Z)|&#(?:x([0-9a-fA-F]{1,16})|([0-9]{1,16}));"
)


def repaired(message: bytes, codec: str | None = None) -> bytes:
    """Bytes that are no character at all are replaced too. The result is UTF-8."""
    text = message.decode(codec or read_declaration(message)[0], errors="replace")
    return encode_message(re.sub(_SECTION_OR_REFERENCE, _mend, re.sub(FORBIDDEN, "\ufffd", text)))


def _mend(found: re.Match[str]) -> str:
    if not found.lastindex:  # a section, in which "&#0;" is just text
        return found[0]
    code = int(found[1], 16) if found[1] else int(found[2])
    return "\ufffd" if code > 0x10FFFF or re.match(FORBIDDEN, chr(code)) else found[0]
