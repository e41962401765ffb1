"""The format `jsonl`, which converts each JSON object to a `<record>`, as version 0.1 did."""

import codecs
import io
import json
import re
from collections.abc import Iterator

from seshat.filters.batch import Batch
from seshat.filters.encoding import UNDECODED
from seshat.filters.framing import JsonFramer
from seshat.filters.naming import element_name
from seshat.filters.scan import Names
from seshat.filters.scan.document import FORBIDDEN, too_deep, too_large
from seshat.filters.scan.json.parser import described

from .base import Event, FormatSetup
from .framed import FramedFormat
from .records import PIECE, element, unknown_encoding

GROWTH = 4  # JSON may be so many times as large as its record, and as deep: arrays add no element

# Numbers stay as they were written, and an object is a tuple of pairs, so that repeated keys are kept.
_DECODER = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str, object_pairs_hook=tuple)
_FORBIDDEN = re.compile(FORBIDDEN)


class RecordFramer(JsonFramer):
    """Frames JSON, and delivers the record of each value in its place."""

    def __init__(
        self, names: Names, *, message_size: int, depth: int, split: str | None, repair: bool
    ) -> None:
        super().__init__(names, message_size=message_size, depth=depth, split=split, repair=repair)
        self.check_every_object(GROWTH * message_size, GROWTH * depth)

    def prepare(self, message: bytes) -> bytes:
        text = message.decode(errors="surrogateescape")
        if not (text.isascii() or self.rules.repair) and UNDECODED.search(text):
            raise unknown_encoding()
        try:
            record = _RecordWriter(self.rules.size, self.rules.depth).record(_DECODER.decode(text))
        except json.JSONDecodeError as error:
            raise described(error) from None
        except RecursionError:
            raise too_deep(self.rules.depth) from None
        return (record if record.isprintable() else _FORBIDDEN.sub("\ufffd", record)).encode()


class JsonLinesFormat(FramedFormat):
    framer_type = RecordFramer
    passes_through = False

    def __init__(self, setup: FormatSetup) -> None:
        super().__init__(setup)
        self._line_feeds = io.IncrementalNewlineDecoder(
            codecs.getincrementaldecoder("latin-1")(), True
        ).decode

    def feed(self, data: bytes) -> Iterator[Event]:
        for start in range(0, len(data), PIECE):
            yield from super().feed(self._line_feeds(data[start : start + PIECE], False).encode("latin-1"))
            yield Batch.of(())


class _RecordWriter:
    """Writes a JSON value as XML. Objects nest, and arrays repeat the element of their key."""

    def __init__(self, size: int, depth: int) -> None:
        self._parts: list[str] = []
        self._size, self._depth, self._room = size, depth, size

    def record(self, value: object) -> str:
        self._write("record", (("item", value),) if isinstance(value, list) else value, 1)
        return "".join(self._parts)

    def _write(self, name: str, value: object, depth: int) -> None:
        self._room -= len(name)  # one long key may be repeated very often
        if self._room < 0:
            raise too_large(self._size)
        if depth > self._depth:
            raise too_deep(self._depth)
        if isinstance(value, str):
            self._parts.append(element(name, value))
        elif isinstance(value, tuple):
            self._parts.append(f"<{name}>")
            for key, inner in value:
                written, child = len(self._parts), element_name(key)
                self._write(child, inner, depth + 1)
                if len(self._parts) == written:  # a key whose arrays hold nothing is still present
                    self._parts.append(element(child, ""))
            self._parts.append(f"</{name}>")
        elif isinstance(value, list):
            for inner in value:
                self._write(name, inner, depth)
        else:
            self._parts.append(element(name, "" if value is None else str(value).lower()))
