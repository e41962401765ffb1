"""`INCLUDES`: a full-text query in Lucene's classic syntax. Each value is searched on its own.

With `USING language`, that language is a second operand.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache

from ..text import TextQuery, parse_text, searcher, weigh_text
from ..text.languages import known_language
from ..text.patterns import pieces_of
from ..text.search import Analysed, Fuzzy, Group, Phrase, Term, Wildcard, in_language
from ..tree import Condition, Literal, LiteralKind, Operand
from ..values.literals import Argument, Written
from .base import Literals, OperandGrammar, Operator, Syntax, Test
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

    def syntax(self, grammar: OperandGrammar) -> Syntax:
        return grammar.text + grammar.optional("USING", grammar.word)

    def read(self, arguments: Sequence[Argument], day_first: bool) -> tuple[Operand, ...]:
        match arguments:
            case [search, Written(language, column)]:
                arguments = [search, Written(known_language(language, column), column)]
        return super().read(arguments, day_first)

    def check(self, operands: tuple[Operand, ...]) -> None:
        parse_text(self.only_string(operands[:1]).text)
        if operands[1:]:
            language = self.only_string(operands[1:]).text
            self.require(known_language(language) == language, "a language in lower case")

    def weight(self, operands: tuple[Operand, ...]) -> int:
        return weigh_text(self.only_string(operands[:1]).text)

    def write(self, subject: str, operands: Sequence[str]) -> str:
        return super().write(subject, [operands[0], *("USING " + each.strip("'") for each in operands[1:])])

    def test(self, literals: Literals) -> Test:
        search = searcher(_search(literals))
        return lambda value: search(value.words)

    def keys(self, literals: Literals) -> Sequence[ValueSet]:
        return _keys(_search(literals))

    def compiled_check(self, literals: Literals) -> ValueSet:
        return FullText(_search(literals))

    def accepts(self, literals: Literals) -> ValueSet:
        query = _search(literals)
        required = {word for key in _keys(query) if isinstance(key, AllWords) for word in key.words}
        words = AllWords(tuple(sorted(required)))
        return words if _is_only_words(query) else OpaqueSet(query, (words,) if required else ())

    def alternatives(self, condition: Condition) -> Sequence[Condition]:
        clauses = _alternatives(_search(condition.operands))
        literals = (_Clause(LiteralKind.TEXT, repr(clause), clause) for clause in clauses)
        return [Condition(self.name, condition.subject, (literal,)) for literal in literals]


def _search(operands: tuple[Operand, ...]) -> TextQuery:
    match operands:
        case (_Clause() as clause,):
            return clause.query
        case (Literal(_, text), Literal(_, language)):
            return _in_language(text, language)
    assert isinstance(operands[0], Literal)
    return parse_text(operands[0].text)


@lru_cache(maxsize=8)
def _in_language(text: str, language: str) -> TextQuery:
    return in_language(parse_text(text), language)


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
