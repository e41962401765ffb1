"""A subscription as server-sent events. It is the last answer on its connection.

Events are UTF-8 text in lines. They go through an output queue, as deliveries do on every protocol.
"""

import asyncio
import random
import time
from collections.abc import Iterable, Iterator
from functools import lru_cache

import msgspec

from seshat.filters.encoding import BOM, decode_message

from ...network.output import OutputQueue
from ...routing.delivery import PIECE_SIZE, Delivery, Row
from ...session import Session
from . import answers

POSITION_AFTER = 2  # seconds of silence
KEEP_ALIVE_AFTER = 15
EVENT_OVERHEAD = 64  # about
SAMPLE_BYTES_PER_SECOND = 1 << 20

_MAY_DECLARE = (b"<?xml", b"\n", b"\r", b" ", b"\t", BOM)  # how a message in another encoding can begin


class EventStream:
    """Writes one subscription's events. With `sample`, it writes at most so many messages a second."""

    def __init__(self, session: Session, output: OutputQueue, sample: int | None, *, chunked: bool) -> None:
        self.begun = asyncio.Event()  # the head of the answer has been written
        self._session = session
        self._output = output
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
        if self._sampler:
            rows = self._sampler.pick(delivery, room=not self._output.backed_up)
            if events := b"".join(message_events(delivery.envelope.topic, rows)):
                self._send(events)
        else:
            self._silence = 0
            rendering = delivery.render(_chunked_events if self._chunked else message_events, EVENT_OVERHEAD)
            self._output.write(rendering, can_wait=delivery.can_wait)
        self._told_position = delivery.last_position

    def notice(self, kind: str, details: object) -> None:
        self._send(b"event: %b\ndata: %b\n\n" % (kind.encode(), msgspec.json.encode(details)))

    def comment(self, text: str) -> None:
        self._send(f": {' '.join(text.split())}\n\n".encode())

    def tell_position(self) -> bool:
        """Sends the position, if it has moved. Without data it is no event, yet a client resumes from it."""
        if moved := self.begun.is_set() and (position := self._session.position) > self._told_position:
            self._told_position = position
            self._send(b"id: %d\n\n" % position)
        return moved

    def tick(self) -> None:
        if not self.begun.is_set() or self._output.backed_up:
            return
        self._silence += 1
        if self._sampler:
            self.tell_position()
            self.notice("sample", self._sampler.report())
        elif (self._silence > POSITION_AFTER or not self._told_position) and self.tell_position():
            pass
        elif self._silence >= KEEP_ALIVE_AFTER:
            self._send(b":\n\n")

    def close(self, code: str, text: str) -> None:
        self.notice("bye", answers.fault(code, text))
        self._send(b"")  # an empty chunk ends the body
        self._output.close()

    def _begin(self) -> None:
        if not self.begun.is_set():
            self.begun.set()
            headers = {"Content-Type": "text/event-stream; charset=utf-8", "X-Accel-Buffering": "no"}
            framing = {"Transfer-Encoding": "chunked"} if self._chunked else {}
            self._output.write(answers.head("200 OK", headers | framing))

    def _send(self, events: bytes) -> None:
        self._begin()
        self._silence = 0
        self._output.write(b"".join(_chunk([events])) if self._chunked else events)


class Sampler:
    """Picks a few of a stream's matches each second, for a person to look at.

    It has two token buckets, of messages and of bytes. A message of any size may pass, on credit.
    """

    def __init__(self, rate: int) -> None:
        self._rate = rate
        self._messages, self._bytes = float(rate), float(SAMPLE_BYTES_PER_SECOND)
        self._filled = self._reported = time.monotonic()
        self._matched = self._sent = 0

    def pick(self, delivery: Delivery, *, room: bool) -> Iterator[Row]:
        """Yields some of the messages, in order. Without room at the reader, they are only counted."""
        now, matches = time.monotonic(), delivery.envelope
        seconds, self._filled = now - self._filled, now
        self._messages = min(self._rate, self._messages + seconds * self._rate)
        self._bytes = min(SAMPLE_BYTES_PER_SECOND, self._bytes + seconds * SAMPLE_BYTES_PER_SECOND)
        self._matched += len(matches)
        count = min(len(matches), int(self._messages)) if room else 0
        for index in sorted(random.sample(range(len(matches)), count)):
            if self._bytes <= 0:
                return
            message = matches.batch[index]
            self._messages -= 1
            self._bytes -= len(message)
            self._sent += 1
            yield matches.positions[index], message, ()

    def report(self) -> dict[str, float]:
        """Returns the counts since the last report."""
        now = time.monotonic()
        report = {"matched": self._matched, "sent": self._sent, "seconds": round(now - self._reported, 3)}
        self._matched, self._sent, self._reported = 0, 0, now
        return report


def message_events(topic: str, rows: Iterable[Row]) -> Iterator[bytes]:
    encoded = topic.encode()
    for position, message, _ in rows:
        yield b"id: %d\ntopic: %b\ndata: " % (position, encoded)
        yield _shared_data(message) if len(message) > PIECE_SIZE else _as_data(message)
        yield b"\n\n"


def _chunked_events(topic: str, rows: Iterable[Row]) -> list[bytes]:
    return _chunk(list(message_events(topic, rows)))


def _chunk(pieces: list[bytes]) -> list[bytes]:
    return [b"%x\r\n" % sum(map(len, pieces)), *pieces, b"\r\n"]


def _as_data(message: bytes) -> bytes:
    """Returns a message in UTF-8, with a new `data` field for each of its lines."""
    if message.startswith(_MAY_DECLARE):
        message = decode_message(message).encode()
    return b"\ndata: ".join(message.splitlines()) if b"\n" in message or b"\r" in message else message


_shared_data = lru_cache(maxsize=2)(_as_data)  # so that the readers of a large message share one copy
