"""Compiles a condition to a check, from what its operator says about it.

Whatever has no compiled form is left to the operator, in Python, for candidates only.
"""

from itertools import groupby

from msgspec.structs import astuple

from ....operators import Presence, Relation, find
from ....operators.value_sets import EmptyValue, Equals, FullText, Glob, Interval, OneOf, Substring, ValueSet
from ....text import searcher
from ....text.globs import pieces_of
from ....text.search import Everything, Fuzzy, Group, Phrase, Term, TextQuery, Wildcard
from ....tree import Arithmetic, Condition, Field, Literal, LiteralKind, Operand, has_only_literals
from ...quantities import quantity_of
from .checks import CompiledCheck, CompiledPath, Flag, Op

Paths = tuple[CompiledPath, ...]

MAX_LENGTH_WITH_GAPS = 64  # bytes in a piece of a pattern, which is tried at every offset

_ANY_CHARACTER = "\udcff"  # the byte 0xFF, once encoded
_OUTCOMES = {
    Relation.EQUAL: Flag.LEVEL,
    Relation.LESS: Flag.ORDERING | Flag.BELOW,
    Relation.AT_MOST: Flag.ORDERING | Flag.BELOW | Flag.LEVEL,
    Relation.GREATER: Flag.ORDERING | Flag.ABOVE,
    Relation.AT_LEAST: Flag.ORDERING | Flag.ABOVE | Flag.LEVEL,
}


class _NotCompiledError(Exception):
    pass


def compile_condition(condition: Condition, paths: Paths) -> CompiledCheck:
    """Returns the check of a condition. `paths` are the compiled forms of its fields."""
    operator = find(condition.operator)
    try:
        if not isinstance(condition.subject, Field) or not has_only_literals(condition):
            check = _of_relation(operator.compiled_relation, condition, paths)
        elif operator.presence:
            check = CompiledCheck(Op.EXISTS if operator.presence is Presence.OCCURS else Op.IS_NULL)
        else:
            check = _of_set(operator.compiled_check(condition.operands))  # type: ignore[arg-type]
    except _NotCompiledError:
        check = CompiledCheck(Op.ASK)
        check.asks = True
    check.apply(paths, Flag.EVERY if condition.every else 0)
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
    variable.apply((path,), 0)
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
    match values:
        case Equals():
            return _comparison(Relation.EQUAL, values.literal)
        case Interval():
            low, high, includes_low, includes_high = astuple(values)
            ends = [_comparison(Relation.AT_LEAST if includes_low else Relation.GREATER, low)] if low else []
            ends += [_comparison(Relation.AT_MOST if includes_high else Relation.LESS, high)] if high else []
            return ends[0] if len(ends) == 1 else CompiledCheck(Op.BETWEEN, ends)
        case OneOf():
            kinds = groupby(values.literals, lambda literal: literal.kind)
            return CompiledCheck(Op.ANY, [_one_of(kind, list(members)) for kind, members in kinds])
        case Substring():
            return CompiledCheck(Op.CONTAINS, values.text.encode())
        case Glob(pattern, ignore_case=False):
            return CompiledCheck(Op.PATTERN, _pieces(pattern, "%", "_"))
        case Glob(pattern) if pattern.isascii():
            return CompiledCheck(Op.PATTERN, _pieces(pattern.lower(), "%", "_"), flags=Flag.FOLD)
        case FullText():
            return _search(values.query)
        case EmptyValue():
            return CompiledCheck(Op.COMPARE, b"", LiteralKind.TEXT, Flag.LEVEL | Flag.KEEP_EMPTY)
    raise _NotCompiledError


def _comparison(relation: Relation, literal: Literal) -> CompiledCheck:
    operand = literal.text.encode() if literal.kind == LiteralKind.TEXT else quantity_of(literal)
    if operand is None:
        raise _NotCompiledError
    return CompiledCheck(Op.COMPARE, operand, literal.kind, _OUTCOMES[relation])


def _one_of(kind: LiteralKind, literals: list[Literal]) -> CompiledCheck:
    return CompiledCheck(Op.ONE_OF, [_comparison(Relation.EQUAL, literal) for literal in literals], kind)


def _pieces(pattern: str, many: str, one: str) -> list[CompiledCheck]:
    pieces = []
    for piece in pieces_of(pattern, many, {one: _ANY_CHARACTER}):
        encoded, has_gaps = piece.encode(errors="surrogateescape"), _ANY_CHARACTER in piece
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
            wanted = list(map(_search, text.required)) or [
                CompiledCheck(Op.ANY, list(map(_search, text.optional)))
            ]
            unwanted = [CompiledCheck(Op.NOT, list(map(_search, text.excluded)))] if text.excluded else []
            return CompiledCheck(Op.ALL, wanted + unwanted)
    return _asking(CompiledCheck(Op.ASK_WORDS), text)
