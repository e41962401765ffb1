"""Works out a table's separator and header from its first lines."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import chain, starmap
from typing import NamedTuple

from ...events import InputError
from .rows import Rows

SEPARATORS = "\t;,|"
NO_SEPARATOR = "\n"  # a table of one column

_FIGURES = re.compile(r"[-+]?\d[-+\d.,:/ TZ]*")  # a number, a date or a time
_YEAR_OR_MONTH = re.compile(r"(?:19|20)\d\d(?:[-/]\d\d)?")
_QUOTED = re.compile(r'(?<![^\t;,|\n]) ?"(?:[^"]++|"")*+(?:"(?= ?[\t;,|\n]|\Z)|\Z)')
_MISSING = re.compile(r"(?i)|n/?a|nan|null|none|unknown|[-?]+|#.*")

Lines = Sequence[tuple[str, int]]


class Layout(NamedTuple):
    separator: str
    header: int  # its line, or 0
    doubt: str = ""


class _Row(NamedTuple):
    cells: list[str]  # without the empty ones at its end
    written: int  # with them
    line: int
    after_blank: bool
    is_prose: bool  # a space follows each separator

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))

    @property
    def may_be_names(self) -> bool:
        return not any(_FIGURES.fullmatch(cell) and not _YEAR_OR_MONTH.fullmatch(cell) for cell in self.cells)


def find_layout(lines: Lines, separator: str | None, header: int | None) -> Layout:
    """Whichever of the two is None is worked out. Raises InputError rather than guess at even odds."""
    if lines and (told := re.fullmatch(r'(?i)"?sep=([^"])"?[,;\s]*', lines[0][0])):  # as Excel reads it
        separator, lines = separator or told[1], lines[1:]
    if not separator and _is_column_of_decimals([text for text, _ in lines if text.strip()]):
        doubt = "this was read as one column with decimal commas; --separator settles it"
        return find_layout(lines, ";", header)._replace(doubt=doubt)
    separator = separator or _find_separator(lines)
    if header is not None:
        return Layout(separator, header)
    rows = _rows(lines, separator)
    if not rows:
        return Layout(separator, 0)
    chosen = _find_header(rows)
    row, settle = rows[chosen], "--header gives the line of the names, or 0 for none"
    if not row.may_be_names and all(_FIGURES.fullmatch(cell) for cell in row.cells if cell):
        raise InputError(f"line {row.line} holds figures, not the names of columns; {settle}")
    rival = any(above.filled >= row.filled > 1 and not above.is_prose for above in rows[:chosen])
    doubt = f"line {row.line} was taken for the names of the columns; {settle}"
    if rival or not row.may_be_names:
        return Layout(separator, row.line, doubt)
    following, *rest = rows[chosen + 1 :] or [row]
    if following.may_be_names and following.cells != row.cells and _heads_figures([row], following, rest):
        doubt = f"line {following.line} looks like units or names, and was read as a record; {settle}"
        return Layout(separator, row.line, doubt)
    return Layout(separator, row.line)


def _rows(lines: Lines, separator: str) -> list[_Row]:
    """Those that are not blank."""
    reader, texts = Rows(separator, 1 << 20), {number: text for text, number in lines}
    rows, after_blank = [], False
    for cells, line in chain.from_iterable(starmap(reader.take, lines)):
        if cells and any(cells):
            width = max(index for index, cell in enumerate(cells, 1) if cell)
            is_prose = texts[line].count(separator) == texts[line].count(f"{separator} ")
            rows.append(_Row(cells[:width], len(cells), line, after_blank, is_prose))
        after_blank = cells is not None and not any(cells)
    return rows


def _is_column_of_decimals(texts: list[str]) -> bool:
    figures = all(re.fullmatch(r"[-+]?[\d.]+(?:,\d+)?", text) for text in texts[1:])
    return figures and any("," in text for text in texts[1:]) and not set(texts[0]) & set(SEPARATORS)


def _find_separator(lines: Lines) -> str:
    unquoted = _QUOTED.sub("cell", "\n".join(text for text, _ in lines))
    lines = [(text, number) for number, text in enumerate(unquoted.split("\n"))]
    scores = {separator: _score(_rows(lines, separator)) for separator in SEPARATORS}
    best = [separator for separator in SEPARATORS if scores[separator] == max(scores.values())]
    if not scores[best[0]][0]:
        return NO_SEPARATOR
    if best[:2] == [";", ","] and not _commas_are_decimal(_rows(lines, ";")):
        raise InputError("both ; and , could separate the columns; --separator says which does")
    return "," if best[0] == "|" and "," in best else best[0]


def _score(rows: list[_Row]) -> tuple[int, int]:
    """How many rows a table with this separator has, less those that misfit; then how few misfit."""
    widths = Counter(row.written for row in rows if row.written > 1)
    if not widths:
        return 0, 0
    first = next(index for index, row in enumerate(rows) if row.written > 1)
    split, unsplit = widths.total(), len(rows) - first - widths.total()
    if first and (split < 2 or unsplit >= split):  # a single column whose text holds the character
        return 0, 0
    # A header and its rows have the same width, but rows may leave out their last cells.
    width = widths.most_common(1)[0][0]
    head = next(index for index, row in enumerate(rows) if row.written >= width)
    fitting = sum(1 < row.written <= rows[head].written for row in rows[head:])
    return fitting, -sum(row.written != width for row in rows[head:])


def _commas_are_decimal(rows: list[_Row]) -> bool:
    cells = [cell for row in rows[_find_header(rows) + 1 :] for cell in row.cells if "," in cell]
    return all(_FIGURES.fullmatch(cell) for cell in cells)


def _find_header(rows: list[_Row]) -> int:
    """The first row that spans the table, unless what follows shows that it was a title."""
    comments = next((index for index, row in enumerate(rows) if not row.cells[0].startswith("#")), 0)
    if comments and _heads_figures([], rows[comments], rows[comments + 1 :]) and rows[comments].may_be_names:
        return comments
    width = Counter(len(row.cells) for row in reversed(rows) if len(row.cells) > 1).most_common(1)
    fullest = max(row.filled for row in rows)
    spanning = (
        index
        for index, row in enumerate(rows)
        # A data frame's export leaves the first name empty.
        if len(row.cells) >= (width[0][0] if width else 1) and 2 * (row.filled + (not row.cells[0])) > fullest
    )
    first = next(spanning, 0)
    for index in range(first + 1, len(rows) - 1):
        if rows[index].after_blank:
            return index if _starts_table(rows[first:index], rows[index], rows[index + 1 :]) else first
    if not rows[first].may_be_names:  # then the rows are wider than their header, which is their fault
        return next((index for index in reversed(range(first)) if rows[index].filled > 1), first)
    return first


def _starts_table(above: list[_Row], row: _Row, below: list[_Row]) -> bool:
    """Whether a row after a blank one is the real header."""
    if not row.may_be_names or row.filled < max(below[0].filled - 1, 1):
        return False
    if not above[0].may_be_names or (above[0].is_prose and not row.is_prose):
        return True
    return _heads_figures(above, row, below)


def _heads_figures(above: list[_Row], row: _Row, below: list[_Row]) -> bool:
    """Whether in some column the figures start just below this row."""

    def are_figures(rows: list[_Row], column: int) -> list[bool]:
        return [bool(_FIGURES.fullmatch(each.cells[column])) for each in rows if column < len(each.cells)]

    return any(
        set(are_figures(below, column)) == {True} and not any(are_figures([*above, row], column))
        for column, name in enumerate(row.cells)
        if not _MISSING.fullmatch(name)
    )
