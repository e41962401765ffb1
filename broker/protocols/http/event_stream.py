"""A subscription as server-sent events. It is the last answer on its connection.

Events are UTF-8 text in lines. They go through an output queue, as deliveries do on every protocol.
"""

import asyncio
import re
from collections.abc import Iterator
from itertools import repeat

import msgspec

from seshat.filters.encoding import decode_message
from seshat.overlay.envelope import Envelope

from ...network.output import OutputQueue
from ...routing.delivery import PIECE_SIZE, Delivery, RoutedBatch
from ...routing.layout import Piece
from ...session import Session
from . import answers
from .sampler import Sampler

POSITION_AFTER = 2  # seconds of silence
KEEP_ALIVE_AFTER = 15
EVENT_OVERHEAD = 64  # about how many bytes an event adds to its message

_OTHER_ENCODING = re.compile(
    rb"""(?:\xef\xbb\xbf)?\s*<\?xml\s[^>]*encoding\s*=\s*["'](?!utf-8["'])""", re.IGNORECASE
)
_LINE_END = re.compile(rb"\r\n?|\n")


class EventStream:
    """Writes one subscription's events. With `sample`, it writes at most so many messages a second."""

    content_type = "text/event-stream; charset=utf-8"

    def __init__(
        self,
        session: Session,
        output: OutputQueue,
        sample: int | None,
        headers: dict[str, str],
        *,
        chunked: bool,
    ) -> None:
        self.begun = asyncio.Event()  # the head of the answer has been written
        self._session = session
        self._output = output
        self._headers = headers
        self._chunked = chunked
        self._sampler = Sampler(sample) if sample else None
        self._told_position = 0
        self._silence = 0

    def subscribed(self, confirmed: bool) -> None:
        self._begin()
        self.tell_position()  # or a client that is cut off before its first message could not resume
        if not confirmed:
            reason = "the subscription takes effect when the broker is connected to the root"
            self.notice("warning", answers.fault("no-parent", reason))

    def deliver(self, delivery: Delivery) -> None:
        self._told_position = delivery.last_position
        if self._sampler:
            if not (picked := self._sampler.pick(delivery, room=not self._output.backed_up)):
                return
            delivery = Delivery(RoutedBatch(delivery.batch.envelope, 0, True), [(0, "", picked)])
        self._silence = 0
        rendering = delivery.render(_chunked_events if self._chunked else _events, EVENT_OVERHEAD)
        self._output.write(rendering, can_wait=delivery.can_wait)

    def notice(self, kind: str, details: object) -> None:
        self._send(b"event: %b\ndata: %b\n\n" % (kind.encode(), msgspec.json.encode(details)))

    def comment(self, text: str) -> None:
        self._send(f": {' '.join(text.split())}\n\n".encode())

    def tell_position(self) -> None:
        """Sends the position as an `id` without data, if it has moved. A client resumes from that."""
        if self.begun.is_set() and (position := self._session.position) > self._told_position:
            self._told_position = position
            self._send(b"id: %d\n\n" % position)

    def tick(self) -> None:
        if not self.begun.is_set() or self._output.backed_up:
            return
        self._silence += 1
        if self._sampler:
            self.tell_position()
            self.notice("sample", self._sampler.report())
        elif self._silence > POSITION_AFTER or not self._told_position:
            self.tell_position()
        if self._silence >= KEEP_ALIVE_AFTER:  # whatever was sent above has reset it
            self._send(b":\n\n")

    def close(self, code: str, text: str) -> None:
        self.notice("bye", answers.fault(code, text))
        self._send(b"")  # an empty chunk ends the body
        self._output.close()

    def _begin(self) -> None:
        if not self.begun.is_set():
            self.begun.set()
            headers = {"Content-Type": self.content_type, "X-Accel-Buffering": "no"}
            framing = {"Transfer-Encoding": "chunked"} if self._chunked else {}
            self._output.write(answers.head("200 OK", headers | framing | self._headers))

    def _send(self, events: bytes, *, can_wait: bool = False) -> None:
        self._begin()
        self._silence = 0
        self._output.write(_chunk(events) if self._chunked else events, can_wait=can_wait)


def message_event(envelope: Envelope, row: int, key: bytes) -> bytes:
    """Returns the event of one message, with its key."""
    return b"".join(_events(envelope.slice(row, row + 1), b'"key":' + key))


def _events(envelope: Envelope, member: bytes = b"") -> Iterator[bytes]:
    """Yields the events of messages. A large message is converted a piece at a time, as it is written."""
    topic, batch = envelope.topic.encode(), envelope.batch
    message: Piece
    for position, message, headers in zip(
        envelope.positions, batch.views(), batch.headers or repeat(b""), strict=False
    ):
        members = b",".join(filter(None, (member, b'"headers":' + headers))) if headers else member
        meta = members and b"meta: {%b}\n" % members
        head = b"id: %d\ntopic: %b\n%bdata: " % (position, topic, meta)
        if _OTHER_ENCODING.match(message):
            message = decode_message(bytes(message)).encode()
        start = 0
        while len(message) - start > PIECE_SIZE:
            stop = start + PIECE_SIZE - (message[start + PIECE_SIZE - 1] == ord("\r"))  # CRLF stays whole
            yield head + _LINE_END.sub(b"\ndata: ", message[start:stop])
            head, start = b"", stop
        yield b"%b%b\n\n" % (head, b"\ndata: ".join(bytes(message[start:]).splitlines()))


def _chunked_events(envelope: Envelope) -> Iterator[bytes]:
    return map(_chunk, _events(envelope))


def _chunk(data: bytes) -> bytes:
    return b"%x\r\n%b\r\n" % (len(data), data)
