"""Writes a tree as text that parses to the same tree."""

import re

from .. import tree
from ..operators.registry import find, keywords
from ..tree import (
    And,
    Arithmetic,
    Condition,
    Field,
    Literal,
    LiteralKind,
    Not,
    Operand,
    Or,
    Query,
    StepTarget,
)
from ..values.durations import from_seconds, write_duration
from ..values.literals import quote

_KEYWORDS = {"AND", "OR", "NOT", "ALL", "TRUE", "FALSE", "ESCAPE"}
_NEEDS_NO_QUOTES = re.compile(r"[`/]|@?(?:[^\W\d]|\*)|\^[\w.$:-]+\Z")
_SQL_ATTRIBUTE = re.compile(r"@[^\W\d]\w*")
_QUOTED = re.compile(r"`[^`]*`")


def needs_sql(query: Query) -> bool:
    """Says whether `render` writes the query as a selector, as only SQL has arithmetic and names that
    may be headers.
    """
    return any(
        isinstance(condition.subject, Literal)
        or any(isinstance(operand, Arithmetic) for operand in (condition.subject, *condition.operands))
        or any(map(_may_be_header, tree.fields_of(condition)))
        for condition in tree.conditions(query)
    )


def render(query: Query) -> str:
    """Writes a query so that `parse(render(query), sql=needs_sql(query)) == query`.

    A query put together from both dialects may fit neither. Its text is then only for people to read.
    """
    return QueryWriter(needs_sql(query)).query(query)


class QueryWriter:
    """Writes in one dialect, either at the top of a query or inside a bracket."""

    def __init__(self, sql: bool = False, in_bracket: bool = False) -> None:
        self.sql = sql
        self.in_bracket = in_bracket

    def query(self, query: Query) -> str:
        if isinstance(query, Condition):
            return self.condition(query)
        if query in (tree.ALWAYS, tree.NEVER):
            return "*" if query == tree.ALWAYS else "NOT *"
        if isinstance(query, Not):
            part = self.query(query.part)
            return f"NOT {part}" if isinstance(query.part, Condition) else f"NOT ({part})"
        if isinstance(query, And):
            parts = [
                f"({self.query(part)})" if isinstance(part, Or) else self.query(part) for part in query.parts
            ]
            return (" AND " if self.sql else " & ").join(parts)
        return (" OR " if self.sql else " | ").join(map(self.query, query.parts))

    def condition(self, condition: Condition) -> str:
        operator = find(condition.operator)
        whole = operator.searches_whole_message and not condition.every
        if whole and condition.subject == (tree.ITSELF if self.in_bracket else tree.ROOT):
            subject = "*"
        else:
            subject = self.operand(condition.subject, on_right=False)
        operands = [self.operand(operand) for operand in condition.operands]
        if tree.is_elapsed(condition.subject):
            operands = [f"INTERVAL '{write_duration(from_seconds(seconds))}'" for seconds in operands]
        text = operator.write(subject, operands)
        return f"ALL {text}" if condition.every else text

    def operand(self, operand: Operand, on_right: bool = True) -> str:
        if isinstance(operand, Arithmetic):
            return self.arithmetic(operand)
        if isinstance(operand, Literal) and operand.kind is LiteralKind.FROM_NOW:
            shift = from_seconds(operand.text)
            return f"NOW() {'+' if shift > 0 else '-'} {write_duration(abs(shift))}" if shift else "NOW()"
        if isinstance(operand, Literal):
            is_time = operand.kind in (LiteralKind.DATE, LiteralKind.TIME, LiteralKind.INSTANT)
            return (
                quote(operand.text)
                if operand.kind is LiteralKind.TEXT or (is_time and self.sql)
                else operand.text
            )
        path = operand.steps[0].name if _may_be_header(operand) else self.path(operand)
        if self.sql:
            is_bare = _may_be_header(operand) or _SQL_ATTRIBUTE.fullmatch(path)
            return path if is_bare or _QUOTED.fullmatch(path) else f"`{path}`"
        return f"${path}" if on_right else path

    def arithmetic(self, arithmetic: Arithmetic) -> str:
        def term(operand: Operand) -> str:
            if not isinstance(operand, Arithmetic) or (
                arithmetic.signs[0] in "+-" and operand.signs[0] in "*/"
            ):
                return self.operand(operand)
            return f"({self.arithmetic(operand)})"

        first, *rest = map(term, arithmetic.terms)
        signs = arithmetic.signs.replace(tree.ELAPSED, "-")
        return first + "".join(f" {sign} {text}" for sign, text in zip(signs, rest, strict=True))

    def path(self, field: Field) -> str:
        text = ""
        for step in field.steps:
            name = step.name
            if text or (step.deep and name == "*" and step.target is StepTarget.ELEMENT):
                text += "//" if step.deep else "/"
            elif not step.deep:
                text = "./" if self.in_bracket else "/"
            elif step.target is not StepTarget.ATTRIBUTE and _is_keyword(name):
                alone = len(field.steps) == 1 and not tree.has_bracket(step)
                name = f"`{name}`" if alone else f"//{name}"
            name = f"@{name}" if step.target is StepTarget.ATTRIBUTE else name
            text += name if _NEEDS_NO_QUOTES.match(name) else f"`{name}`"
            if position := tree.position_of(step):
                text += f"[{_write_position(position)}]"
            if step.where is not None:
                text += f"[{QueryWriter(in_bracket=True).query(step.where)}]"
        return text or "."


def _may_be_header(field: Field) -> bool:
    return bool(field.steps) and field.steps[0].target is StepTarget.FIELD_OR_HEADER


def _write_position(position: int) -> str:
    return str(position) if position > 0 else "last()" if position == -1 else f"last() - {-1 - position}"


def _is_keyword(name: str) -> bool:
    return name.partition(".")[0].upper() in _KEYWORDS | keywords()
