"""Patterns for as much of XML as framing needs. Whether a message is well-formed is decided elsewhere."""

import re
from functools import cache
from typing import NamedTuple

from ..encoding import BOM

NAME_START = rb"[A-Za-z_:\x80-\xff]"
_NAME_BYTE = rb"[-.\w:\x80-\xff]"
_SECOND_BYTE = rb"(?<=[\x80-\xff])[@\[-^`{-~]"  # of a character in Shift_JIS, GBK or Big5
NAME_PART = b"(?:%s|%s)" % (_NAME_BYTE, _SECOND_BYTE)
# Before Python 3.11.5, a possessive group ends at the wrong position unless its last choice is `(?!)`.
NAME_REST = b"%s*+(?:%s%s*+|(?!))*+" % (_NAME_BYTE, _SECOND_BYTE, _NAME_BYTE)  # NAME_PART*, but quicker
NAME = NAME_START + NAME_REST

COMMENT, CDATA, DOCTYPE, DECLARATION, INSTRUCTION = b"<!--", b"<![CDATA[", b"<!DOCTYPE", b"<?xml ", b"<?"
START_TAG, END_TAG, NO_MARKUP = b"<name", b"</", b"text"
CLOSERS = {COMMENT: b"-->", CDATA: b"]]>"}

NETCONF_MARK = b"]]>]]>"
SEPARATORS = re.compile(rb"(?:[ \t\r\n\0]++|%s|\]\]>\]\]>){1,64}" % BOM)
SPACES = re.compile(rb"[ \t\r\n]*")
TAG_NAME = re.compile(rb"<(%s)" % NAME)

_BEGUN = {each[:end] for each in (COMMENT, CDATA, DOCTYPE, DECLARATION) for end in range(len(each))}
_LAST_NAME = re.compile(rb"/?(%s)" % NAME)
_OPENER = re.compile(rb"<!--|<!\[CDATA\[|<!DOCTYPE|(<\?xml\s)|<\?|</|(<%s)" % NAME_START)


def kind_of(head: bytes) -> bytes | None:
    """Tell a token's kind from its first nine bytes. Return None if there are too few to tell."""
    if head in _BEGUN:
        return None
    found = _OPENER.match(head)
    if not found:
        return NO_MARKUP
    return DECLARATION if found[1] else START_TAG if found[2] else found[0]


class Patterns(NamedTuple):
    root: re.Pattern[bytes]  # a whole start tag with no flaw
    content: re.Pattern[bytes]  # text and childless elements, then a start tag or an end tag if one follows
    deepest: re.Pattern[bytes]  # the same where no element may start
    in_tag: dict[bytes, re.Pattern[bytes]]  # by the quote that is open, if any
    unfinished: re.Pattern[bytes]  # text that the next bytes may still make good


@cache
def patterns(repair: bool) -> Patterns:
    """Compile the patterns. They stop at a character that XML forbids, unless it will be repaired."""
    forbidden = b"" if repair else rb"\x00-\x08\x0b\x0c\x0e-\x1f"
    bare, double, single = (b"[^<%s%s]*+" % (stops, forbidden) for stops in (b">\"'", b'"', b"'"))
    attributes = b"""%s(?:(?:"%s"|'%s')%s){0,64}""" % (bare, double, single, bare)
    plain, entity = rb"[^<&\]%s]" % forbidden, rb"[-.#\w:\x80-\xff]"
    text = rb"%s++|&(?:%s{1,31}+;|%s{32})|\](?=[^\]]|\][^>])" % (plain, entity, entity)
    leaf = rb"<(%s)%s(?:(?<=/)>|>%s*+</\1>)" % (NAME, attributes, plain)
    start, end = rb"<(?P<start>%s)%s(?<!/)>" % (NAME, attributes), rb"</(?P<end>%s)[ \t\r\n]*+>" % NAME
    valued = b"""%s(?:(?<==)(?:"%s"|'%s')%s){0,64}""" % (bare, double, single, bare)
    return Patterns(
        root=re.compile(b"<(%s)%s>" % (NAME, valued)),
        content=re.compile(b"(?:%s|%s){0,32}(?:%s|%s)?" % (text, leaf, start, end)),
        deepest=re.compile(b"(?:%s){0,32}(?:%s)?" % (text, end)),
        in_tag={b"": re.compile(bare), b'"': re.compile(double), b"'": re.compile(single)},
        unfinished=re.compile(rb"(?:&%s{0,31}|\]\]?)?\Z" % entity),
    )


@cache
def likely_message() -> re.Pattern[bytes]:
    """Compile a pattern for a UTF-8 message, up to the first end tag with its root's name.

    The name may not end in "-", or the end tag could be the end of a comment after the root.
    It holds no processing instruction, of which the walk accepts fewer than lxml does.
    """
    declaration = rb"""<\?xml version=["']1\.0["'](?: encoding=["'](?i:utf-8)["'])? ?\?>[ \t\r\n]*+"""
    rest = rb"[^<]*+(?:<(?!\?|/?\1[ \t\r\n/>])[^<]*+|(?!))*+</\1>"
    return re.compile(rb"(?:%s)?<(%s)(?<!-)(?:[^<>]*+(?<=/)>|%s)" % (declaration, NAME, rest))


def root_name(message: bytes) -> bytes:
    """Return the name in a message's last tag, which is the root's if the message is well-formed."""
    found = _LAST_NAME.match(message, message.rfind(b"<") + 1)
    return found[1] if found else b""
