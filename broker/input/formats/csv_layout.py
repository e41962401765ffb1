"""Works out a table's separator and header from its first lines."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import chain, starmap, zip_longest
from typing import NamedTuple

from seshat.filters.values import read_moment

from .base import InputError
from .csv_rows import RowReader

SEPARATORS = "\t;,|"
NO_SEPARATOR = "\n"  # a table of one column

_FIGURES = re.compile(r"[-+]?\d[-+\d.,:/ TZ]*")  # a number, a date or a time
_YEAR_OR_MONTH = re.compile(r"(?:19|20)\d\d(?:[-/]\d\d)?")
_DIGIT = re.compile(r"\d")
_VALUE = re.compile(  # money, a share, a truth value, a mail address or a URL
    r"(?i)[-+(]?[$€£¥₹] ?-?\d[\d.,]*\)?|[-+]?\d[\d.,]* ?[%$€£¥₹]|true|false"
    r"|[\w.+-]++@[\w-]++\.[\w.-]++|https?://\S+"
)
_QUOTED = re.compile(r'(?<![^\t;,|\n]) ?"(?:[^"]++|"")*+(?:"(?= ?[\t;,|\n]|\Z)|\Z)')
_MISSING = re.compile(r"(?i)|n/?a|nan|null|none|unknown|[-?]+|#.*")

Lines = Sequence[tuple[str, int]]


class Layout(NamedTuple):
    separator: str
    header: int  # its line, or 0
    warnings: tuple[str, ...] = ()


class _SampleRow(NamedTuple):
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
    """Work out the separator and the header where they are None. Raises InputError if that is ambiguous."""
    if lines and (told := re.fullmatch(r'(?i)"?sep=([^"])"?[,;\s]*', lines[0][0])):  # as Excel reads it
        separator, lines = separator or told[1], lines[1:]
    if not separator and _is_column_of_decimals([text for text, _ in lines if text.strip()]):
        warning = "this was read as one column with decimal commas; --separator settles it"
        return find_layout(lines, ";", header)._replace(warnings=(warning,))
    separator, separator_warning = (separator, "") if separator else _find_separator(lines)
    header, header_warning = _choose_header(_rows(lines, separator)) if header is None else (header, "")
    return Layout(separator, header, tuple(filter(None, (separator_warning, header_warning))))


def _choose_header(rows: list[_SampleRow]) -> tuple[int, str]:
    """Return the header's line, and a warning if it is in doubt."""
    if not rows:
        return 0, ""
    chosen = _find_header(rows)
    row, settle = rows[chosen], "--header gives the line of the names, or 0 for none"
    if not row.may_be_names and all(_FIGURES.fullmatch(cell) for cell in row.cells if cell):
        raise InputError(f"line {row.line} holds figures, not the names of columns; {settle}")
    above, below = rows[:chosen], [each for each in rows[chosen + 1 :] if each.cells != row.cells]
    if _has_rival(row, above) or _looks_like_a_record(row, below):
        return row.line, f"line {row.line} was taken for the names of the columns; {settle}"
    if below and _continues_header(row, below[0], below[1:]):
        return row.line, f"line {below[0].line} looks like units or names, and was read as a record; {settle}"
    return row.line, ""


def _has_rival(header: _SampleRow, above: list[_SampleRow]) -> bool:
    """Whether a row that was skipped could be the header, or its upper half."""
    if any(row.filled >= header.filled > 1 and not row.is_prose for row in above):
        return True
    if not above or header.after_blank:
        return False
    return len(above[-1].cells) > 1 and not above[-1].is_prose and not above[-1].cells[0].startswith("#")


def _looks_like_a_record(header: _SampleRow, below: list[_SampleRow]) -> bool:
    """Whether a cell of the header is a kind of value that names nothing, or is like those below it."""
    if not header.may_be_names:
        return True
    columns = [
        (name, cells)
        for at, name in enumerate(header.cells)
        if name and (cells := [row.cells[at] for row in below if at < len(row.cells) and row.cells[at]])
    ]
    for name, cells in columns:
        if not _DIGIT.search(name) and 2 * len(list(filter(_DIGIT.search, cells))) > len(cells):
            return False  # a word above numbers is a name
    return any(
        name in cells
        or _VALUE.fullmatch(name)
        or read_moment(name)
        or all(map(_YEAR_OR_MONTH.fullmatch, [name, *cells]))
        for name, cells in columns
    )


