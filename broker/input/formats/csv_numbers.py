"""Reads the numbers in a table, whose decimal mark and grouping depend on where it was saved."""

import re
from collections.abc import Callable

_SPACES = "\xa0\u202f\u2009'’"
_MINUS = "\N{MINUS SIGN}"
_WHOLE = r"([-+]?(?:[0-9]+|[1-9][0-9]{0,2}(?:[%s][0-9]{3})+))"
_FRACTION = r"(?:%s([0-9]+(?:[eE][-+]?[0-9]+)?))?"
_FORMS = {
    "comma": re.compile(_WHOLE % f". {_SPACES}" + _FRACTION % ","),
    "point": re.compile(_WHOLE % f", {_SPACES}" + _FRACTION % r"\."),
}
_MARKED = re.compile(rf"[-+]?[0-9]+[., {_SPACES}][0-9]")
_ADDRESS = re.compile(r"(?:[12][0-9][0-9](?:\.|$)){4}")  # 192.168.100.200


class NumberReader:
    """Rewrites numbers as a spreadsheet shows them (12,5 or 1,234.5) in the form that queries read.

    1.234 and 1,234 can be read in two ways. The option decides, or else the rest of their column.
    """

    def __init__(self, separator: str, decimal: str | None, warn: Callable[[str, int], None]) -> None:
        self._separator, self._decimal, self._warn = separator, decimal, warn
        self._marks: dict[int, str] = {}
        self._table_mark: str | None = None  # known from a number that has both marks

    def learn(self, cell: str, column: int) -> None:
        if _MARKED.match(cell):
            self._mark_of(self._readings(cell), column)

    def plain(self, cell: str, column: int, line: int) -> str:
        if cell[:1] == _MINUS and self._readings(signed := f"-{cell[1:]}"):
            cell = signed
        if not _MARKED.match(cell) or not (readings := self._readings(cell)):
            return cell
        mark = self._mark_of(readings, column)
        if mark is None:
            if "," in cell or (self._separator == ";" and "." in cell and len(readings) > 1):
                if self._separator == ";" and "," in cell and "comma" in readings:
                    mark = "comma"
                else:
                    self._warn(cell, line)
            elif any(space in cell for space in _SPACES):
                mark = "point"
        if mark not in readings:
            return cell
        whole, fraction = readings[mark].groups()
        return re.sub(r"[^-+0-9]", "", whole) + (f".{fraction}" if fraction else "")

    def _readings(self, cell: str) -> dict[str, re.Match[str]]:
        if _ADDRESS.fullmatch(cell):
            return {}
        return {mark: found for mark, form in _FORMS.items() if (found := form.fullmatch(cell))}

    def _mark_of(self, readings: dict[str, re.Match[str]], column: int) -> str | None:
        if self._decimal:
            return self._decimal
        if len(readings) == 1:
            [(mark, found)] = readings.items()
            # Between commas, "1,2" is as likely to be a list.
            listed = mark == "comma" and self._separator == "," and found[1].lstrip("+-").isdigit()
            if found[2] and not listed:
                self._marks[column] = mark
                self._table_mark = mark if {",", "."} <= set(found[0]) else self._table_mark
                return mark
        return self._marks.get(column, self._table_mark)
