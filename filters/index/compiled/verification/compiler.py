"""Compiles conditions to checks, from what their operators say about them.

Whatever has no compiled form is left to its operator, in Python, for candidates only.
"""

from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import groupby, product
from math import nan
from operator import attrgetter
from typing import Any

from .... import tree
from ....operators import Operator, Presence, Relation, find
from ....operators import value_sets as sets
from ....operators.arithmetic import calculate
from ....places import COORDINATE_NAMES, intersects
from ....text import searcher
from ....text.folding import fold
from ....text.languages import number_of
from ....text.patterns import ANY_CHARACTER, LazySearch, pieces_of, weigh
from ....text.search import Analysed, Everything, Fuzzy, Group, Phrase, Term, TextQuery, Wildcard
from ....tree import Arithmetic, Condition, Field, Literal, LiteralKind, Operand
from ....values import Value
from ...quantities import Quantity, quantity_of
from ..values.shapes import packed
from .checks import CompiledCheck, CompiledPath, Flag, Op

Paths = tuple[CompiledPath, ...]

MAX_LENGTH_WITH_GAPS = 64  # bytes in a piece of a pattern, which is tried at every offset
_LARGE = 1e300  # beyond any end that a range on a formula has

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


@cache
def coordinate_names() -> dict[str, int]:
    """Returns each name of a coordinate in every letter case, as the scanner knows only exact names."""
    return {
        "".join(letters): axis
        for name, axis in COORDINATE_NAMES.items()
        for letters in product(*zip(name, name.upper(), strict=True))
    }


class _NotCompiledError(Exception):
    pass


def compile_condition(condition: Condition, paths: Paths) -> CompiledCheck:
    """Returns the check of a condition. `paths` are the compiled forms of its fields."""
    operator = find(condition.operator)
    try:
        if not isinstance(condition.subject, Field) or not tree.has_only_literals(condition):
            check = _of_relation(operator, condition, paths)
        elif operator.presence:
            check = CompiledCheck(Op.EXISTS if operator.presence is Presence.OCCURS else Op.IS_NULL)
        else:
            check = _of_set(operator.compiled_check(condition.operands))  # type: ignore[arg-type]
    except _NotCompiledError:
        check = CompiledCheck(Op.PYTHON)
        check.calls_python = True
    return check


def compile_formula(formula: Arithmetic, paths: Paths) -> CompiledCheck:
    """Returns the check that gives the index the result of arithmetic."""
    fields = [path.source for path in paths]

    def estimate(*columns: Sequence[Value]) -> tuple[float, float]:
        """Returns the result and its error, for the few that compiled code cannot bound."""
        results = calculate(formula, dict(zip(fields, columns, strict=True)))
        result = max(-_LARGE, min(float(results[0].text), _LARGE)) if results else nan
        return result, abs(result) * 1e-14 + 1 / _LARGE

    check = CompiledCheck(Op.FORMULA, [_variables(paths, ()), _term(formula, _positions(paths))])
    check.decider = estimate
    return check


def _of_relation(operator: Operator, condition: Condition, paths: Paths) -> CompiledCheck:
    sides, relation = (condition.subject, *condition.operands), operator.compiled_relation
    if condition.every:
        raise _NotCompiledError
    if any(isinstance(side, Arithmetic) for side in sides):
        return _of_arithmetic(operator, condition, paths)
    if relation and len(paths) == len(sides) == 2 and all(isinstance(side, Field) for side in sides):
        outcomes = _OUTCOMES.get(relation, 0)
        return CompiledCheck(Op.PAIR if outcomes else Op.PAIR_CONTAINS, [_variable(paths[1])], flags=outcomes)
    raise _NotCompiledError


def _of_arithmetic(operator: Operator, condition: Condition, paths: Paths) -> CompiledCheck:
    relations = [find(name).compiled_relation for name in operator.sql_expansion or [operator.name]]
    if not all(relation in _OUTCOMES for relation in relations):
        raise _NotCompiledError
    if len(relations) > 1 and not tree.has_only_literals(condition):
        raise _NotCompiledError
    positions = _positions(paths)
    comparisons = [
        CompiledCheck(Op.COMPARE, [_term(operand, positions)], flags=_OUTCOMES[relation])
        for relation, operand in zip(relations, condition.operands, strict=True)
        if relation
    ]
    variables = _variables(paths, (condition.subject, *condition.operands))
    return CompiledCheck(Op.ARITHMETIC, [variables, _term(condition.subject, positions), *comparisons])


def _positions(paths: Paths) -> dict[Field, int]:
    return {path.source: position for position, path in enumerate(paths)}


def _variables(paths: Paths, sides: tuple[Operand, ...]) -> CompiledCheck:
    """Lists the fields of arithmetic. Of one that is a whole side, every value counts."""
    return CompiledCheck(Op.ALL, [_variable(path, Flag.EVERY * (path.source in sides)) for path in paths])


def _variable(path: CompiledPath, flags: int = 0) -> CompiledCheck:
    variable = CompiledCheck(Op.VARIABLE, flags=flags)
    variable.read_from(path)
    return variable


