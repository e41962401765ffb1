"""The entities that a DOCTYPE declares, and their expansion.

Only an entity that is plain text is accepted: one that holds no markup, refers to no other, and names no
file. So the size of an expansion is known before it is made, and nothing is ever opened.
"""

import re
from collections import Counter
from collections.abc import Mapping

from ..errors import MessageError, MessageLimitError, MessageSizeError, abridge
from ..lazy_patterns import lazy_pattern
from .document import FORBIDDEN, forbidden

MAX_GROWTH = 8 << 20  # the bytes that entities may add to one message, whatever its size limit

NAME = rb"[A-Za-z_:\x80-\xff][-.\w:\x80-\xff]*+"
_PREDEFINED = (b"amp", b"lt", b"gt", b"quot", b"apos")
_CHARACTER = lazy_pattern(rb"&#(?:x0*([0-9a-fA-F]{1,6})|0*([0-9]{1,7}));")
_REFERENCE = lazy_pattern(rb"&(%s);" % NAME)
_STRAY_AMPERSAND = lazy_pattern(rb"(?!%s|%s)&" % (_REFERENCE.pattern, _CHARACTER.pattern))
_SECTION = rb"<!--.*?(?:-->|\Z)|<!\[CDATA\[.*?(?:\]\]>|\Z)|<\?.*?(?:\?>|\Z)"
_TAG_WITH_VALUES = rb"""<[^<>"']*+(?:(?:"[^<"]*+"|'[^<']*+')[^<>"']*+)+>"""
_SECTION_OR_REFERENCE = lazy_pattern(b"%s|%s" % (_SECTION, _REFERENCE.pattern), re.DOTALL)
_TOKEN = lazy_pattern(b"%s|(%s)" % (_SECTION_OR_REFERENCE.pattern, _TAG_WITH_VALUES), re.DOTALL)

# An entity's text must not combine with its neighbours, to make a "]]>" or a line end, or to close a value.
_IN_CONTENT = {b"\r": b"&#13;", b"\n": b"&#10;", b">": b"&gt;", b"]": b"&#93;"}
_IN_VALUE = {b"\r": b" ", b"\n": b" ", b'"': b"&quot;", b"'": b"&apos;"}
_NOTHING = b"<![CDATA[]]>"


class Entities:
    """The entities of one document. All XML that its methods take and return is UTF-8."""

    def __init__(self) -> None:
        self._texts: dict[bytes, bytes] = {}  # what XML calls the replacement text, by name

    def __len__(self) -> int:
        return len(self._texts)

    def define(self, name: bytes, value: bytes) -> None:
        """Add an entity, given its value as it is written between the quotes. Raises MessageError."""
        text = _CHARACTER.sub(_character, value.replace(b"\r\n", b"\n").replace(b"\r", b"\n"))
        if b"<" in text or b"]]>" in text:
            raise _not_plain(name, "holds markup")
        if b"%" in value or _STRAY_AMPERSAND.search(value) or _STRAY_AMPERSAND.search(text):
            raise _not_plain(name, "holds a % or an & that is not escaped")
        if not set(_REFERENCE.findall(text)).issubset(_PREDEFINED):
            raise _not_plain(name, "refers to another")
        if found := re.search(FORBIDDEN, _CHARACTER.sub(_character, text).decode()):
            raise forbidden(ord(found[0]))
        self._texts.setdefault(name, b"&%s;" % name if name in _PREDEFINED else text)

    def growth(self, xml: bytes) -> int:
        """Return the bytes that expanding would add. Raises MessageError if they are too many."""
        uses, texts = Counter(_SECTION_OR_REFERENCE.findall(xml)), self._texts
        growth = sum(uses[name] * (len(texts[name]) - len(name) - 2) for name in uses if name in texts)
        if growth > MAX_GROWTH:
            raise MessageLimitError(f"entities would add more than {MAX_GROWTH:,} bytes to the message")
        return growth

    def masked(self, xml: bytes) -> bytes:
        """Put `&lt;` in place of each reference. The result is well-formed exactly if the original is."""
        return _REFERENCE.sub(lambda found: b"&lt;" if found[1] in self._texts else found[0], xml)

    def expanded(self, xml: bytes) -> bytes:
        """Put the text in place of each reference. The XML must be well-formed, and its growth checked."""
        return _TOKEN.sub(self._expand_token, xml)

    def _expand_token(self, token: re.Match[bytes]) -> bytes:
        if token[2]:
            return _REFERENCE.sub(self._expand_in_value, token[2])
        if (text := self._texts.get(token[1])) is None:
            return token[0]
        return _escaped(text, _IN_CONTENT) or _NOTHING

    def _expand_in_value(self, reference: re.Match[bytes]) -> bytes:
        if (text := self._texts.get(reference[1])) is None:
            return reference[0]
        return _escaped(text, _IN_VALUE)


def too_large_expanded(size: int) -> MessageError:
    return MessageSizeError(f"with its entities expanded, the message is larger than {size:,} bytes")


def _escaped(text: bytes, escapes: Mapping[bytes, bytes]) -> bytes:
    for sign, escape in escapes.items():
        text = text.replace(sign, escape)
    return text


def _not_plain(name: bytes, fault: str) -> MessageError:
    return MessageError(f"the entity {abridge(name.decode())} {fault}; only plain text is allowed")


def _character(reference: re.Match[bytes]) -> bytes:
    code = int(reference[1], 16) if reference[1] else int(reference[2])
    if code > 0x10FFFF or 0xD800 <= code <= 0xDFFF:
        raise forbidden(code)
    return chr(code).encode()
