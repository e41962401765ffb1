"""Guesses at what was meant, from the text on both sides of where parsing stopped."""

import re

from ..parsing.source import QueryText
from ..values.literals import QUOTED, QUOTES

# A pattern for the end of the text before, one for the start of the text after, and the hint.
Hints = tuple[tuple[str, str, str], ...]

_SIGN = r"(?:[=<>!%]|\b(?:I?LIKE|MATCHES|INCLUDES)\s)\s*"
_AFTER_FIELD = r"(?:/|\s*[=<>%\[]|\s*!=|\s+(?:NOT\s+)?(?:IN|IS|I?LIKE|BETWEEN|MATCHES|INCLUDES)\b)"
_BACKTICKS = "a field named like a keyword goes in backticks"
_SHARED: Hints = (
    ("", rf"(?!{QUOTED})[{QUOTES}]", "this string is never closed"),
    ("", "=>|≥", "write >="),
    ("", "=<|≤", "write <="),
    ("", "≠", "write !="),
    ("", "=?~", "write MATCHES for a regular expression"),
    ("", r"CONTAINS\b", "write LIKE '%text%', or INCLUDES for whole words"),
    ("", r"IS\b", "write IS NULL or IS NOT NULL, and = to compare"),
    (r"\w\s+", r"NOT\s*[=<>%]", "write NOT before the field"),
    (r"\b(?:EXISTS|ALL)\s*", r"\(", "write the field without parentheses"),
    (f"[{QUOTES}]", r"\w", "double a quote that is part of a string"),
    (r"[<>]=?\s*\S+\s*", "[<>]", "write two conditions, or BETWEEN"),
    (r"\A\s*", r"\Z", "* matches every message"),
)
_SESHAT: Hints = (
    *_SHARED,
    (r"(?:\A|[&|(\[]|\b(?:AND|OR|NOT)\s)\s*", r"\$", "only a field on the right takes a $"),
    (r"\d,\s*", r"\d", "a number has no commas, and text with a comma goes in quotes"),
    (r"\[\s*", r"-\d+\s*\]", "write [last()], or [last() - 1] for the one before"),
    (r"\]", r"\[\s*(?:\d|last\()", "a position goes before the bracket with conditions"),
    (r"\]", r"\[", "write one bracket, with & between the conditions"),
    (r"(?:\A|[&|(\[])\s*", rf"[\d{QUOTES}]", "the field goes on the left"),
    (r"(?:\A|[&|(\[]|\b(?:AND|OR|NOT)\s)\s*", rf"(?:AND|OR){_AFTER_FIELD}", _BACKTICKS),
    (r"\bEXISTS\s+", r"(?:AND|OR)\s*(?:\Z|[&|)\]/\[])", _BACKTICKS),
    (r"\bNOT\s*", r"[=<>%\[]|!=", _BACKTICKS),
    ("", r"!\s*[\w(]", "write NOT"),
    (r"\s", r"[-+*/]\s", "arithmetic needs the SQL dialect"),
    (r"\s", r"[\w@/]+\s*(?:[=<>!%]|(?:IN|LIKE|BETWEEN)\b)", "join conditions with & or |"),
    (rf"{_SIGN}[^\s{QUOTES}]+\s+", r"[^\s)\]}&|,]", "put a value with spaces in quotes"),
    (rf"{_SIGN}[^\s{QUOTES}]+", r"[(\[{]", "put a value with brackets in quotes"),
    (
        r"(?:\A|[&|(\[])\s*[\w@/.-]+\s*",
        r"\Z|[&|)\]]",
        "to ask whether a field is there, write EXISTS before it",
    ),
)
_SQL: Hints = (
    (
        r"(?:\A|\(|\b(?:AND|OR|NOT)\s)\s*",
        rf"(?:AND|OR|BETWEEN|LIKE|IN|IS|NULL|ESCAPE){_AFTER_FIELD}",
        _BACKTICKS,
    ),
    ("", r"(?:AND|OR|BETWEEN|LIKE|IN|ESCAPE)\s*[=<>]", _BACKTICKS),
    (r"\bNOT\s*", r"[=<>\[]", _BACKTICKS),
    *_SHARED,
    ("", r"NULL\b", "write IS NULL or IS NOT NULL"),
    ("", "&", "write AND"),
    ("", r"\|", "write OR"),
    ("=", "=", "write a single ="),
    ("", "!", "write <> or NOT"),
    ("", r"\^", "a header goes in backticks, as in `^region`"),
    ("", "%", "write LIKE '%text%'"),
    (r"\w/?", r"[/\[]", "a path goes in backticks"),
    (r"\d", ":", "put a time in quotes"),
    (r"\s", r"\w+\s*[=<>]", "join conditions with AND or OR"),
)


class SeshatText(QueryText):
    hints = _SESHAT

    def hint(self, at: int) -> str | None:
        before = self[max(0, at - 80) : at]
        for ending, start, hint in self.hints:
            if re.match(start, self[at:], re.I) and re.search(rf"(?:{ending})\Z", before, re.I):
                return hint
        return None


class SqlText(SeshatText):
    hints = _SQL
    is_sql = True
