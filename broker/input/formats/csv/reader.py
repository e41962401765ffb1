"""Holds a table's first lines back until they have shown its layout, and then passes each row on at once."""

import re
from collections.abc import Iterable, Iterator

from seshat.filters.encoding import UNDECODED, as_windows_1252
from seshat.filters.framing import Rejected

from ...events import InputError
from ..base import Setup
from ..markup import element, element_name
from ..records import Item, LineFormat, Record
from .layout import Layout, find_layout
from .numbers import Numbers
from .rows import Row, Rows

SAMPLE_LINES = 100
SAMPLE_SIZE = 256 << 10
PATIENCE = 0.25  # on a live input, before the lines so far must do as the sample

_TOTALS = re.compile(r"(?i)(?:grand |sub)?(?:totals?|sum|summe|gesamt):?")


class Reader(LineFormat):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._sample: list[tuple[str, int]] = []
        self._sample_size = 0
        self._table: tuple[Layout, Rows, Numbers] | None = None
        self._header: list[str] = []
        self._names: list[str] = []
        self._may_guess = True

    @property
    def patience(self) -> float | None:
        return PATIENCE if self._has_a_row() else None

    def line(self, text: str | None, number: int) -> Iterator[Item]:
        if text is None:
            yield from self.end() if self._table or self._has_a_row() else ()
            yield self.too_large(number)
            return
        text = self._legible(text, number)
        if self._table:
            yield from self._records(self._table[1].take(text, number))
        elif self._sample or (text.strip() and number >= (self.setup.options.header or 0)):
            self._sample.append((text, number))
            self._sample_size += len(text)
            if len(self._sample) >= SAMPLE_LINES or (self._sample_size > SAMPLE_SIZE and self._has_a_row()):
                yield from self._settle()

    def make_do(self) -> Iterator[Item]:
        return self._settle() if self._has_a_row() else iter(())

    def end(self) -> Iterator[Item]:
        if not self._table:
            yield from self._settle()
        assert self._table
        yield from self._records(self._table[1].end())

    def _legible(self, text: str, line: int) -> str:
        """With what is not UTF-8 read as Windows-1252, until something shows that it is not that either."""
        if text.isascii() or not self._may_guess or not UNDECODED.search(text):
            return text
        western = as_windows_1252(text) if self.setup.transcoder.passes_through else None
        if western is None:
            self._may_guess = False
            return text
        self.notice(
            "encoding", f"line {line} is not UTF-8 and was read as Windows-1252; --encoding settles it"
        )
        return western

    def _has_a_row(self) -> bool:
        """Whether more than a title and a header may have come: two lines in a row, or three in all."""
        numbers = [number for text, number in self._sample if text.strip()]
        needed = 1 if self.setup.options.header == 0 else 2
        return len(numbers) > needed or (len(numbers) == needed and numbers[-1] - numbers[0] < needed)

    def _settle(self) -> Iterator[Item]:
        options, sample, self._sample = self.setup.options, self._sample, []
        is_tsv = ".tsv" in self.setup.file_name.lower()[-7:] and any("\t" in text for text, _ in sample)
        layout = find_layout(sample, options.delimiter or ("\t" if is_tsv else None), options.header)
        if layout.doubt:
            self.notice("header", layout.doubt)
        rows = Rows(layout.separator, self.longest)
        numbers = Numbers(layout.separator, options.decimal, self._doubt_number)
        self._table = layout, rows, numbers
        first_rows = [row for line in sample if line[1] >= layout.header for row in rows.take(*line)]
        for row in first_rows:
            for column, cell in enumerate(row.cells or ()):
                numbers.learn(cell, column)
        yield from self._records(first_rows)

    def _records(self, rows: Iterable[Row]) -> Iterator[Item]:
        assert self._table
        layout, _, numbers = self._table
        for cells, line in rows:
            if cells is None:
                yield Rejected("bad-xml", "a cell's opening \" is never closed", line)
            elif not any(cells) or cells in (self._header, ["```"]):  # joined files repeat the header
                continue
            elif layout.header and not self._header:
                self._name_columns(cells, line)
            elif layout.header and any(cells[len(self._names) :]):
                counts = f"the row has {len(cells)} cells and the header {len(self._names)}"
                yield Rejected("bad-xml", f"{counts}; a cell that holds the separator needs quotes", line)
            else:
                yield self._record([numbers.plain(cell, at, line) for at, cell in enumerate(cells)], line)

    def _name_columns(self, cells: list[str], line: int) -> None:
        if any(map(UNDECODED.search, cells)) and not self.setup.options.repair:
            raise InputError(f"line {line} is in an unknown encoding; name it with --encoding")
        self._header = cells
        self._names = [element_name(cell) if cell else "" for cell in cells]

    def _record(self, cells: list[str], line: int) -> Record:
        if _TOTALS.fullmatch(cells[0]):
            self.notice("totals", f"line {line} looks like a row of totals, and was read as a record")
        names = self._names or [""] * len(cells)
        fields = [
            element(name or f"column{column}", cell)
            for column, (name, cell) in enumerate(zip(names, cells, strict=False), 1)
            if name or cell
        ]
        return Record(f"<record>{''.join(fields)}</record>", line)

    def _doubt_number(self, cell: str, line: int) -> None:
        self.notice("decimal", f"line {line}: {cell[:40]} was left as it is; --decimal says how to read it")
