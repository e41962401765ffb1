"""Parses query text.

A query made only of `name operator literal` conditions needs no grammar. So `filter` usually starts without
importing pyparsing, and a million such queries load many times sooner.

Cython compiles this module, with the types in `parser.pxd`.
"""

import re
import sys
from enum import IntEnum

from ..errors import QueryError, abridge
from ..operators.presence import Exists
from ..operators.registry import cached_until_registration
from ..parsing.source import MAX_DEPTH, MAX_LENGTH, QueryText
from ..tree import ALWAYS, Condition, Field, Query, combine, without_header_fallback
from .conditions import WORD_CONNECTIVE, shortcut_condition, shortcut_pattern


class Dialect(IntEnum):
    """The way in which the text of a stored query is read. The numbers are part of the stored format."""

    SESHAT = 0
    SQL_ON_BODY = 1  # a selector that the first release stored, whose names are never headers
    SQL = 2

    @classmethod
    def of(cls, sql: bool) -> "Dialect":
        return cls.SQL if sql else cls.SESHAT


def parse_stored(text: str, dialect: int, day_first: bool) -> Query:
    """Parses a query that was accepted once, whatever the limit on its length is now. Raises QueryError."""
    query = parse(text, sql=dialect != Dialect.SESHAT, day_first=day_first, max_length=sys.maxsize - 1)
    return without_header_fallback(query) if dialect == Dialect.SQL_ON_BODY else query


def parse(text: str, *, sql: bool = False, day_first: bool = False, max_length: int = MAX_LENGTH) -> Query:
    """Returns a query's canonical tree, or raises QueryError. `max_length` is in bytes. Thread-safe."""
    try:
        size = len(text[: max_length + 1].encode())
    except UnicodeEncodeError as error:
        raise QueryError("expected text in UTF-8, found a stray byte", error.start + 1) from None
    if size > max_length:
        fits = len(text[:max_length].encode()[:max_length].decode(errors="ignore"))
        raise QueryError(f"the query is longer than the limit of {max_length} bytes", fits + 1)
    simple = parse_by_shortcut(text, sql, day_first)
    return parse_by_grammar(text, sql, day_first) if simple is None else simple


def parse_field(text: str, day_first: bool = False) -> Field:
    """Parses a name, a path or a header, as a query writes it. Raises QueryError."""
    keyword = "EXISTS "
    try:
        query = parse(keyword + text, day_first=day_first)
    except QueryError as error:
        if error.column > len(keyword) + len(text) - len(text.lstrip()) + 1:
            raise QueryError(
                error.reason.replace("&, | or the end", "the field to end"), error.column - len(keyword)
            ) from None
        query = None
    if isinstance(query, Condition) and query.operator == Exists.name and isinstance(query.subject, Field):
        return query.subject
    raise QueryError(f"expected a field, found {abridge(text.strip()) or 'nothing'}")


def parse_by_shortcut(text: str, sql: bool, day_first: bool) -> Query | None:
    """Parses `*`, and simple conditions with AND, OR and parentheses. Returns None for any other query."""
    if text == "*":
        return ALWAYS
    parts: list[Query] = []
    conjunctions: list[bool] = []
    outer: list[tuple[list[Query], list[bool]]] = []  # the same two, outside each open parenthesis
    pattern, at, source = _condition_and_connective(sql), 0, QueryText(text, day_first)
    source.is_sql = sql
    while match := pattern.match(text, at):
        opening, closing, connective = match.group("opening", "closing", "connective")
        for _ in range(opening.count("(")) if opening else ():
            outer.append((parts, conjunctions))
            parts, conjunctions = [], []
        if len(outer) > MAX_DEPTH:
            return None
        parts.append(shortcut_condition(source, at, match))
        for _ in range(closing.count(")")) if closing else ():
            if not outer:
                return None
            group, (parts, conjunctions) = combine(parts, conjunctions), outer.pop()
            parts.append(group)
        if not connective:
            return None if outer else combine(parts, conjunctions)
        conjunctions.append(connective[0] in "&aA")
        at = match.end()
    return None


def parse_by_grammar(text: str, is_sql: bool, day_first: bool, shortcut: bool = True) -> Query:
    """Parses any query. Without `shortcut`, even its simple conditions are read by the full rules."""
    from . import hints, seshat, sql

    if is_sql:
        return sql.grammar(shortcut)(hints.SqlText(text, day_first))
    return seshat.grammar(shortcut).read(hints.SeshatText(text, day_first))


@cached_until_registration
def _condition_and_connective(sql: bool) -> re.Pattern[str]:
    signs = "" if sql else r"&&?+|\|\|?+|"
    after = rf"\s*+(?P<closing>[)\s]*+)(?P<connective>{signs}{WORD_CONNECTIVE}|\Z)"
    return re.compile(rf"\s*+(?P<opening>[(\s]*+){shortcut_pattern(sql)}{after}")
