"""Decodes input that arrives in records: those of Kafka, the frames of a WebSocket, datagrams.

A record is one message, so it needs no framer, and a broken one cannot harm the next. Many are checked in one
scan. Only a record that fails that, or any if the options ask for a conversion, gets a `Decoder` of its own.
"""

from array import array
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import accumulate

from seshat.filters.batch import Batch, bad_messages
from seshat.filters.encoding import BOM, after_bom, transcode_message
from seshat.filters.errors import MessageError
from seshat.filters.framing import Rejected
from seshat.filters.scan import Names
from seshat.filters.scan.document import too_large

from .decoder import Decoder
from .formats.base import Event, InputError
from .options import InputOptions
from .unpacker import GZIP, PIECE, Unpacker

SEVERAL = "the record holds several messages; set format to accept that"


class RecordDecoder:
    """Turns whole records into batches and rejections."""

    def __init__(self, options: InputOptions, names: Names, message_size: int, depth: int) -> None:
        self._new_decoder = partial(Decoder, options, names, message_size=message_size, depth=depth)
        self._names, self._message_size, self._depth = names, message_size, depth
        is_framed = options.format in (None, "xml", "json")
        self._converts = bool(options.split or options.encoding) or not is_framed
        self._may_hold_several = bool(options.split or options.format)

    def decode(self, bodies: Sequence[bytes], headers: Sequence[bytes]) -> Iterator[Event]:
        """Yield the records' messages in order. `headers` has the encoded headers of each record."""
        ends, start = [0, *accumulate(map(len, bodies))], 0
        while start < len(bodies):
            stop = max(start + 1, bisect_right(ends, ends[start] + PIECE) - 1)
            batch = Batch.of(map(bytes.strip, bodies[start:stop]), headers[start:stop])
            if 0 in batch.data or GZIP[0] in batch.data or BOM[0] in batch.data:  # UTF-16, gzip, or a BOM
                yield from self._unpack_all(bodies[start:stop], headers[start:stop])
            else:
                yield from self._check(batch, bodies[start:stop], headers[start:stop])
            start = stop

    def _unpack_all(self, bodies: Sequence[bytes], headers: Sequence[bytes]) -> Iterator[Event]:
        run: list[bytes] = []
        run_headers: list[bytes] = []
        size = 0
        for body, own_headers in zip(bodies, headers, strict=True):
            try:
                run.append(self._unpack(body))
            except (InputError, MessageError) as error:
                yield Rejected(error.code, str(error), 1)
                continue
            run_headers.append(own_headers)
            if (size := size + len(run[-1])) >= PIECE:
                yield from self._check(Batch.of(map(bytes.strip, run), run_headers), run, run_headers)
                run, run_headers, size = [], [], 0
        if run:
            yield from self._check(Batch.of(map(bytes.strip, run), run_headers), run, run_headers)

    def _unpack(self, body: bytes) -> bytes:
        if body.startswith(GZIP):
            unpacker, unpacked = Unpacker(), bytearray()
            for piece in unpacker.feed(body):
                unpacked += piece
                if len(unpacked) > self._message_size:
                    raise too_large(self._message_size)
            body = b"".join([unpacked, *unpacker.finish()])
            if body.startswith(GZIP):  # a decoder would unpack it without that limit
                raise InputError("the record is packed with gzip twice")
        if self._converts:
            return body
        return after_bom(body.removeprefix(BOM)) if body.startswith(BOM) else transcode_message(body)

    def _check(self, batch: Batch, bodies: Sequence[bytes], headers: Sequence[bytes]) -> Iterator[Event]:
        errors = {} if self._converts else bad_messages(batch, self._names, self._message_size, self._depth)
        start = 0
        for index in range(len(batch)) if self._converts else errors:
            if start < index:
                yield batch.take(array("I", range(start, index)))
            for event in self._convert(bodies[index], errors.get(index)):
                yield from event.with_headers(headers[index]) if isinstance(event, Batch) else [event]
            start = index + 1
        if start < len(batch):
            yield batch.take(array("I", range(start, len(batch)))) if start else batch

    def _convert(self, body: bytes, fault: MessageError | None) -> list[Event]:
        """Read a record as a file. `fault` is why it is not a message as it stands."""
        if len(body) > self._message_size:
            return [Rejected.of(too_large(self._message_size), 1)]
        decoder = self._new_decoder()
        try:
            events = [*decoder.feed(body), *decoder.finish()]
        except InputError as error:
            return [Rejected(error.code, str(error), 1)]
        if not body.strip():
            return [Rejected("bad-xml", "the record is empty", 1)]
        if self._may_hold_several or body.lstrip().startswith(b"["):
            return events
        if rejected := next((event for event in events if isinstance(event, Rejected)), None):
            return [rejected._replace(times=1)]  # what a framer finds after the fault is a part of the record
        match sum(len(event) for event in events if isinstance(event, Batch)):
            case 0 if fault:
                return [Rejected.of(fault, 1)]
            case 0 | 1:
                return events
            case _:
                return [Rejected("bad-xml", SEVERAL, 1)]
