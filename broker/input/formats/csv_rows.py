"""Splits a table's lines into rows of cells."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_INSIDE_QUOTES = re.compile(r'(?:[^"]++|"")*+')


class Row(NamedTuple):
    """A row of a table. `cells` is None if a quote is never closed."""

    cells: list[str] | None
    line: int


class RowReader:
    """Splits lines into cells. Unlike `csv`, it can wait for a line, and recovers from a stray quote."""

    def __init__(self, separator: str, max_row: int) -> None:
        self._separator, self._max_row = separator, max_row
        self._opening = re.compile('"' if separator == " " else ' *"')
        self._lines: list[tuple[str, int]] = []  # of the row whose quote is open
        self._length = 0
        self._cells: list[str] = []
        self._quoted: list[str] = []  # the lines of the open cell

    def take(self, text: str, number: int) -> Iterator[Row]:
        if not self._lines and '"' not in text:
            yield Row([cell.strip() for cell in text.split(self._separator)], number)
            return
        self._lines.append((text, number))
        self._length += len(text) + 1
        if not self._scan(text) or (self._quoted and self._length > self._max_row):
            yield from self._reject_open_row()
        elif not self._quoted:
            yield Row(self._cells, self._reset()[0][1])

    def end(self) -> Iterator[Row]:
        while self._lines:
            yield from self._reject_open_row()

    def _reset(self) -> list[tuple[str, int]]:
        lines = self._lines
        self._lines, self._length, self._cells, self._quoted = [], 0, [], []
        return lines

    def _reject_open_row(self) -> Iterator[Row]:
        """Reject the row with the open quote, and read its other lines again. Only the last may open one."""
        first, *swallowed = self._reset()
        yield Row(None, first[1])
        for line in swallowed:
            if self._lines:
                yield Row(None, self._reset()[0][1])
            yield from self.take(*line)

    def _scan(self, text: str) -> bool:
        """Add the line's cells. Return False if a quote from an earlier line closes inside a cell."""
        at = 0
        while at <= len(text):
            start, continued = at, bool(self._quoted)
            opening = None if continued else self._opening.match(text, at)
            if continued or opening:
                inside = _INSIDE_QUOTES.match(text, opening.end() if opening else at)
                assert inside
                self._quoted.append(inside[0])
                if inside.end() == len(text):
                    return True
                at = inside.end() + 1
            end = found if (found := text.find(self._separator, at)) >= 0 else len(text)
            if self._quoted and not text[at:end].strip():
                self._cells.append("\n".join(self._quoted).replace('""', '"').strip())
            elif continued:
                return False
            else:
                self._cells.append(text[start:end].strip())
            self._quoted, at = [], end + 1
        return True
