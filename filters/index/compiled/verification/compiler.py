"""From a condition to the check that compiled code runs.

Whatever has no compiled form here is left to its operator, in Python, for candidates only.
"""

from itertools import groupby

from ....text import parse_text, searcher
from ....text.globs import pieces_of
from ....text.search import Everything, Fuzzy, Group, Phrase, Term, TextQuery, Wildcard
from ....tree import Arithmetic, Condition, Field, Literal, LiteralKind, Operand
from ...keys import ORDERINGS
from ...quantities import quantity_of
from .checks import CompiledCheck, CompiledPath, Flag, Op

LONGEST_WITH_GAPS = 64  # bytes in a piece of a pattern, which is tried at every place

_ANY_CHARACTER = "\udcff"  # the byte 0xFF, once encoded
_OUTCOMES = {
    "=": Flag.LEVEL,
    "<": Flag.ORDERING | Flag.BELOW,
    "<=": Flag.ORDERING | Flag.BELOW | Flag.LEVEL,
    ">": Flag.ORDERING | Flag.ABOVE,
    ">=": Flag.ORDERING | Flag.ABOVE | Flag.LEVEL,
}


class _NotCompiledError(Exception):
    pass


def compile_condition(condition: Condition, paths: tuple[CompiledPath, ...]) -> CompiledCheck:
    """`paths` are those of the condition's fields."""
    literals = [operand for operand in condition.operands if isinstance(operand, Literal)]
    try:
        if isinstance(condition.subject, Field) and len(literals) == len(condition.operands):
            check = _of_literals(condition.operator, literals)
        else:
            check = _of_relation(condition, paths)
    except _NotCompiledError:
        check = CompiledCheck(Op.ASK)
        check.asks = True
    check.apply(paths, Flag.EVERY if condition.every else 0)
    return check


def _of_relation(condition: Condition, paths: tuple[CompiledPath, ...]) -> CompiledCheck:
    sides, outcomes = (condition.subject, *condition.operands), _OUTCOMES.get(condition.operator, 0)
    if condition.every or len(sides) != 2:
        raise _NotCompiledError
    if outcomes and any(isinstance(side, Arithmetic) for side in sides):
        variables = [_variable(path) for path in paths]
        places = {path.source: place for place, path in enumerate(paths)}
        return CompiledCheck(
            Op.ARITHMETIC, [_term(side, places) for side in sides] + variables, flags=outcomes
        )
    if len(paths) == 2 and all(isinstance(side, Field) for side in sides):
        if outcomes:
            return CompiledCheck(Op.PAIR, [_variable(paths[1])], flags=outcomes)
        if condition.operator == "contains":
            return CompiledCheck(Op.PAIR_CONTAINS, [_variable(paths[1])])
    raise _NotCompiledError


def _variable(path: CompiledPath) -> CompiledCheck:
    variable = CompiledCheck(Op.VARIABLE)
    variable.apply((path,), 0)
    return variable


def _term(operand: Operand, places: dict[Field, int], sign: str = "+") -> CompiledCheck:
    match operand:
        case Arithmetic(signs, terms):
            parts = [_term(term, places, before) for before, term in zip("+" + signs, terms, strict=True)]
            return CompiledCheck(Op.SUM, parts, ord(sign))
        case Literal(LiteralKind.NUMBER):
            return CompiledCheck(Op.CONSTANT, quantity_of(operand), ord(sign))
        case Field():
            variable = CompiledCheck(Op.VARIABLE, None, ord(sign))
            variable.number = places[operand]
            return variable
    raise _NotCompiledError


def _of_literals(operator: str, literals: list[Literal]) -> CompiledCheck:
    match operator:
        case "=" if literals[0] == Literal(LiteralKind.TEXT, ""):
            return CompiledCheck(Op.COMPARE, b"", LiteralKind.TEXT, Flag.LEVEL | Flag.KEEP_EMPTY)
        case "=" | "<" | "<=" | ">" | ">=":
            return _comparison(operator, literals[0])
        case "between":
            return CompiledCheck(Op.BETWEEN, list(map(_comparison, ORDERINGS[operator], literals)))
        case "in":
            kinds = groupby(literals, lambda literal: literal.kind)
            return CompiledCheck(Op.ANY, [_one_of(kind, list(members)) for kind, members in kinds])
        case "contains":
            return CompiledCheck(Op.CONTAINS, literals[0].text.encode())
        case "like":
            return CompiledCheck(Op.PATTERN, _pieces(literals[0].text, "%", "_"))
        case "ilike" if literals[0].text.isascii():
            return CompiledCheck(Op.PATTERN, _pieces(literals[0].text.lower(), "%", "_"), flags=Flag.FOLD)
        case "includes":
            return _search(parse_text(literals[0].text))
        case "exists":
            return CompiledCheck(Op.EXISTS)
        case "null":
            return CompiledCheck(Op.IS_NULL)
    raise _NotCompiledError


def _comparison(sign: str, literal: Literal) -> CompiledCheck:
    operand = literal.text.encode() if literal.kind == LiteralKind.TEXT else quantity_of(literal)
    if operand is None:
        raise _NotCompiledError
    return CompiledCheck(Op.COMPARE, operand, literal.kind, _OUTCOMES[sign])


def _one_of(kind: LiteralKind, literals: list[Literal]) -> CompiledCheck:
    return CompiledCheck(Op.ONE_OF, [_comparison("=", literal) for literal in literals], kind)


def _pieces(pattern: str, many: str, one: str) -> list[CompiledCheck]:
    pieces = []
    for piece in pieces_of(pattern, many, {one: _ANY_CHARACTER}):
        encoded, has_gaps = piece.encode(errors="surrogateescape"), _ANY_CHARACTER in piece
        if has_gaps and len(encoded) > LONGEST_WITH_GAPS:
            raise _NotCompiledError
        pieces.append(CompiledCheck(Op.TERM, encoded, flags=Flag.GAPS if has_gaps else 0))
    return pieces


def _phrase(phrase: Phrase) -> CompiledCheck:
    terms = [CompiledCheck(Op.TERM, word.encode()) for word in phrase.words]
    last_places: dict[str, int] = {}
    for place, (word, term) in enumerate(zip(phrase.words, terms, strict=True), 1):
        term.number, last_places[word] = last_places.get(word, 0), place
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
