"""Compiles conditions to checks, from what their operators say about them.

Whatever has no compiled form is left to its operator, in Python, for candidates only.
"""

from collections import defaultdict
from collections.abc import Callable
from itertools import groupby
from operator import attrgetter
from typing import Any

from .... import tree
from ....operators import Presence, Relation, find
from ....operators.value_sets import EmptyValue, Equals, FullText, Glob, Interval, OneOf, Substring, ValueSet
from ....text import searcher
from ....text.patterns import ANY_CHARACTER, pieces_of
from ....text.search import Everything, Fuzzy, Group, Phrase, Term, TextQuery, Wildcard
from ....tree import Arithmetic, Condition, Field, Literal, LiteralKind, Operand, Query
from ...quantities import quantity_of
from .checks import CompiledCheck, CompiledPath, Flag, Op

Paths = tuple[CompiledPath, ...]

MAX_LENGTH_WITH_GAPS = 64  # bytes in a piece of a pattern, which is tried at every offset

# Plain numbers, as each use of an enum costs as much as making the check.
_EQUAL = int(Flag.LEVEL)
_LESS, _GREATER = int(Flag.ORDERING | Flag.BELOW), int(Flag.ORDERING | Flag.ABOVE)
_COMPARE, _TEXT = int(Op.COMPARE), LiteralKind.TEXT
_OUTCOMES = {
    Relation.EQUAL: _EQUAL,
    Relation.LESS: _LESS,
    Relation.AT_MOST: _LESS | _EQUAL,
    Relation.GREATER: _GREATER,
    Relation.AT_LEAST: _GREATER | _EQUAL,
}


def gathered(alternatives: tuple[Query, ...]) -> list[Query]:
    """Joins the alternatives that can be one list, so that `a = 1 | a = 2` becomes `a IN (1, 2)`."""
    others: list[Query] = []
    lists: dict[tuple[str, Field], list[Condition]] = defaultdict(list)
    for part in alternatives:
        match part:
            case Condition(name, Field() as field, (Literal() as literal,), False) if literal.text and (
                list_operator := find(name).list_operator
            ):
                lists[list_operator, field].append(part)
            case _:
                others.append(part)
    return [each[0] if len(each) == 1 else _as_list(*key, each) for key, each in lists.items()] + others


def _as_list(operator: str, field: Field, members: list[Condition]) -> Condition:
    literals = sorted([member.operands[0] for member in members], key=attrgetter("kind"))
    return Condition(operator, field, tuple(literals))


class _NotCompiledError(Exception):
    pass


def compile_condition(condition: Condition, paths: Paths) -> CompiledCheck:
    """Returns the check of a condition. `paths` are the compiled forms of its fields."""
    operator = find(condition.operator)
    try:
        if not isinstance(condition.subject, Field) or not tree.has_only_literals(condition):
            check = _of_relation(operator.compiled_relation, condition, paths)
        elif operator.presence:
            check = CompiledCheck(Op.EXISTS if operator.presence is Presence.OCCURS else Op.IS_NULL)
        else:
            check = _of_set(operator.compiled_check(condition.operands))  # type: ignore[arg-type]
    except _NotCompiledError:
        check = CompiledCheck(Op.ASK)
        check.asks = True
    return check


def _of_relation(relation: Relation | None, condition: Condition, paths: Paths) -> CompiledCheck:
    sides = (condition.subject, *condition.operands)
    if relation is None or condition.every or len(sides) != 2:
        raise _NotCompiledError
    outcomes = _OUTCOMES.get(relation, 0)
    if outcomes and any(isinstance(side, Arithmetic) for side in sides):
        variables = [_variable(path) for path in paths]
        positions = {path.source: position for position, path in enumerate(paths)}
        return CompiledCheck(
            Op.ARITHMETIC, [_term(side, positions) for side in sides] + variables, flags=outcomes
        )
    if len(paths) == 2 and all(isinstance(side, Field) for side in sides):
        return CompiledCheck(Op.PAIR if outcomes else Op.PAIR_CONTAINS, [_variable(paths[1])], flags=outcomes)
    raise _NotCompiledError


def _variable(path: CompiledPath) -> CompiledCheck:
    variable = CompiledCheck(Op.VARIABLE)
    variable.read_from(path)
    return variable


