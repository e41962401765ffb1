"""Takes the DOCTYPE off a message before lxml sees it, so that lxml reads and expands nothing for it."""

import re

from ..encoding import utf8_content
from ..errors import MessageError
from ..lazy_patterns import lazy_pattern
from .entities import NAME, Entities

ENTITY = b"<!ENTITY"

_AT_ROOT = lazy_pattern(rb"[ \t\r\n]*+<[^!?]")
_MISC = lazy_pattern(rb"[ \t\r\n]*+(?:<!--.*?-->|<\?.*?\?>)", re.DOTALL)
_OPENING = lazy_pattern(rb"[ \t\r\n]*+<!DOCTYPE[ \t\r\n]")
_PART = lazy_pattern(
    rb"""[^"'<>\[\]]++|"[^"]*+"|'[^']*+'|<!--.*?-->|<\?.*?\?>|<![A-Z]++|[>\[\]]""", re.DOTALL
)
_DEFINITION = lazy_pattern(rb"""[ \t\r\n]++(%s)[ \t\r\n]++("[^"]*+"|'[^']*+')[ \t\r\n]*+>""" % NAME)


def split_doctype(content: bytes) -> tuple[bytes, Entities]:
    """Return the rest of what `utf8_content` gave, and the DOCTYPE's entities. Raises MessageError."""
    entities = Entities()
    if _AT_ROOT.match(content):
        return content, entities
    start = _past_misc(content, 0)
    opening = _OPENING.match(content, start)
    end = _past_doctype(content, opening.end(), entities) if opening else start
    if content[_past_misc(content, end) :].lstrip().startswith((b"<!", b"<?")):
        raise MessageError("what stands before the root element is malformed")
    return content[:start] + content[end:] if opening else content, entities


def expanded_size(message: bytes) -> int | None:
    """Return the size of a well-formed message with its entities expanded, or None if it defines none."""
    if ENTITY not in message or not message.lstrip(b"\xef\xbb\xbf \t\r\n").startswith((b"<!", b"<?")):
        return None
    content, entities = split_doctype(utf8_content(message))
    return len(message) + entities.growth(content) if entities else None


def without_entities(message: bytes) -> bytes:
    """Return the equivalent of a well-formed message that has no DOCTYPE."""
    content, entities = split_doctype(utf8_content(message))
    return entities.expanded(content)


def _past_misc(content: bytes, at: int) -> int:
    while misc := _MISC.match(content, at):
        at = misc.end()
    return at


def _past_doctype(content: bytes, at: int, entities: Entities) -> int:
    in_subset = False
    while part := _PART.match(content, at):
        at = part.end()
        if part[0] == ENTITY:
            if not (found := in_subset and _DEFINITION.match(content, at)):
                raise MessageError("an entity must be plain text in quotes, and not a file or a parameter")
            entities.define(found[1], found[2][1:-1])
        elif part[0] in (b"[", b"]"):
            in_subset = part[0] == b"["
        elif part[0] == b">" and not in_subset:
            return at
    raise MessageError("the DOCTYPE is malformed")