def _term(operand: Operand, positions: dict[Field, int], sign: str = "+") -> CompiledCheck:
    match operand:
        case Arithmetic(signs, terms):
            parts = [_term(term, positions, before) for before, term in zip("+" + signs, terms, strict=True)]
            return CompiledCheck(Op.ELAPSED if signs == tree.ELAPSED else Op.SUM, parts, ord(sign))
        case Literal(LiteralKind.NUMBER):
            return CompiledCheck(Op.CONSTANT, quantity_of(operand), ord(sign))
        case Field():
            variable = CompiledCheck(Op.VARIABLE, None, ord(sign))
            variable.number = positions[operand]
            return variable
    raise _NotCompiledError


def _of_set(values: sets.ValueSet | None) -> CompiledCheck:
    if (compile_set := _COMPILERS.get(type(values))) is None:
        raise _NotCompiledError
    return compile_set(values)


def _comparison(outcomes: int, literal: Literal) -> CompiledCheck:
    operand = literal.text.encode() if literal.kind is _TEXT else quantity_of(literal)
    if operand is None:
        raise _NotCompiledError
    return CompiledCheck(_COMPARE, operand, literal.kind, outcomes)


def _interval(values: sets.Interval) -> CompiledCheck:
    ends = [_comparison(_GREATER | _EQUAL * values.includes_low, values.low)] if values.low else []
    ends += [_comparison(_LESS | _EQUAL * values.includes_high, values.high)] if values.high else []
    return ends[0] if len(ends) == 1 else CompiledCheck(Op.BETWEEN, ends)


def _one_of(values: sets.OneOf) -> CompiledCheck:
    lists = [
        CompiledCheck(Op.ONE_OF, [_comparison(_EQUAL, each) for each in members], kind)
        for kind, members in groupby(values.literals, attrgetter("kind"))
    ]
    return CompiledCheck(Op.ANY, lists)


def _any_of(values: sets.AnyOf) -> CompiledCheck:
    alternatives = [list(map(_of_set, each)) for each in values.alternatives]
    return CompiledCheck(
        Op.ANY, [CompiledCheck(Op.ALL, each) if each[1:] else each[0] for each in alternatives]
    )


def _glob(values: sets.Glob) -> CompiledCheck:
    if values.ignore_case:
        return CompiledCheck(Op.PATTERN, _pieces(fold(values.pattern), "%", "_"), flags=Flag.FOLD)
    return CompiledCheck(Op.PATTERN, _pieces(values.pattern, "%", "_"))


def _regex(values: sets.RegexMatches) -> CompiledCheck:
    """Looks for the text that a pattern requires first, which is a hundred times quicker than calling RE2."""
    search = CompiledCheck(Op.REGEX, Quantity(weigh(values.pattern)))
    search.decider = LazySearch(values.pattern.encode()).search
    required = [_of_set(each) for each in values.supersets if isinstance(each, sets.Substring)]
    check = CompiledCheck(Op.ALL, [*required, search]) if required else search
    check.calls_python = True
    return check


def _region(values: sets.Region) -> CompiledCheck:
    check = CompiledCheck(Op.INTERSECTS, packed(values.place))
    check.decider = partial(intersects, values.place)
    return check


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


def _search(text: TextQuery, analysis: int = 0) -> CompiledCheck:
    match text:
        case Analysed():
            return _search(text.query, number_of(text.analysis))
        case Everything():
            return CompiledCheck(Op.ALL, [])
        case Group():
            clauses = [_search(clause, analysis) for clause in text.required or text.optional]
            wanted = clauses if text.required else [CompiledCheck(Op.ANY, clauses)]
            excluded = [_search(clause, analysis) for clause in text.excluded]
            return CompiledCheck(Op.ALL, wanted + ([CompiledCheck(Op.NOT, excluded)] if excluded else []))
    check = _clause(text)
    check.analyse_by(analysis)
    return check


def _clause(text: TextQuery) -> CompiledCheck:
    match text:
        case Term():
            return CompiledCheck(Op.TERM, text.word.encode())
        case Phrase():
            return _phrase(text)
        case Wildcard():
            return CompiledCheck(Op.WORD_PATTERN, _pieces(text.pattern, "*", "?"))
        case Fuzzy():
            return CompiledCheck(Op.FUZZY, text.word.encode(), text.distance)
    check = CompiledCheck(Op.PYTHON_WORDS)
    check.decider = searcher(text)
    return check


_COMPILERS: dict[type, Callable[[Any], CompiledCheck]] = {
    sets.Equals: lambda values: _comparison(_EQUAL, values.literal),
    sets.Interval: _interval,
    sets.OneOf: _one_of,
    sets.AnyOf: _any_of,
    sets.Substring: lambda values: CompiledCheck(Op.CONTAINS, values.text.encode()),
    sets.Glob: _glob,
    sets.RegexMatches: _regex,
    sets.Subnet: lambda values: CompiledCheck(Op.SUBNET, values.network.packed()),
    sets.Region: _region,
    sets.AllBut: lambda values: CompiledCheck(Op.NOT, [_of_set(values.values)]),
    sets.FullText: lambda values: _search(values.query),
    sets.EmptyValue: lambda values: CompiledCheck(_COMPARE, b"", _TEXT, _EQUAL | Flag.KEEP_EMPTY),
}
