"""The CSV format: a `<record>` for each row, with an element for each column."""

import re
from collections.abc import Iterable, Iterator

from seshat.filters.encoding import UNDECODED, as_windows_1252, find_codec, looks_like_windows_1252
from seshat.filters.framing import Rejected
from seshat.filters.naming import element_name

from .base import FormatSetup, InputError
from .csv_layout import Layout, find_layout
from .csv_numbers import NumberReader
from .csv_rows import Row, RowReader
from .records import Item, LineFormat, XmlRecord, element

SAMPLE_LINES = 100
SAMPLE_SIZE = 256 << 10
SAMPLE_TIMEOUT = 0.25  # seconds for which a live input is waited on, for more lines of the sample

_TOTALS = re.compile(r"(?i)(?:grand |sub)?(?:totals?|sum|summe|gesamt):?")
_NOTE = re.compile(r"#|\S+ \S+ \S")  # a comment, or several words


class CsvFormat(LineFormat):
    """Holds a table's first lines back until they show its layout, and then passes each row on at once."""

    def __init__(self, setup: FormatSetup) -> None:
        super().__init__(setup)
        self._sample: list[tuple[str, int]] = []
        self._sample_size = 0
        self._table: tuple[Layout, RowReader, NumberReader] | None = None
        self._header: list[str] = []
        self._names: list[str] = []
        encoding = setup.options.encoding
        # This is None until a line shows it.
        self._is_windows_1252 = find_codec(encoding) == "cp1252" if encoding else None

    @property
    def timeout(self) -> float | None:
        return SAMPLE_TIMEOUT if self._has_a_row() else None

    def line(self, text: str | None, number: int) -> Iterator[Item]:
        if text is None:
            yield from self.end() if self._table or self._has_a_row() else ()
            yield self.too_large(number)
            return
        text = self._guess_encoding(text, number)
        if self._table:
            yield from self._records(self._table[1].take(text, number))
        elif self._sample or (text.strip() and number >= (self.setup.options.header or 0)):
            self._sample.append((text, number))
            self._sample_size += len(text)
            if len(self._sample) >= SAMPLE_LINES or (self._sample_size > SAMPLE_SIZE and self._has_a_row()):
                yield from self._choose_layout()

    def flush(self) -> Iterator[Item]:
        return self._choose_layout() if self._has_a_row() else iter(())

    def end(self) -> Iterator[Item]:
        if not self._table:
            yield from self._choose_layout()
        assert self._table
        yield from self._records(self._table[1].end())

    def _guess_encoding(self, text: str, line: int) -> str:
        """Read what is not UTF-8 as Windows-1252, if the first such line looks like that."""
        if text.isascii() or not UNDECODED.search(text):
            return text
        if self._is_windows_1252 is None:
            self._is_windows_1252 = self.setup.transcoder.passes_through and looks_like_windows_1252(text)
        if not self._is_windows_1252:
            return text
        if not self.setup.options.encoding:
            said = f"line {line} is not UTF-8 and was read as Windows-1252"
            if looks_like_windows_1252(text):
                self.notice("encoding", f"{said}; --encoding settles it")
            else:
                self.notice(
                    "odd encoding", f"{said}, though it does not look like that; --encoding settles it"
                )
        return as_windows_1252(text)

    def _has_a_row(self) -> bool:
        """Whether more than a title and a header may have come: two lines in a row, or three in all."""
        numbers = [number for text, number in self._sample if text.strip()]
        needed = 1 if self.setup.options.header == 0 else 2
        return len(numbers) > needed or (len(numbers) == needed and numbers[-1] - numbers[0] < needed)

    def _choose_layout(self) -> Iterator[Item]:
        options, sample, self._sample = self.setup.options, self._sample, []
        is_tsv = ".tsv" in self.setup.file_name.lower()[-7:] and any("\t" in text for text, _ in sample)
        layout = find_layout(sample, options.delimiter or ("\t" if is_tsv else None), options.header)
        for warning in layout.warnings:
            self.notice(warning, warning)
        rows = RowReader(layout.separator, self.max_line)
        numbers = NumberReader(layout.separator, options.decimal, self._warn_of_number)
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

    def _record(self, cells: list[str], line: int) -> XmlRecord:
        if _TOTALS.fullmatch(cells[0]):
            self.notice("totals", f"line {line} looks like a row of totals, and was read as a record")
        elif len(self._names) > 2 and _NOTE.match(cells[0]) and not any(cells[1:]):
            self.notice("note", f"line {line} looks like a note, and was read as a record")
        names = self._names or [""] * len(cells)
        fields = [
            element(name or f"column{column}", cell)
            for column, (name, cell) in enumerate(zip(names, cells, strict=False), 1)
            if name or cell
        ]
        return XmlRecord(f"<record>{''.join(fields)}</record>", line)

    def _warn_of_number(self, cell: str, line: int) -> None:
        self.notice("decimal", f"line {line}: {cell[:40]} was left as it is; --decimal says how to read it")
