"""The option `--select`, which replaces each message by one line of JSON with some of its fields."""

import re
from collections.abc import Iterator

import msgspec

from .batch import Batch
from .errors import QueryError, abridge
from .index import Index, MatchMeter
from .index.writing import FieldOutput
from .operators.presence import exists
from .syntax import parse_field

MAX_FIELDS = 256

_TOKEN = re.compile(r"""`[^`]*`|'[^']*'|"[^"]*"|[^`'"\[\],]+|.""", re.DOTALL)
_KEY = re.compile(r"""\s*([^`'"\[\]=]*[^`'"\[\]=\s])\s*=""")


class Selection:
    """A list of fields, such as `Symbol,price=CurrentPrice,tag[]`. Equal lists compare equal."""

    def __init__(self, text: str, day_first: bool = False) -> None:
        """Raises QueryError."""
        self.outputs: list[FieldOutput] = []
        self.keys: list[str] = []
        self.index = Index(day_first)  # its own, so that the broker's scan records no field for it
        for start, item in _items(text):
            self._add(item, start, day_first)
        self._identity = (day_first, *self.outputs)
        self._hash = hash(self._identity)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Selection) and self._identity == other._identity

    def __hash__(self) -> int:
        return self._hash

    def apply(self, batch: Batch, meter: MatchMeter | None = None) -> Batch:
        """Returns the line for each message. The batch keeps its own scan."""
        return self.index.write_fields(
            Batch(batch.data, batch.bounds, None, batch.headers), self.outputs, meter
        )

    def _add(self, item: str, start: int, day_first: bool) -> None:
        named = _KEY.match(item)
        key, skipped = (named[1], named.end()) if named else (item.strip(), 0)
        path = item[skipped:].rstrip()
        try:
            field = parse_field(path.removesuffix("[]"), day_first)
        except QueryError as error:
            raise QueryError(error.reason, start + skipped + error.column) from None
        if key in self.keys:
            raise QueryError(f"{abridge(key)} is selected twice; write NAME= before one of them", start + 1)
        if len(self.keys) == MAX_FIELDS:
            raise QueryError(f"at most {MAX_FIELDS} fields can be selected", start + 1)
        self.keys.append(key)
        self.outputs.append(FieldOutput(msgspec.json.encode(key), field, path.endswith("[]")))
        self.index.add(exists(field))


def _items(text: str) -> Iterator[tuple[int, str]]:
    """Yields the offset and the text of each item. A comma in quotes or in a bracket separates nothing."""
    if stray := re.search("[\ud800-\udfff]", text):
        raise QueryError("expected text in UTF-8, found a stray byte", stray.end())
    start = depth = 0
    for token in _TOKEN.finditer(text):
        depth += (token[0] == "[") - (token[0] == "]")
        if token[0] == "," and depth <= 0:
            yield start, text[start : token.start()]
            start = token.end()
    yield start, text[start:]
