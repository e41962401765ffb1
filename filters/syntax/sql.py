"""The grammar of SQL-92 message selectors.

A parenthesis may hold a condition or a sum, and only its end shows which. So one set of layers reads both,
and each layer checks what kind of thing it was given.
"""

import re
from collections.abc import Callable
from typing import Any

from msgspec.structs import replace
from pyparsing import Forward

from .. import tree
from ..errors import QueryError, abridge
from ..operators import Relation
from ..operators.arithmetic import calculate
from ..operators.equality import is_true
from ..operators.presence import exists
from ..operators.registry import cached_until_registration, decider, find
from ..parsing.combinators import First, Nested, Rule, Separated, Terminal, here, matched, maybe, need, whole
from ..parsing.source import QueryText
from ..tree import Arithmetic, Condition, Field, Literal, LiteralKind, Not, Operand, Query, StepTarget
from ..values import write_number
from ..values.durations import DURATION
from ..values.literals import QUOTED, Argument, Constant, Written, for_equality, for_ordering
from ..values.numbers import from_integer
from . import seshat, time_sums
from .conditions import WORD_CONNECTIVE, Predicate, assemble, named_field
from .shared_grammar import FOREIGN, SQL_NAME_END, SharedRules, position, query_set, written
from .time_sums import NumberOrDays, TimeSum

Side = Argument | TimeSum
Expression = Side | Query

_RESERVED = "NULL|TRUE|FALSE|NOT|AND|OR|BETWEEN|LIKE|IN|IS|ESCAPE"
_NAME = rf"[^\W\d](?>(?:[\w$]+|\.(?=\w)|{FOREIGN})*)"
_FIELD = rf"(?!(?ai:{_RESERVED}){SQL_NAME_END})\$?(?P<at>@?)(?:{_NAME}:)?(?P<name>{_NAME})"
_DIGITS = "(?>[0-9](?:[0-9_]*[0-9])?)"
_NUMBER = rf"""(?xi) (?P<based> 0x[0-9a-f](?:[0-9a-f_]*[0-9a-f])? | 0b[01](?:[01_]*[01])? ) l?
    | (?P<integer> {_DIGITS} ) (?![.efd]) l?
    | (?P<decimal> (?: {_DIGITS} \.? (?:{_DIGITS})? | \. {_DIGITS} ) (?: e[+-]?{_DIGITS} )? ) [fd]?"""
# The commonest terms, where what follows rules out any other reading. Trying them first saves many rules.
_SIMPLE_TERM = (
    rf"(?:(?!(?ai:{_RESERVED})\b)(?P<name>[A-Za-z_][A-Za-z0-9_]*+)|(?:0|[1-9][0-9]*+)(?:\.[0-9]++)?)"
    rf"(?=\s*+(?:[-+*/<>=)]|\Z)|\s++{WORD_CONNECTIVE})"
)
_MAX_FOLDED_LENGTH = 60  # 1/3 stays as it is, rather than become a thousand digits
_ZERO = Literal(LiteralKind.NUMBER, "0")


@cached_until_registration
def grammar(shortcut: bool) -> Callable[[QueryText], Query]:
    expression = Forward()
    field = First(
        Rule(Terminal(_FIELD, _field) + maybe(position()), _at_position), seshat.grammar(shortcut).quoted_path
    )
    string = Terminal(QUOTED, written)
    boolean = Terminal(f"(?ai:TRUE|FALSE){SQL_NAME_END}", written)
    group = Nested("()", expression, "AND, OR")
    time = First(time_sums.now(), time_sums.duration(rf"(?![0-9.]++d\b){DURATION}"))
    primary = First(
        group, time, field, string, Terminal(_NUMBER, _number), boolean, what="a field or a value"
    )
    signed = Rule(Terminal(r"[+-][\s+-]*+", matched) + primary, _signed)
    factor = First(Terminal(_SIMPLE_TERM if shortcut else "(?!)", _simple_term), signed, primary)
    product = Rule(Separated(factor, Terminal("[*/]", matched)), _arithmetic)
    total = Rule(Separated(product, Terminal("[+-]", matched)), _arithmetic)

    rules = SharedRules(total, need(string, "a string in quotes"), sql=True)
    predicate = rules.predicate()
    query = Rule(expression + here(), _query)
    condition = First(
        rules.shortcut(shortcut),
        rules.every(field, Rule(predicate, _folded)),
        rules.prefixed(field),
        Rule(Terminal(r"\*") + maybe(predicate), _star),
        Nested("{}", query_set(query), "AND, OR, a comma"),
        Rule(total + maybe(predicate), _condition),
    )
    term = First(Rule(rules.negations() + condition + here(), _negated), condition)
    connective = Terminal(rules.pattern(["AND", "OR"]), lambda match: match[0].upper() == "AND")
    expression <<= Rule(Separated(term + here(), connective), _expression)
    return whole(query, "AND, OR")


