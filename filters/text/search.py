"""The tree of a full-text query, and what it means for the words of one value.

The words in the tree are already split and in lower case.
"""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import asdict, astuple, replace

from .languages import UNACCENTED, Analysis, analyses_of, without_accents
from .patterns import glob_matcher
from .words import Words


class TextNode(Struct, frozen=True, gc=False):
    pass


class Term(TextNode, frozen=True):
    word: str


class Phrase(TextNode, frozen=True):
    """Two words or more, which may be up to `slop` moves out of position."""

    words: tuple[str, ...]
    slop: int = 0


class Wildcard(TextNode, frozen=True):
    """A term in which `*` is any characters and `?` is one. A backslash escapes."""

    pattern: str


class Fuzzy(TextNode, frozen=True):
    word: str
    distance: int


class Range(TextNode, frozen=True):
    """A range of words, compared as text. An end that is None is open."""

    low: str | None
    high: str | None
    includes_low: bool
    includes_high: bool


class Regex(TextNode, frozen=True):
    """A regular expression in Lucene's syntax, which must match a whole word."""

    pattern: str


class Everything(TextNode, frozen=True):
    """The query `*:*`, which matches even a value without words."""


class Group(TextNode, frozen=True):
    """A list of clauses. If none is required, one of the optional ones must match."""

    required: tuple[TextQuery, ...] = ()
    optional: tuple[TextQuery, ...] = ()
    excluded: tuple[TextQuery, ...] = ()


class Analysed(TextNode, frozen=True):
    """A query on the words as an analysis leaves them. Its own words have been through that already."""

    analysis: Analysis
    query: TextQuery


TextQuery = Term | Phrase | Wildcard | Fuzzy | Range | Regex | Everything | Group | Analysed
Search = Callable[[Words], bool]


def searcher(query: TextQuery) -> Search:
    match query:
        case Term(word):
            return lambda words: word in words.distinct
        case Phrase():
            return lambda words: words.distinct.issuperset(query.words) and _has_phrase(query, words)
        case Wildcard(pattern):
            return _wildcard(pattern)
        case Fuzzy(word, distance):
            return _fuzzy(word, distance)
        case Range():
            return lambda words: any(_in_range(query, word) for word in words.distinct)
        case Regex(pattern):
            from .lucene_regex import compile_regex

            matches = compile_regex(pattern).matches
            return lambda words: any(map(matches, words.distinct))
        case Everything():
            return lambda words: True
        case Group():
            return _group(query)
        case Analysed():
            search = searcher(query.query)
            return lambda words: search(words.analysed(query.analysis))


def in_language(query: TextQuery, language: str) -> TextQuery:
    """Returns the query that ignores accents, and compares the stems of its terms and phrases."""
    match query:
        case Term() | Phrase():
            ways = tuple([Analysed(each, _stemmed(query, each)) for each in analyses_of(language)])
            return Group(optional=ways) if len(ways) > 1 else ways[0]
        case Group():
            return Group(*[tuple([in_language(each, language) for each in some]) for some in astuple(query)])
    texts = {name: without_accents(part) for name, part in asdict(query).items() if isinstance(part, str)}
    return Analysed(UNACCENTED, replace(query, **texts))


def _stemmed(query: Term | Phrase, analysis: Analysis) -> TextQuery:
    if isinstance(query, Term):
        return Term(analysis(query.word))
    return Phrase(tuple(map(analysis, query.words)), query.slop)


def _group(group: Group) -> Search:
    wanted = [searcher(clause) for clause in group.required or group.optional]
    excluded = [searcher(clause) for clause in group.excluded]
    enough = all if group.required else any
    return lambda words: enough(find(words) for find in wanted) and not any(find(words) for find in excluded)


def _wildcard(pattern: str) -> Search:
    matches = glob_matcher(pattern, many="*", one="?")
    plain = max(re.split(r"[*?\\]", pattern), key=len)  # rules out most words cheaply
    return lambda words: any(map(matches, [word for word in words.distinct if plain in word]))


def _fuzzy(word: str, distance: int) -> Search:
    from rapidfuzz.distance import OSA
    from rapidfuzz.process import extractOne

    return lambda words: (
        extractOne(word, words.distinct, scorer=OSA.distance, score_cutoff=distance) is not None
    )


def _in_range(bounds: Range, word: str) -> bool:
    above = bounds.low is None or word > bounds.low or (bounds.includes_low and word == bounds.low)
    below = bounds.high is None or word < bounds.high or (bounds.includes_high and word == bounds.high)
    return above and below


def _has_phrase(phrase: Phrase, words: Words) -> bool:
    """Says whether, for some start, each word `i` has its own position from `start + i` to `slop` later.

    Each word takes the first position that is free. If that is too late, it is so for every start until
    the one that reaches it, so the start only ever moves on.
    """
    start = -len(phrase.words)
    while True:
        taken: dict[str, int] = {}
        for offset, word in enumerate(phrase.words):
            positions = words.positions[word]
            index = taken[word] = bisect_left(positions, start + offset, taken.get(word, -1) + 1)
            if index == len(positions):
                return False
            if positions[index] - offset > start + phrase.slop:
                start = positions[index] - offset - phrase.slop
                break
        else:
            return True
