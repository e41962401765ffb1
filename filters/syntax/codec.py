"""Encodes trees for links and for storage. What is decoded is checked as strictly as what is parsed."""

import re
from functools import cache

import msgspec

from .. import tree
from ..errors import QueryError, abridge
from ..naming import element_name
from ..operators import find
from ..operators.derived import Opposite
from ..parsing.source import MAX_DEPTH, MAX_LENGTH, MAX_WEIGHT, TOO_HEAVY
from ..tree import And, Arithmetic, Condition, Field, Literal, LiteralKind, Not, Operand, Query, StepTarget
from ..values.durations import is_duration
from ..values.literals import is_canonical

_GROWTH = 64  # the most bytes of encoding that a byte of text can come to
_TEXT_GROWTH = 4  # LIKE doubles its backslashes, and a computed BETWEEN its subject
_MAX_LEVELS = 5 * (MAX_DEPTH + 2)  # a level of nesting is up to five of the tree, and a broker adds its own
_MAX_POSITION = 10**9
_SHALLOW = f"nesting at most {MAX_DEPTH} deep"
_LITERALS = {kind: f"a literal of kind {kind.name.lower()}" for kind in LiteralKind}
_NAME = re.compile(r"\*|[^\W\d](?:[\w.$-]|[^\x00-\xb6\s])*")
_SELECTOR_NAME = re.compile(r"[^\W\d](?:[\w$]|[^\x00-\xb6\s])*")
_HEADER = re.compile(r"\^[^`]+")


def encode(query: Query) -> bytes:
    return msgspec.msgpack.encode(query)


def decode(data: bytes, *, max_length: int = MAX_LENGTH) -> Query:
    """Returns the canonical tree, or raises QueryError. `max_length` limits query text, as for `parse`."""
    if len(data) > max_length * _GROWTH:
        raise QueryError(f"the query is longer than the limit of {max_length} bytes")
    try:
        query: Query = _decoder().decode(data)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise QueryError(f"not an encoded query: {abridge(str(error), 100)}") from None
    return _Checker(max_length).query(query, 0, 0)


@cache
def _decoder() -> msgspec.msgpack.Decoder[Query]:
    return msgspec.msgpack.Decoder(Query)


def _require(holds: bool, what: str) -> None:
    if not holds:
        raise QueryError(f"expected {what} in the encoded query")


def _is_now(operand: Operand) -> bool:
    return isinstance(operand, Literal) and operand.kind is LiteralKind.FROM_NOW


def _is_duration(operand: Operand) -> bool:
    return isinstance(operand, Literal) and operand.kind is LiteralKind.NUMBER and is_duration(operand.text)


class _Checker:
    """Checks a decoded tree, and builds each node again in its canonical form."""

    def __init__(self, max_length: int) -> None:
        self.weight = 0
        self.text_left = _TEXT_GROWTH * max_length
        self.lone_names: dict[Field, Field] = {}  # checked already: a wide query repeats them

    def query(self, query: Query, level: int, brackets: int) -> Query:
        _require(level <= _MAX_LEVELS and brackets <= MAX_DEPTH, _SHALLOW)
        if isinstance(query, Condition):
            return self.condition(query, level, brackets)
        if isinstance(query, Not):
            return tree.negate(self.query(query.part, level + 1, brackets))
        parts = [self.query(part, level + 1, brackets) for part in query.parts]
        return tree.all_of(parts) if isinstance(query, And) else tree.any_of(parts)

    def condition(self, condition: Condition, level: int, brackets: int) -> Condition:
        operator = find(condition.operator)
        subject = self.operand(condition.subject, level, brackets)
        operands = tuple([self.operand(each, level, brackets) for each in condition.operands])
        if condition.every:
            well_formed = isinstance(subject, Field) and bool(operands) and tree.has_only_literals(condition)
            _require(well_formed, "a field and literals after ALL")
        else:
            _require(not isinstance(operator, Opposite), f"ALL before {operator.name}")
        _require(
            isinstance(subject, Field) or not any(map(_is_now, (subject, *operands))), "a field before NOW()"
        )
        _require(not any(map(tree.is_elapsed, operands)), "a difference of times only on the left")
        if tree.is_elapsed(subject):
            _require(
                bool(operator.mirror) and all(map(_is_duration, operands)), "a comparison with a duration"
            )
        operator.check(operands)
        self.weight += operator.weight(operands)
        if self.weight > MAX_WEIGHT:
            raise QueryError(TOO_HEAVY)
        return Condition(operator.name, subject, operands, condition.every)

    def operand(self, operand: Operand, level: int, brackets: int) -> Operand:
        if isinstance(operand, Literal):
            return self.literal(operand)
        if isinstance(operand, Field):
            return self.field(operand, level, brackets)
        return self.arithmetic(operand, level, brackets)

    def literal(self, literal: Literal) -> Literal:
        if literal.kind is LiteralKind.TEXT:
            self.text_left -= len(literal.text)
            _require(self.text_left >= 0, "no more text than a query may hold")
        _require(is_canonical(literal), _LITERALS[literal.kind])
        return literal

    def field(self, field: Field, level: int, brackets: int) -> Field:
        _require(bool(field.steps or brackets), "a field outside brackets")
        lone = len(field.steps) == 1 and field.steps[0].where is None
        if lone and field in self.lone_names and not (brackets and field.steps[0].target & StepTarget.HEADER):
            return self.lone_names[field]
        if any(step.target & StepTarget.HEADER for step in field.steps):
            return self.header(field, lone and not brackets)
        steps = []
        for number, step in enumerate(field.steps, 1):
            _require(step.target is StepTarget.ELEMENT or number == len(field.steps), "a path of elements")
            _require(bool(_NAME.fullmatch(step.name)) or step.name == element_name(step.name), "a name")
            _require(abs(tree.position_of(step)) <= _MAX_POSITION, "a smaller position")
            where = None if step.where is None else self.query(step.where, level + 1, brackets + 1)
            steps.append(tree.step_of(step.name, step.target, step.deep, where, tree.position_of(step)))
        checked = tree.field_of(steps)
        if lone:
            self.lone_names[checked] = checked
        return checked

    def header(self, field: Field, stands_alone: bool) -> Field:
        step = field.steps[0]
        name = _HEADER if step.target is StepTarget.HEADER else _SELECTOR_NAME
        _require(stands_alone and step.deep and bool(name.fullmatch(step.name)), "a header's name alone")
        self.lone_names[field] = tree.field_of([tree.step_of(step.name, step.target, deep=True)])
        return self.lone_names[field]

    def arithmetic(self, arithmetic: Arithmetic, level: int, brackets: int) -> Arithmetic:
        signs, terms = set(arithmetic.signs), arithmetic.terms
        _require(level <= _MAX_LEVELS, _SHALLOW)
        if tree.is_elapsed(arithmetic):
            _require(all(isinstance(term, Field) for term in terms), "two fields in a difference of times")
        else:
            _require(signs <= {"+", "-"} or signs <= {"*", "/"}, "a sum or a product")
            _require(not any(map(tree.is_elapsed, terms)), "no times in a sum or a product")
        _require(len(terms) == len(arithmetic.signs) + 1 > 1, "a sign between each two terms")
        _require(
            all(term.kind is LiteralKind.NUMBER for term in terms if isinstance(term, Literal)), "numbers"
        )
        return Arithmetic(
            arithmetic.signs, tuple([self.operand(term, level + 1, brackets) for term in terms])
        )
