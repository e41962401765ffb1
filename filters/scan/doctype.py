"""Takes a DOCTYPE off before lxml sees it, so that nothing is ever read or expanded for one."""

import re

from ..errors import MessageError

_AT_ROOT = re.compile(rb"[ \t\r\n]*+<[^!?]")
_REMARK = re.compile(rb"[ \t\r\n]*+(?:<!--.*?-->|<\?.*?\?>)", re.DOTALL)
_OPENING = re.compile(rb"[ \t\r\n]*+<!DOCTYPE[ \t\r\n]")
_PART = re.compile(rb"""[^"'<>\[\]]++|"[^"]*+"|'[^']*+'|<!--.*?-->|<\?.*?\?>|<![A-Z]++|[>\[\]]""", re.DOTALL)


def without_doctype(message: bytes) -> bytes:
    """Takes UTF-8 with no declaration. lxml cannot find a DOCTYPE in the result."""
    if _AT_ROOT.match(message):
        return message
    start = _past_remarks(message, 0)
    opening = _OPENING.match(message, start)
    end = _past_doctype(message, opening.end()) if opening else start
    root = _past_remarks(message, end)
    if message[root:].lstrip().startswith((b"<!", b"<?")):
        raise MessageError("what stands before the root element is malformed")
    return message[:start] + message[end:] if opening else message


def _past_remarks(message: bytes, at: int) -> int:
    while remark := _REMARK.match(message, at):
        at = remark.end()
    return at


def _past_doctype(message: bytes, at: int) -> int:
    in_subset = False
    while part := _PART.match(message, at):
        at = part.end()
        if part[0] == b"<!ENTITY":
            raise MessageError("a DOCTYPE may not declare entities")
        if part[0] in (b"[", b"]"):
            in_subset = part[0] == b"["
        elif part[0] == b">" and not in_subset:
            return at
    raise MessageError("the DOCTYPE is malformed")
