"""The way in for query text. A grammar is imported and built when it is first needed."""

from ..errors import QueryError
from ..parsing.source import MAX_LENGTH
from ..tree import Query
from .shortcut import parse_simple


def parse(text: str, *, sql: bool = False, day_first: bool = False, max_length: int = MAX_LENGTH) -> Query:
    """The canonical tree of a query, or QueryError. `max_length` is in bytes. Safe from any thread."""
    try:
        size = len(text[: max_length + 1].encode())
    except UnicodeEncodeError as error:
        raise QueryError("expected text in UTF-8, found a stray byte", error.start + 1) from None
    if size > max_length:
        fits = len(text[:max_length].encode()[:max_length].decode(errors="ignore"))
        raise QueryError(f"the query is longer than the limit of {max_length} bytes", fits + 1)
    simple = parse_simple(text, sql, day_first)
    return _parse_by_grammar(text, sql, day_first) if simple is None else simple


def _parse_by_grammar(text: str, is_sql: bool, day_first: bool) -> Query:
    from . import hints, seshat, sql

    source = hints.SqlText(text) if is_sql else hints.SeshatText(text)
    source.day_first = day_first
    return sql.grammar()(source) if is_sql else seshat.grammar().read(source)
