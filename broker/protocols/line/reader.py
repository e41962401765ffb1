"""Reads what a client sends on the line protocol: messages, bare or counted, and lines. It does no I/O."""

import re
from collections.abc import Generator, Iterator
from itertools import count
from typing import TYPE_CHECKING, NamedTuple

from seshat.filters.batch import Batch
from seshat.filters.encoding import UTF16_BOMS, decode_typed, transcode_message
from seshat.filters.errors import HeaderError, MessageError
from seshat.filters.framing import PAUSE, STRIDE, FramingRules, MessageStream, Rejected, Step
from seshat.filters.headers import MAX_ENCODED_SIZE, headers_too_large, recode_headers
from seshat.filters.scan import Names
from seshat.filters.scan.document import too_large

if TYPE_CHECKING:
    from seshat.filters.framing.read_block import ReadBlock

PUB_PREFIX = b"pub "
IAC = b"\xff"  # starts each of telnet's own sequences
# Ctrl-C and Ctrl-D, raw and as telnet sends them.
INTERRUPTS = (b"\x03", b"\x04", IAC + b"\xf4", IAC + b"\xec")
TELNET_CTRL_C = b"\xff\xf4\xff\xfd\x06"

_ORDINARY = re.compile(rb"[^\n\0\x03\x04\xff]*")
# A whole line that starts with a letter, is no PUB, and has no telnet sequence or control key.
_PLAIN_LINE = re.compile(rb"(?!(?i:PUB))[A-Za-z][^\n\0\x03\x04\xff]*+\n")
_TELNET = re.compile(rb"\xff(?:[\xfb-\xfe].|\xfa.{0,256}?\xff\xf0|[\xec-\xf9\xff])", re.DOTALL)
_TELNET_BEGUN = re.compile(rb"\xff(?:[\xfb-\xfe]|\xfa.{0,257})?\Z", re.DOTALL)
_PUB = re.compile(r"PUB[ \t]+([0-9]{1,18})", re.IGNORECASE)
_PUB_WITH_HEADERS = re.compile(rb"(?i)PUB[ \t]{1,8}([0-9]{1,18})[ \t]{1,8}(?=[^\s\0\x03\x04\xff])")
_PUB_BEGUN = re.compile(rb"(?i)P(?:U(?:B(?:[ \t]{1,8}(?:[0-9]{1,18}[ \t]{0,8})?)?)?)?\Z")
_REST_OF_LINE = re.compile(rb"[^\n]*")
_HTTP_REQUEST = re.compile(r"[A-Z-]+ (?:[/*]|[\w.-]+:)\S* HTTP/\d")
_LONG_HTTP_REQUEST = re.compile(r"[A-Z-]+ /\S*\Z")


class Line(NamedTuple):
    """A command or a query. If it is too long, `text` is empty."""

    text: str
    too_long: bool = False


class Hangup(NamedTuple):
    """The connection is to be closed. No event follows."""

    reason: str