def _field(match: re.Match[str]) -> Field:
    return named_field(match["at"] + match["name"], sql=True)


def _simple_term(match: re.Match[str]) -> Field | Written:
    return named_field(match[0], sql=True) if match["name"] else Written(match[0], match.start() + 1)


def _at_position(source: QueryText, at: int, field: Field, number: int = 0) -> Field:
    step = field.steps[0]
    target = min(step.target, StepTarget.EITHER)  # a header has no siblings
    return tree.field_of([tree.step_of(step.name, target, step.deep, None, number)]) if number else field


def _number(match: re.Match[str]) -> Written:
    """Respells a number in one of Java's forms as the Seshat dialect has it."""
    column = match.start() + 1
    digits = (match["based"] or match["integer"] or match["decimal"]).replace("_", "")
    octal = bool(match["integer"]) and digits.startswith("0")
    if octal and digits.strip("01234567"):
        raise QueryError(f"expected octal digits in {abridge(digits)}; leave out the leading zero", column)
    if octal or match["based"]:
        digits = write_number(from_integer(int(digits, 8 if octal else 0)))
    return (NumberOrDays if match["decimal"] and match[0].endswith("d") else Written)(digits, column)


def _signed(source: QueryText, at: int, signs: str, value: Expression) -> Side:
    if isinstance(value, TimeSum):
        return time_sums.total(source, "+-"[signs.count("-") % 2], (TimeSum(), value), at + 1)
    term, negative = _term(value, at), signs.count("-") % 2 == 1
    if isinstance(term, Literal):
        flipped = term.text[1:] if term.text.startswith("-") else "-" + term.text
        return Written(flipped if negative else term.text, at + 1)
    return Arithmetic("-" if negative else "+", (_ZERO, term))


def _arithmetic(source: QueryText, at: int, *tokens: Any) -> Any:
    if len(tokens) == 1:
        return tokens[0]
    signs, terms = "".join(tokens[1::2]), tokens[::2]
    if any(isinstance(term, TimeSum) for term in terms):
        return time_sums.total(source, signs, terms, at + 1)
    return Arithmetic(signs, tuple([_term(term, at) for term in terms]))


def _term(value: Expression, at: int) -> Operand:
    if isinstance(value, Field | Arithmetic):
        return value
    if not isinstance(value, Written):
        raise QueryError("expected a number or a field to calculate with, found a condition", at + 1)
    literal = for_equality(value, day_first=False)
    if literal.kind is not LiteralKind.NUMBER:
        raise QueryError(
            f"expected a number or a field to calculate with, found {abridge(value.text)}", value.column
        )
    return literal


def _condition(
    source: QueryText, at: int, subject: Expression, predicate: Predicate | None = None
) -> Expression:
    if predicate is None:
        return subject
    sides = (subject, *predicate.arguments)
    if not all(isinstance(side, Side) for side in sides):
        return _compare_truth(sides, predicate)
    assert isinstance(subject, Side)
    expansion = predicate.operator.sql_expansion
    if expansion and not _has_constant_ends(subject, predicate):
        both = tree.all_of(
            _compare(source, subject, Predicate(find(name), False, [argument], predicate.column))
            for name, argument in zip(expansion, predicate.arguments, strict=True)
        )
        return tree.negate(both) if predicate.negated else both
    return _compare(source, subject, predicate)


def _has_constant_ends(subject: Side, predicate: Predicate) -> bool:
    ends = [_without_sum(argument, predicate.column) for argument in predicate.arguments]
    constant = Constant if isinstance(subject, Field) else Written
    return not isinstance(subject, TimeSum) and all(isinstance(end, constant) for end in ends)


def _without_sum(side: Side, column: int) -> Side:
    return time_sums.simplified(side, column) if isinstance(side, TimeSum) else side


