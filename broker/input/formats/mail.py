"""The mail format: a `<mail>` for an .eml file, or for each mail of a mailbox."""

import email
import re
from collections.abc import Iterator
from email.errors import HeaderParseError
from email.header import decode_header
from email.message import Message

from seshat.filters.encoding import decode_mail
from seshat.filters.framing import CUT_OFF_TIMEOUT, Rejected

from .base import FormatSetup
from .records import Item, LineFormat, XmlRecord, element

ATTACHMENTS = 8  # a mail may be this many times the size of a message, as its attachments are left out
MAX_PARAMETERS = 2000
HEADERS = ("from", "to", "cc", "subject", "date")

# A line that merely starts with "From " is prose that the mailer failed to quote.
_FROM_LINE = re.compile(r"From (?:\S+\s*$|.{1,200} (?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? .{1,20}\d:\d\d)")
_QUOTED_FROM = re.compile(r">+From ")
_ENCODED_WORDS = re.compile(r"(?:=\?[^?\s]+\?[bBqQ]\?[^?]*\?=(?:\s+(?==\?))?){1,100}")
_BLOCKS = ("br", "div", "p", "li", "td", "th", "tr", "h1", "h2", "h3", "h4", "h5", "h6", "blockquote")


class _Part(Message):
    def set_raw(self, name: str, value: str) -> None:
        """Store a header, with its parameters cut short, as `email` takes quadratic time over them."""
        super().set_raw(name, value[:MAX_PARAMETERS] if name.lower().startswith("content-") else value)


class MailFormat(LineFormat):
    def __init__(self, setup: FormatSetup) -> None:
        super().__init__(setup)
        self.max_line = ATTACHMENTS * setup.message_size
        self._in_mailbox = False
        self._start = 0  # the line at which the mail began, if one has
        self._mail = bytearray()
        self._size = self._blank_lines = 0

    @property
    def timeout(self) -> float | None:
        # Only the next mail ends one for certain, and a followed mailbox cannot wait for that.
        after_body = self._blank_lines > 1 and self._mail.endswith(b"\n\n")
        return CUT_OFF_TIMEOUT if self._in_mailbox and after_body else None

    def line(self, text: str | None, number: int) -> Iterator[Item]:
        if text and (self._in_mailbox or not self._start) and _FROM_LINE.match(text):
            yield from self.end()
            self._in_mailbox, self._start = True, number
        elif text is None:
            self._start, self._size = self._start or number, self.max_line + 1
        elif self._start or text.strip():
            self._start = self._start or number
            self._blank_lines += not text
            self._size += len(text) + 1
            if self._size <= self.max_line:
                quoted = self._in_mailbox and _QUOTED_FROM.match(text)
                self._mail += (text[1:] if quoted else text).encode(errors="surrogateescape") + b"\n"

    def flush(self) -> Iterator[Item]:
        return self.end() if self.timeout else iter(())

    def end(self) -> Iterator[Item]:
        start, data, size = self._start, bytes(self._mail), self._size
        self._start, self._mail, self._size, self._blank_lines = 0, bytearray(), 0, 0
        if size > self.max_line:
            yield self.too_large(start)
        elif start:
            try:
                yield _record(email.message_from_bytes(data, _Part), start)
            except (RecursionError, ValueError, TypeError):  # how `email` fails on a malformed structure
                yield Rejected("bad-xml", "the mail's MIME structure cannot be read", start)


def _record(mail: Message, line: int) -> XmlRecord | Rejected:
    if not mail.keys():
        return Rejected("bad-xml", "this is no mail: it starts with no header", line)
    headers = [(name.lower(), value) for name, value in mail.raw_items()]
    fields = [element(name, _header(value)) for name in HEADERS for key, value in headers if key == name]
    body = "\n\n".join(_texts(mail)).replace("\r\n", "\n").strip()
    return XmlRecord(f"<mail>{''.join(fields)}{element('body', body)}</mail>", line)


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
    """Return the texts that a reader would see: no attachments, and only the first of alternatives."""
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