class LineReader(MessageStream[Line | Hangup]):
    """Splits a connection's input into batches, rejections and lines."""

    resume_words = (b"SYNC", b"PING", b"QUIT")

    def __init__(self, names: Names, *, message_size: int, depth: int, line_length: int) -> None:
        super().__init__(names, FramingRules(message_size, depth, repair=False))
        self._line_length = line_length
        self._line = bytearray()
        self._in_body = False
        self._interrupted = False
        self._hung_up = False

    @property
    def buffered(self) -> int:
        return len(self.buffer.data) + len(self._line)

    def close(self) -> None:
        super().close()
        self._line.clear()

    def feed(self, data: bytes | memoryview) -> None:
        if self._hung_up:
            return
        if len(data) <= len(TELNET_CTRL_C) and self._is_interrupt(data):
            self._interrupted = True
            self.finish()
        else:
            self.buffer.feed(data)

    def feed_block(self, block: "ReadBlock", size: int) -> None:
        if self._hung_up or size <= len(TELNET_CTRL_C):
            self.feed(block.finish(size)[-size:])
        else:
            super().feed_block(block, size)

    def _is_interrupt(self, read: bytes | memoryview) -> bool:
        """A person may give up in the middle of a message. Such a key comes in a read of its own."""
        after_line = self.buffer.data.endswith(b"\n")
        return not self._in_body and (read == TELNET_CTRL_C or (read == b"\x04" and after_line))

    def next_event(self) -> Batch | Rejected | Line | Hangup | None:
        if self._hung_up:
            return None
        event = super().next_event()
        if event is None and self._interrupted:
            event = Hangup("interrupted at the terminal")
        self._hung_up = type(event) is Hangup
        return event

    def read_other(self) -> Iterator[Step | Line | Hangup]:
        start = self.at
        while self.at and (plain := self.buffer.match(_PLAIN_LINE, self.at, self.at + self._line_length)):
            self.at += len(plain[0])
            yield Line(decode_typed(plain[0]).strip())
        if self.at > start:
            return
        if start == 0 and self.buffer.peek(0, 2) in (b"\xfe", b"\xff"):  # perhaps half a byte order mark
            yield from self.await_input()
        if start == 0 and self.buffer.peek(0, 2) in UTF16_BOMS:
            yield self.reject(MessageError("UTF-16 must be sent with PUB or `seshat-broker publish`"), 0)
            yield from self.skip_to_message()
            return
        yield from self._counted_run()
        if self.at > start:
            return
        while self.buffer.match(_PUB_BEGUN, start) and not self.buffer.finished:
            yield from self.await_input()
        if counted := self.buffer.match(_PUB_WITH_HEADERS, start):
            self.at += len(counted[0])
            size = int(counted[1])
            yield from self._body(size, (yield from self._headers()))
            return
        line = yield from self._read_line(first=start == 0)
        if not line:
            return
        if start == 0 and _HTTP_REQUEST.match(line):
            yield Hangup("this port does not speak HTTP")
        elif pub := _PUB.fullmatch(line):
            yield from self._body(int(pub[1]), b"")
        else:
            yield Line(line)

    def _counted_run(self) -> Iterator[Step]:
        """Read a run of PUBs on the fast path, and wait for the rest of an unfinished one."""
        while (yield from self.run_counted(PUB_PREFIX)) and not self.buffer.finished:
            self._in_body = b"\n" in self.buffer.peek(self.at, 16)
            yield from self.await_input()
            self._in_body = False

    def _headers(self) -> Generator[Step, None, bytes | None]:
        """Read the rest of a PUB line. Return the encoded headers, or None after rejecting them."""
        buffer, start, fits = self.buffer, self.at, True
        while True:
            self.at = buffer.skip(_REST_OF_LINE, self.at)
            if fits and not (fits := self.at - start <= MAX_ENCODED_SIZE):
                yield self.reject(headers_too_large(), start)
            if self.at < buffer.end or buffer.finished:
                break
            yield self.need_input(start if fits else None)
        end, self.at = self.at, min(self.at + 1, buffer.end)
        try:
            return recode_headers(buffer.slice(start, end)) if fits else None
        except HeaderError as error:
            yield self.reject(error, start)
            return None

    def _body(self, size: int, headers: bytes | None) -> Iterator[Step]:
        """Read a counted message. Without `headers`, only skip it."""
        buffer, start, end = self.buffer, self.at, self.at + size
        wanted = headers is not None and size <= self.rules.size
        if headers is not None and not wanted:
            yield self.reject(too_large(self.rules.size), start)
        self._in_body = True
        while buffer.end < end and not buffer.finished:
            yield self.need_input(start if wanted else buffer.end)
        self.at, self._in_body = min(end, buffer.end), False
        if wanted and end > buffer.end:
            yield self.reject(MessageError(f"the input ends after {self.at - start} of {size} bytes"), start)
        elif wanted:
            checked = self.check(buffer.slice(start, end), start)
            yield Batch.of([checked], [headers]) if headers and isinstance(checked, bytes) else checked

    def prepare(self, message: bytes) -> bytes:
        return super().prepare(transcode_message(message))

    def _read_line(self, first: bool) -> Generator[Step | Line | Hangup, None, str]:
        """Read a line, without telnet's sequences. It is empty if there is nothing to act on."""
        buffer, line, too_long = self.buffer, self._line, False
        for turn in count(1):
            start, self.at = self.at, buffer.skip(_ORDINARY, self.at)
            if not too_long:
                line += buffer.slice(start, min(self.at, start + self._line_length + 2))
                if too_long := len(line) - line.endswith(b"\r") > self._line_length:
                    is_http = first and _LONG_HTTP_REQUEST.match(
                        decode_typed(line[: self._line_length]).strip()
                    )
                    yield Hangup("this port does not speak HTTP") if is_http else Line("", too_long=True)
            head = buffer.peek(self.at, 2)
            if head.startswith(INTERRUPTS):
                yield Hangup("interrupted at the terminal")
            elif head.startswith((b"\n", b"\0")) or (not head and buffer.finished):
                self.at += len(head[:1])
                break
            elif (end := buffer.skip(_TELNET, self.at)) > self.at:
                self.at = end
                if not line:  # a message may follow
                    break
            elif not head or (buffer.match(_TELNET_BEGUN, self.at) and not buffer.finished):
                yield self.need_input()
            elif head.startswith(IAC):
                line += b"" if too_long else IAC
                self.at += 1
            if turn % STRIDE == 0:
                yield PAUSE
        text = "" if too_long or (self._interrupted and not head) else decode_typed(line).strip()
        line.clear()
        return text