def _compare(source: QueryText, subject: Side, predicate: Predicate) -> Query:
    if not any(isinstance(side, TimeSum) for side in (subject, *predicate.arguments)):
        assert not isinstance(subject, TimeSum)
        return _compare_values(source, subject, predicate)
    if predicate.operator.mirror:
        condition = time_sums.comparison(
            source, subject, predicate.operator, predicate.arguments[0], predicate.column
        )
        return tree.negate(condition) if predicate.negated else condition
    if not isinstance(subject, Field):
        raise QueryError("expected =, <, > or BETWEEN with times and durations", predicate.column)
    return _compare_values(source, subject, _folded(source, predicate.column, predicate))


def _compare_values(source: QueryText, subject: Argument, predicate: Predicate) -> Query:
    subject, arguments = _fold(subject), [_fold(argument) for argument in predicate.arguments]
    operator = predicate.operator
    if operator.sql_field_error and not all(isinstance(argument, Constant) for argument in arguments):
        raise QueryError(operator.sql_field_error, predicate.column)
    if isinstance(subject, Written) and operator.mirror and not isinstance(arguments[0], Written):
        subject, arguments, operator = arguments[0], [subject], find(operator.mirror)
    read = for_ordering if operator.skips_unreadable else for_equality
    operand = read(subject, source.day_first) if isinstance(subject, Written) else subject
    query = assemble(source, operand, replace(predicate, operator=operator, arguments=arguments))
    condition = query.part if isinstance(query, Not) else query
    assert isinstance(condition, Condition)
    if tree.fields_of(condition) or (verdict := decider(condition)()) is None:
        return query
    return tree.ALWAYS if verdict != predicate.negated else tree.NEVER


def _fold(argument: Argument) -> Argument:
    """Replaces arithmetic without fields by its result, which the index can use as a key."""
    if not isinstance(argument, Arithmetic) or any(tree.fields_in(argument)):
        return argument
    results = calculate(argument, {})
    return Written(results[0].text, 1) if results and len(results[0].text) <= _MAX_FOLDED_LENGTH else argument


def _compare_truth(sides: tuple[Expression, ...], predicate: Predicate) -> Query:
    """Reduces a comparison such as `(a > 1) = TRUE` to the condition in it."""
    if predicate.operator.compiled_relation is Relation.EQUAL:
        for condition, other in (sides, sides[::-1]):
            if (truth := _truth(other)) is not None and isinstance(condition, Query):
                return condition if truth != predicate.negated else tree.negate(condition)
    raise QueryError("expected values on both sides of the operator, found a condition", predicate.column)


def _truth(value: Expression) -> bool | None:
    bare = isinstance(value, Written) and not value.quote
    return {"true": True, "false": False}.get(value.text.lower()) if bare else None  # type: ignore[union-attr]


def _folded(source: QueryText, at: int, predicate: Predicate) -> Predicate:
    sides = [_without_sum(argument, predicate.column) for argument in predicate.arguments]
    arguments = [_fold(side) for side in sides if isinstance(side, Argument)]
    if len(arguments) < len(sides):
        raise QueryError("expected a comparison with a literal", predicate.column)
    return replace(predicate, arguments=arguments)


def _star(source: QueryText, at: int, predicate: Predicate | None = None) -> Expression:
    if predicate is None:
        return tree.ALWAYS
    anywhere = tree.field_of([tree.step_of("*", StepTarget.ELEMENT, deep=True)])
    subject = tree.ROOT if predicate.operator.searches_whole_message else anywhere
    return _condition(source, at, subject, predicate)


def _query(source: QueryText, at: int, value: Expression, end: int) -> Query:
    """Reads an expression as a condition. A field alone is a boolean, unless it ends in a bracket."""
    if isinstance(value, Query):
        return value
    if isinstance(value, Field):
        return exists(value) if tree.has_bracket(value.steps[-1]) else is_true(value)
    if (truth := _truth(value)) is None:
        raise source.expected("an operator", end)
    return tree.ALWAYS if truth else tree.NEVER


def _negated(source: QueryText, at: int, odd: bool, value: Expression, end: int) -> Query:
    query = _query(source, at, value, end)
    return tree.negate(query) if odd else query


def _expression(source: QueryText, at: int, *tokens: Any) -> Any:
    if len(tokens) == 2:
        return tokens[0]
    parts = [_query(source, at, value, end) for value, end in zip(tokens[::3], tokens[1::3], strict=True)]
    return tree.combine(parts, tokens[2::3])
