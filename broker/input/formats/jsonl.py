"""The JSON format: a `<record>` for each object, whether one to a line, over several, or in an array."""

import json
import re
from collections.abc import Generator, Iterator

from seshat.filters.errors import MessageLimitError
from seshat.filters.framing import Rejected
from seshat.filters.scan.document import too_deep, too_large

from .base import FormatSetup
from .records import Item, TextFormat, XmlRecord, element, element_name

WINDOW = 4096  # of text, for the first attempt at a record
RETRY_TIMEOUT = 0.05  # before a long record is tried again although it has not doubled

# Numbers stay as they were written, and an object is a tuple of pairs, so that repeated keys are kept.
_DECODER = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str, object_pairs_hook=tuple)
_BETWEEN = re.compile(r"[\s,\ufeff\x1a\x1e]*")
_LINE = re.compile(r"[^\n]*")
_OPEN_STRING = re.compile(r'"(?:[^"\\\n]++|\\.)*+\\?\Z')
_STRUCTURE = re.compile(r'\\[^\n]|["{}\[\]]|\n[ \t]{0,200}+[^\n]?|\\\Z')

Steps = Iterator[Item | None]  # None asks for more text


class JsonLinesFormat(TextFormat):
    def __init__(self, setup: FormatSetup) -> None:
        super().__init__(setup)
        self._buffer, self._at = "", 0
        self._line, self._column = 1, 0  # of `_at`
        self._arrived: list[str] = []
        self._wanted = 0  # how much more text is worth another attempt
        self._final = False
        self._array = 0  # the line at which the array of records was opened, while it is open
        self._steps = self._read()

    @property
    def timeout(self) -> float | None:
        return RETRY_TIMEOUT if self._arrived else None

    def take(self, text: str, final: bool) -> Iterator[Item]:
        self._arrived.append(text)
        self._wanted -= len(text)
        self._final = final
        return self.flush() if final or self._wanted <= 0 else iter(())

    def flush(self) -> Iterator[Item]:
        self._buffer, self._at = "".join([self._buffer[self._at :], *self._arrived]), 0
        self._arrived, self._wanted = [], 0
        while (item := next(self._steps, None)) is not None:
            yield item

    def _move(self, to: int) -> None:
        lines = self._buffer.count("\n", self._at, to)
        self._column = (
            to - self._buffer.rfind("\n", self._at, to) - 1 if lines else self._column + to - self._at
        )
        self._line, self._at = self._line + lines, to

    def _pass(self, run: re.Pattern[str]) -> Generator[None, None, str]:
        """Move past a run, and return the character after it, which is empty at the end of the input."""
        while True:
            found = run.match(self._buffer, self._at)
            self._move(found.end() if found else self._at)
            if self._at < len(self._buffer) or self._final:
                return self._buffer[self._at : self._at + 1]
            yield None

    def _read(self) -> Steps:
        while first := (yield from self._pass(_BETWEEN)):
            if first == ("]" if self._array else "["):
                self._array = 0 if self._array else self._line
                self._move(self._at + 1)
            elif first in "/#`":  # a comment, or a code fence
                yield from self._pass(_LINE)
            elif first == "{" or self._array:
                yield from self._record(first)
            else:
                yield Rejected("bad-xml", "expected a JSON object, which starts with {", self._line)
                yield from self._pass(_LINE)
        if self._array:
            yield Rejected("bad-xml", "the array is cut off: its [ is never closed", self._array)

    def _record(self, first: str) -> Steps:
        try:
            value, length = yield from self._parse()
        except (json.JSONDecodeError, MessageLimitError, RecursionError) as error:
            yield self._rejected(error)
            if first in "{[":
                yield from self._skip()
                return
            self._array = 0 if self._array == self._line else self._array  # as in "[INFO] started"
            yield from self._pass(_LINE)
            return
        try:
            yield XmlRecord(_RecordWriter(self.setup).record(value), self._line)
        except (MessageLimitError, RecursionError) as error:
            yield self._rejected(error)
        self._move(self._at + length)

    def _parse(self) -> Generator[None, None, tuple[object, int]]:
        """Parse a record through a growing window, so that the cost does not depend on the buffer."""
        window = WINDOW
        while True:
            text = self._buffer[self._at : self._at + window]
            whole = self._final and len(text) < window
            try:
                value, length = _DECODER.raw_decode(text)
                if whole or text[0] in '{["' or not re.fullmatch(r"[.eE+-]*", text[length : length + 3]):
                    return value, length
            except json.JSONDecodeError as error:
                near_end = len(text) - error.pos < 12 and "\n" not in text[error.pos :]
                if whole or not (near_end or _OPEN_STRING.match(text, error.pos)):
                    raise
            if len(text) > self.setup.message_size:
                raise too_large(self.setup.message_size)
            if len(text) == window:
                window *= 4
            else:
                self._wanted = len(text) if len(text) > WINDOW else 0
                yield None

    def _rejected(self, error: json.JSONDecodeError | MessageLimitError | RecursionError) -> Rejected:
        if isinstance(error, RecursionError):
            error = too_deep(self.setup.depth)
        if isinstance(error, MessageLimitError):
            return Rejected.of(error, self._line)
        problem = re.sub(r"( starting)? at$", "", error.msg[0].lower() + error.msg[1:])
        column = error.colno + (self._column if error.lineno == 1 else 0)
        where = f"line {self._line + error.lineno - 1}, column {column}"
        return Rejected("bad-xml", f"not valid JSON: {problem} at {where}", self._line)

    def _skip(self) -> Steps:
        """Skip a broken record: to the next line indented no further, or in an array to the record's end."""
        indent, depth, in_string = self._column, 0, False
        while True:
            found = _STRUCTURE.search(self._buffer, self._at)
            if not found or (found.end() == len(self._buffer) and found[0][-1] in "\\\n \t"):
                self._move(found.start() if found and not self._final else len(self._buffer))
                if self._final:
                    self._array = 0  # one report is enough
                    return
                yield None
                continue
            token = found[0]
            if token[0] == "\n":
                in_string = False
                self._move(found.end() - (len(token) > 1))
                if self._column <= indent and token[-1] not in '}]",\n':
                    return
                continue
            self._move(found.end())
            if token == '"':
                in_string = not in_string
            elif not in_string and token in "{[]}":
                depth += 1 if token in "{[" else -1
                if not depth and self._array:
                    return


class _RecordWriter:
    """Writes a JSON value as XML. Objects nest, and arrays repeat the element of their key."""

    def __init__(self, setup: FormatSetup) -> None:
        self._parts: list[str] = []
        self._setup, self._room = setup, setup.message_size

    def record(self, value: object) -> str:
        self._write("record", (("item", value),) if isinstance(value, list) else value, 1)
        return "".join(self._parts)

    def _write(self, name: str, value: object, depth: int) -> None:
        self._room -= len(name)  # one long key may be repeated very often
        if self._room < 0:
            raise too_large(self._setup.message_size)
        if depth > self._setup.depth:
            raise too_deep(self._setup.depth)
        if isinstance(value, str):
            self._parts.append(element(name, value))
        elif isinstance(value, tuple):
            self._parts.append(f"<{name}>")
            for key, inner in value:
                self._write(element_name(key), inner, depth + 1)
            self._parts.append(f"</{name}>")
        elif isinstance(value, list):
            for inner in value:
                self._write(name, inner, depth)
        else:
            self._parts.append(element(name, "" if value is None else str(value).lower()))
