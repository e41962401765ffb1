"""The text that is being parsed, the state of that parse, and the limits on a query."""

import re
from typing import Self

from ..errors import QueryError, abridge

MAX_LENGTH = 64 * 1024  # bytes of UTF-8; the default of a parameter
MAX_DEPTH = 32  # parentheses, brackets and braces, one inside another

# Twenty characters of a regular expression can compile to megabytes, so length alone bounds nothing.
MAX_WEIGHT = 200_000  # of all those in a query; `text.patterns.weigh` has the scale
TOO_HEAVY = "the regular expressions are too large; use fewer of them, or smaller counts in {}"

_SPACE = re.compile(r"\s*")
_FOUND = re.compile(r"\w+|[^\w\s]{1,2}")


class QueryText(str):
    """A text that carries the state of its parse, because pyparsing hands its elements nothing else."""

    day_first: bool
    is_sql = False
    depth = 0
    brackets = 0
    weight = 0  # of the regular expressions so far

    def __new__(cls, text: str, day_first: bool = False) -> Self:
        self = str.__new__(cls, text)
        self.day_first = day_first
        return self

    def hint(self, at: int) -> str | None:
        """Guesses what the writer meant, if parsing stopped at that offset."""
        return None

    def skip_space(self, at: int) -> int:
        return _SPACE.match(self, at).end()  # type: ignore[union-attr]

    def expected(self, what: str, at: int) -> QueryError:
        at = self.skip_space(at)
        found = _FOUND.match(self, at)
        reason = f"expected {what}, found {abridge(found[0]) if found else 'the end'}"
        hint = self.hint(at)
        return QueryError(f"{reason}; {hint}" if hint else reason, at + 1)

    def weigh(self, weight: int, column: int = 1) -> None:
        self.weight += weight
        if self.weight > MAX_WEIGHT:
            raise QueryError(TOO_HEAVY, column)
