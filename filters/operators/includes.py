"""`INCLUDES`: a full-text query in Lucene's classic syntax. Each value is searched on its own."""

from collections.abc import Iterator, Sequence

from ..text import TextQuery, parse_text, searcher, weigh_text
from ..text.patterns import pieces_of
from ..text.search import Analysed, Fuzzy, Group, Phrase, Term, Wildcard
from ..tree import Condition, Literal, LiteralKind, Operand
from .base import Literals, Operator, Test
from .value_sets import (
    AdjacentWords,
    AllWords,
    AnalysedWords,
    AnyOf,
    FullText,
    NearWord,
    OpaqueSet,
    ValueSet,
    WordPart,
    WordPrefix,
)


class _Clause(Literal, frozen=True):
    """One alternative of a search, already parsed. Only covering has these, so they are never sent."""

    query: TextQuery


class Includes(Operator):
    name = "includes"
    spellings = ("INCLUDES",)
    negations = ("NOT INCLUDES",)
    has_shortcut = True
    searches_whole_message = True

    def check(self, operands: tuple[Operand, ...]) -> None:
        parse_text(self.only_string(operands).text)

    def weight(self, operands: tuple[Operand, ...]) -> int:
        return weigh_text(self.only_string(operands).text)

    def test(self, literals: Literals) -> Test:
        search = searcher(_search(literals[0]))
        return lambda value: search(value.words)

    def keys(self, literals: Literals) -> Sequence[ValueSet]:
        return _keys(_search(literals[0]))

    def compiled_check(self, literals: Literals) -> ValueSet:
        return FullText(_search(literals[0]))

    def accepts(self, literals: Literals) -> ValueSet:
        query = _search(literals[0])
        required = {word for key in _keys(query) if isinstance(key, AllWords) for word in key.words}
        words = AllWords(tuple(sorted(required)))
        return words if _is_only_words(query) else OpaqueSet(query, (words,) if required else ())

    def alternatives(self, condition: Condition) -> Sequence[Condition]:
        clauses = _alternatives(_search(self.only_string(condition.operands)))
        literals = (_Clause(LiteralKind.TEXT, repr(clause), clause) for clause in clauses)
        return [Condition(self.name, condition.subject, (literal,)) for literal in literals]


def _search(literal: Literal) -> TextQuery:
    return literal.query if isinstance(literal, _Clause) else parse_text(literal.text)


def _keys(query: TextQuery) -> tuple[ValueSet, ...]:
    match query:
        case Term():
            return (AllWords((query.word,)),)
        case Phrase():
            return (AllWords(query.words) if query.slop else AdjacentWords(query.words),)
        case Wildcard():
            prefix, *others = pieces_of(query.pattern, "*?")
            longest = max(others, key=len, default="")
            return (WordPrefix(prefix), WordPart(longest))
        case Fuzzy():
            return (NearWord(query.word, query.distance),)
        case Analysed():
            return (AnalysedWords(query.analysis, _keys(query.query)),)
        case Group() if query.required:
            return tuple([key for clause in query.required for key in _keys(clause)])
        case Group() if query.optional:
            return (AnyOf(tuple(map(_keys, query.optional))),)
    return ()


def _alternatives(query: TextQuery) -> Iterator[TextQuery]:
    if isinstance(query, Group) and not query.required and not query.excluded:
        for clause in query.optional:
            yield from _alternatives(clause)
    else:
        yield query


def _is_only_words(query: TextQuery) -> bool:
    if isinstance(query, Group):  # beside a required clause, optional ones decide nothing
        return bool(query.required) and not query.excluded and all(map(_is_only_words, query.required))
    return isinstance(query, Term)