def _continues_header(header: _SampleRow, row: _SampleRow, below: list[_SampleRow]) -> bool:
    """Whether the first row looks like units, or like names below a header whose cells were merged."""
    pairs = list(zip_longest(header.cells, row.cells))
    fills_gap = any(cell and not name for name, cell in pairs[1 : len(header.cells)])
    interlocks = fills_gap and any(name and not cell for name, cell in pairs)
    return row.may_be_names and (interlocks or _numbers_start_below([header], row, below))


def _rows(lines: Lines, separator: str) -> list[_SampleRow]:
    """Split the lines into rows, and leave out the blank ones."""
    reader, texts = RowReader(separator, 1 << 20), {number: text for text, number in lines}
    rows, after_blank = [], False
    for cells, line in chain.from_iterable(starmap(reader.take, lines)):
        if cells and any(cells):
            width = max(index for index, cell in enumerate(cells, 1) if cell)
            is_prose = texts[line].count(separator) == texts[line].count(f"{separator} ")
            rows.append(_SampleRow(cells[:width], len(cells), line, after_blank, is_prose))
        after_blank = cells is not None and not any(cells)
    return rows


def _is_column_of_decimals(texts: list[str]) -> bool:
    figures = all(re.fullmatch(r"[-+]?[\d.]+(?:,\d+)?", text) for text in texts[1:])
    return figures and any("," in text for text in texts[1:]) and not set(texts[0]) & set(SEPARATORS)


def _find_separator(lines: Lines) -> tuple[str, str]:
    """Return the separator, and a warning if it is in doubt."""
    unquoted = _QUOTED.sub("cell", "\n".join(text for text, _ in lines))
    lines = [(text, number) for number, text in enumerate(unquoted.split("\n"))]
    rows = {separator: _rows(lines, separator) for separator in SEPARATORS}
    scores = {separator: _score(rows[separator]) for separator in SEPARATORS}
    best = [separator for separator in SEPARATORS if scores[separator] == max(scores.values())]
    if not scores[best[0]][0]:
        return NO_SEPARATOR, ""
    if best[:2] == [";", ","] and not _commas_are_decimal(rows[";"]):
        raise InputError("both ; and , could separate the columns; --separator says which does")
    if best[0] != "," and not (best[0] == "|" and "," in best):
        return best[0], ""
    # Commas are common in numbers and in notes, so they may fit a row or two more than the true separator.
    for rival in "\t;|":
        if 2 * scores[rival][0] > scores[","][0] and _first_split(rows[rival]) <= _first_split(rows[","]):
            taken, other = (rival, ",") if _commas_are_decimal(rows[rival]) else (",", rival)
            return taken, f"{taken!r} was taken for the separator, and not {other!r}; --separator settles it"
    return ",", ""


def _first_split(rows: list[_SampleRow]) -> int:
    """Return the first line that the separator splits, not counting a title in which it is punctuation."""
    return min((row.is_prose, row.line) for row in rows if row.written > 1)[1]


def _score(rows: list[_SampleRow]) -> tuple[int, int]:
    """Rate a separator by how many rows fit the table, and then by how few differ in width."""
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


def _commas_are_decimal(rows: list[_SampleRow]) -> bool:
    records = [row for row in rows[_find_header(rows) + 1 :] if len(row.cells) > 1]  # a note has one cell
    cells = [cell for row in records for cell in row.cells if "," in cell]
    return all(_FIGURES.fullmatch(cell) for cell in cells)


def _find_header(rows: list[_SampleRow]) -> int:
    """Find the first row that spans the table, unless what follows shows that it was a title."""
    comments = next((index for index, row in enumerate(rows) if not row.cells[0].startswith("#")), 0)
    if (
        comments
        and _numbers_start_below([], rows[comments], rows[comments + 1 :])
        and rows[comments].may_be_names
    ):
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


def _starts_table(above: list[_SampleRow], row: _SampleRow, below: list[_SampleRow]) -> bool:
    """Whether a row after a blank one is the real header."""
    if not row.may_be_names or row.filled < max(below[0].filled - 1, 1):
        return False
    if not above[0].may_be_names or (above[0].is_prose and not row.is_prose):
        return True
    return _numbers_start_below(above, row, below)


def _numbers_start_below(above: list[_SampleRow], row: _SampleRow, below: list[_SampleRow]) -> bool:
    """Whether in some column the numbers start just below this row."""

    def are_figures(rows: list[_SampleRow], column: int) -> list[bool]:
        return [bool(_FIGURES.fullmatch(each.cells[column])) for each in rows if column < len(each.cells)]

    return any(
        set(are_figures(below, column)) == {True} and not any(are_figures([*above, row], column))
        for column, name in enumerate(row.cells)
        if not _MISSING.fullmatch(name)
    )
