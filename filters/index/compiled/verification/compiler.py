"""Compiles queries to checks, from what their operators say about them.

Equal conditions and equal fields are stored once, and so evaluated once for a message. Whatever has no
compiled form is left to its operator, in Python, for candidates only.
"""

from array import array
from collections import defaultdict
from itertools import groupby
from operator import attrgetter

from msgspec.structs import astuple, replace

from .... import tree
from ....operators import Presence, Relation, find
from ....operators.value_sets import EmptyValue, Equals, FullText, Glob, Interval, OneOf, Substring, ValueSet
from ....text import searcher
from ....text.patterns import ANY_CHARACTER, pieces_of
from ....text.search import Everything, Fuzzy, Group, Phrase, Term, TextQuery, Wildcard
from ....tree import And, Arithmetic, Condition, Field, Literal, LiteralKind, Not, Operand, Or, Query
from ...quantities import quantity_of
from .checks import CompiledCheck, CompiledPath, Flag, Op

Paths = tuple[CompiledPath, ...]

MANY = 16  # alternatives; so many equalities on one field are looked up, not tried in turn
MAX_LENGTH_WITH_GAPS = 64  # bytes in a piece of a pattern, which is tried at every offset

_OUTCOMES = {
    Relation.EQUAL: Flag.LEVEL,
    Relation.LESS: Flag.ORDERING | Flag.BELOW,
    Relation.AT_MOST: Flag.ORDERING | Flag.BELOW | Flag.LEVEL,
    Relation.GREATER: Flag.ORDERING | Flag.ABOVE,
    Relation.AT_LEAST: Flag.ORDERING | Flag.ABOVE | Flag.LEVEL,
}


class CheckStore:
    """The compiled conditions and fields. Each has a number below `limit`, for caching its outcome."""

    def __init__(self, names: dict[str, int]) -> None:
        """`names` gives the number of each name that a query uses."""
        self.paths: dict[Field, CompiledPath] = {}
        self.limit = 1
        self._names = names
        self._alone: dict[Field, tuple[CompiledPath]] = {}  # for all conditions on one field to share
        self._conditions: dict[Condition, CompiledCheck] = {}
        self._free_numbers = array("I")

    def __len__(self) -> int:
        return len(self.paths) + len(self._conditions) + self.limit - 1

    def acquire(self, query: Query) -> CompiledCheck:
        """Returns the query's check, whose `source` is an equal query built from the shared conditions."""
        if isinstance(query, Condition):
            check = self._conditions.get(query) or self._compile(query)
            check.uses += 1
            return check
        if isinstance(query, Not):
            part = self.acquire(query.part)
            return _group(Op.NOT, [part], Not(part.source))
        if isinstance(query, Or) and len(query.parts) >= MANY:
            return _group(Op.ANY, list(map(self.acquire, _gathered(query.parts))), query)
        parts = list(map(self.acquire, query.parts))
        source = type(query)(tuple([part.source for part in parts]))
        return _group(Op.ALL if isinstance(query, And) else Op.ANY, parts, source)

    def release(self, check: CompiledCheck) -> None:
        if check.paths is None:
            for part in check.parts:
                self.release(part)
            return
        check.uses -= 1
        if not check.uses and isinstance(check.source, Condition):
            del self._conditions[check.source]
            for path in check.paths:
                self._release_path(path)
            self._give_back(check.number)

    def _compile(self, condition: Condition) -> CompiledCheck:
        paths = tuple(map(self._acquire_path, tree.fields_of(condition)))
        if isinstance(condition.subject, Field) and condition.subject is not paths[0].source:  # keep one copy
            condition = replace(condition, subject=paths[0].source)
        check = _compile_condition(condition, self._alone[paths[0].source] if len(paths) == 1 else paths)
        check.source, check.number = condition, self._take_number()
        self._conditions[condition] = check
        return check

    def _acquire_path(self, field: Field) -> CompiledPath:
        path = self.paths.get(field)
        if path is None:
            names = [0 if step.name == "*" else self._names[step.name] for step in field.steps]
            brackets = tuple(
                [None if step.where is None else self._bracket(step.where) for step in field.steps]
            )
            path = self.paths[field] = CompiledPath(field, self._take_number(), names, brackets)
            self._alone[field] = (path,)
        path.uses += 1
        return path

    def _release_path(self, path: CompiledPath) -> None:
        path.uses -= 1
        if not path.uses:
            del self.paths[path.source], self._alone[path.source]
            for bracket in filter(None, path.brackets):
                self.release(bracket)
                self._give_back(bracket.number)
            self._give_back(path.number)

    def _bracket(self, query: Query) -> CompiledCheck:
        bracket = _group(Op.ALL, [self.acquire(query)], query)
        bracket.number = self._take_number()
        return bracket

    def _take_number(self) -> int:
        if self._free_numbers:
            return self._free_numbers.pop()
        self.limit += 1
        return self.limit - 1

    def _give_back(self, number: int) -> None:
        self._free_numbers.append(number)
        if len(self._free_numbers) == self.limit - 1:
            self.paths, self._conditions, self._free_numbers, self.limit = {}, {}, array("I"), 1


def _group(op: Op, parts: list[CompiledCheck], source: Query) -> CompiledCheck:
    """Joins checks. Those that need Python go last, where the others may make them unnecessary."""
    check = CompiledCheck(op, sorted(parts, key=attrgetter("asks")))
    check.source, check.asks = source, any(part.asks for part in parts)
    return check


def _gathered(alternatives: tuple[Query, ...]) -> list[Query]:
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


def _compile_condition(condition: Condition, paths: Paths) -> CompiledCheck:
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
            lists = [
                CompiledCheck(Op.ONE_OF, [_comparison(Relation.EQUAL, each) for each in members], kind)
                for kind, members in groupby(values.literals, attrgetter("kind"))
            ]
            return CompiledCheck(Op.ANY, lists)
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