def _term(operand: Operand, positions: dict[Field, int], sign: str = "+") -> CompiledCheck:
    match operand:
        case Arithmetic(signs, terms):
            parts = [_term(term, positions, before) for before, term in zip("+" + signs, terms, strict=True)]
            return CompiledCheck(Op.SUM, parts, ord(sign))
        case Literal(LiteralKind.NUMBER):
            return CompiledCheck(Op.CONSTANT, quantity_of(operand), ord(sign))
        case Field():
            variable = CompiledCheck(Op.VARIABLE, None, ord(sign))
            variable.number = positions[operand]
            return variable
    raise _NotCompiledError


def _of_set(values: ValueSet | None) -> CompiledCheck:
    if (compile_set := _COMPILERS.get(type(values))) is None:
        raise _NotCompiledError
    return compile_set(values)


def _comparison(outcomes: int, literal: Literal) -> CompiledCheck:
    operand = literal.text.encode() if literal.kind is _TEXT else quantity_of(literal)
    if operand is None:
        raise _NotCompiledError
    return CompiledCheck(_COMPARE, operand, literal.kind, outcomes)


def _interval(values: Interval) -> CompiledCheck:
    ends = [_comparison(_GREATER | _EQUAL * values.includes_low, values.low)] if values.low else []
    ends += [_comparison(_LESS | _EQUAL * values.includes_high, values.high)] if values.high else []
    return ends[0] if len(ends) == 1 else CompiledCheck(Op.BETWEEN, ends)


def _one_of(values: OneOf) -> CompiledCheck:
    lists = [
        CompiledCheck(Op.ONE_OF, [_comparison(_EQUAL, each) for each in members], kind)
        for kind, members in groupby(values.literals, attrgetter("kind"))
    ]
    return CompiledCheck(Op.ANY, lists)


def _glob(values: Glob) -> CompiledCheck:
    if not values.ignore_case:
        return CompiledCheck(Op.PATTERN, _pieces(values.pattern, "%", "_"))
    if not values.pattern.isascii():
        raise _NotCompiledError
    return CompiledCheck(Op.PATTERN, _pieces(values.pattern.lower(), "%", "_"), flags=Flag.FOLD)


def _pieces(pattern: str, many: str, one: str) -> list[CompiledCheck]:
    pieces = []
    for piece in pieces_of(pattern, many, one):
        encoded, has_gaps = piece.encode(errors="surrogateescape"), ANY_CHARACTER in piece
        if has_gaps and len(encoded) > MAX_LENGTH_WITH_GAPS:
            raise _NotCompiledError
        pieces.append(CompiledCheck(Op.TERM, encoded, flags=Flag.GAPS if has_gaps else 0))
    return pieces


def _phrase(phrase: Phrase) -> CompiledCheck:
    terms = [CompiledCheck(Op.TERM, word.encode()) for word in phrase.words]
    last_positions: dict[str, int] = {}
    for position, (word, term) in enumerate(zip(phrase.words, terms, strict=True), 1):
        term.number, last_positions[word] = last_positions.get(word, 0), position
    check = CompiledCheck(Op.PHRASE, terms)
    check.allow_slop(phrase.slop)
    return check


def _asking(check: CompiledCheck, text: TextQuery) -> CompiledCheck:
    check.decider = searcher(text)
    return check


def _search(text: TextQuery) -> CompiledCheck:
    match text:
        case Term():
            return CompiledCheck(Op.TERM, text.word.encode())
        case Phrase():
            return _phrase(text)
        case Wildcard():
            return CompiledCheck(Op.WORD_PATTERN, _pieces(text.pattern, "*", "?"))
        case Fuzzy():
            return _asking(CompiledCheck(Op.FUZZY, text.word.encode(), text.distance), text)
        case Everything():
            return CompiledCheck(Op.ALL, [])
        case Group():
            clauses = list(map(_search, text.required or text.optional))
            wanted = clauses if text.required else [CompiledCheck(Op.ANY, clauses)]
            unwanted = [CompiledCheck(Op.NOT, list(map(_search, text.excluded)))] if text.excluded else []
            return CompiledCheck(Op.ALL, wanted + unwanted)
    return _asking(CompiledCheck(Op.ASK_WORDS), text)


_COMPILERS: dict[type, Callable[[Any], CompiledCheck]] = {
    Equals: lambda values: _comparison(_EQUAL, values.literal),
    Interval: _interval,
    OneOf: _one_of,
    Substring: lambda values: CompiledCheck(Op.CONTAINS, values.text.encode()),
    Glob: _glob,
    FullText: lambda values: _search(values.query),
    EmptyValue: lambda values: CompiledCheck(_COMPARE, b"", _TEXT, _EQUAL | Flag.KEEP_EMPTY),
}
