"""Mail: a `<mail>` for an .eml file, or for each letter of a mailbox."""

import email
import re
from collections.abc import Iterator
from email.errors import HeaderParseError
from email.header import decode_header
from email.message import Message

from seshat.filters.encoding import decode_mail
from seshat.filters.framing import PATIENCE, Rejected

from .base import Setup
from .markup import element
from .records import Item, LineFormat, Record

ATTACHMENTS = 8  # a letter may be this many times the size of a message, as its attachments are left out
LONGEST_PARAMETERS = 2000
HEADERS = ("from", "to", "cc", "subject", "date")

# A line that merely starts with "From " is prose that the mailer failed to quote.
_POSTMARK = re.compile(r"From (?:\S+\s*$|.{1,200} (?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? .{1,20}\d:\d\d)")
_QUOTED_FROM = re.compile(r">+From ")
_ENCODED_WORDS = re.compile(r"(?:=\?[^?\s]+\?[bBqQ]\?[^?]*\?=(?:\s+(?==\?))?){1,100}")
_BLOCKS = ("br", "div", "p", "li", "td", "th", "tr", "h1", "h2", "h3", "h4", "h5", "h6", "blockquote")


class _Part(Message):
    def set_raw(self, name: str, value: str) -> None:
        """`email` takes quadratic time over a header's parameters, so it gets no more than are of use."""
        super().set_raw(name, value[:LONGEST_PARAMETERS] if name.lower().startswith("content-") else value)


class Reader(LineFormat):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.longest = ATTACHMENTS * setup.message_size
        self._in_mailbox = False
        self._start = 0  # the line at which the letter began, if one has
        self._letter = bytearray()
        self._size = self._blank_lines = 0

    @property
    def patience(self) -> float | None:
        """Only the next letter ends one for certain, and a followed mailbox cannot wait for that."""
        after_body = self._blank_lines > 1 and self._letter.endswith(b"\n\n")
        return PATIENCE if self._in_mailbox and after_body else None

    def line(self, text: str | None, number: int) -> Iterator[Item]:
        if text and (self._in_mailbox or not self._start) and _POSTMARK.match(text):
            yield from self.end()
            self._in_mailbox, self._start = True, number
        elif text is None:
            self._start, self._size = self._start or number, self.longest + 1
        elif self._start or text.strip():
            self._start = self._start or number
            self._blank_lines += not text
            self._size += len(text) + 1
            if self._size <= self.longest:
                quoted = self._in_mailbox and _QUOTED_FROM.match(text)
                self._letter += (text[1:] if quoted else text).encode(errors="surrogateescape") + b"\n"

    def make_do(self) -> Iterator[Item]:
        return self.end() if self.patience else iter(())

    def end(self) -> Iterator[Item]:
        start, data, size = self._start, bytes(self._letter), self._size
        self._start, self._letter, self._size, self._blank_lines = 0, bytearray(), 0, 0
        if size > self.longest:
            yield self.too_large(start)
        elif start:
            try:
                yield _record(email.message_from_bytes(data, _Part), start)
            except (RecursionError, ValueError, TypeError):  # how `email` fails on senseless structure
                yield Rejected("bad-xml", "the mail's MIME structure cannot be read", start)


def _record(letter: Message, line: int) -> Record | Rejected:
    if not letter.keys():
        return Rejected("bad-xml", "this is no mail: it starts with no header", line)
    headers = [(name.lower(), value) for name, value in letter.raw_items()]
    fields = [element(name, _header(value)) for name in HEADERS for key, value in headers if key == name]
    body = "\n\n".join(_texts(letter)).replace("\r\n", "\n").strip()
    return Record(f"<mail>{''.join(fields)}{element('body', body)}</mail>", line)


def _header(raw: str) -> str:
    text = decode_mail(raw.encode(errors="surrogateescape"), None)
    return _ENCODED_WORDS.sub(_decode_words, re.sub(r"\n[ \t]+", " ", text)).strip()


def _decode_words(words: re.Match[str]) -> str:
    try:
        parts = decode_header(words[0])
    except HeaderParseError:
        return words[0]
    return "".join(part if isinstance(part, str) else decode_mail(part, charset) for part, charset in parts)


def _texts(part: Message) -> Iterator[str]:
    """What a reader would see: no attachments, and of alternatives only the plainest."""
    payload = part.get_payload()
    if isinstance(payload, list):
        shown = ([*_texts(inner)] for inner in payload if isinstance(inner, Message))
        for texts in shown:
            yield from texts
            if texts and part.get_content_subtype() == "alternative":
                return
    elif (
        part.get_content_maintype() in ("text", "multipart")
        and part.get_content_disposition() != "attachment"
    ):
        data = part.get_payload(decode=True)
        text = decode_mail(data, part.get_content_charset()) if isinstance(data, bytes) else ""
        if text.strip():
            yield _visible(text) if part.get_content_subtype() == "html" else text


def _visible(html: str) -> str:
    from lxml import etree

    root = etree.HTML(html.encode(errors="replace"), etree.HTMLParser(encoding="utf-8", huge_tree=True))
    if root is None:
        return ""
    etree.strip_elements(root, "head", "script", "style", with_tail=False)
    for block in root.iter(*_BLOCKS):
        block.text, block.tail = f" {block.text or ''}", f" {block.tail or ''}"
    return " ".join(str(root.xpath("string()")).split())
