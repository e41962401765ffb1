"""Parses full-text queries. The grammar is imported and built when it is first needed."""

from ..parsing.source import MAX_LENGTH
from .search import TextQuery


class _Recent:
    """A cache of parsed texts, which checking, indexing and evaluating a query each ask for.

    A query may hold thousands, so the bound is on their length. A race between threads only costs a parse.
    """

    ROOM = 4 * MAX_LENGTH
    OVERHEAD = 16  # of an entry, in characters

    def __init__(self) -> None:
        self._parsed: dict[str, tuple[TextQuery, int]] = {}
        self._length = 0

    def parse(self, text: str) -> tuple[TextQuery, int]:
        parsed = self._parsed.get(text)
        if parsed is None:
            if self._length > self.ROOM:
                self._parsed, self._length = {}, 0
            parsed = self._parsed[text] = _parse(text)
            self._length += len(text) + self.OVERHEAD
        return parsed


_recent = _Recent()


def parse_text(text: str) -> TextQuery:
    """Parses a query in Lucene's classic syntax, or raises QueryError with a column in this text."""
    return _recent.parse(text)[0]


def weigh_text(text: str) -> int:
    """Returns the weight of the regular expressions in a full-text query."""
    return _recent.parse(text)[1]


def _parse(text: str) -> tuple[TextQuery, int]:
    from .grammar import SearchText, grammar

    source = SearchText(text)
    return grammar()(source), source.weight
