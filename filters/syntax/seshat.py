"""The grammar of the Seshat dialect, and of paths, which SQL borrows."""

from collections.abc import Callable
from typing import Any, NamedTuple

from msgspec.structs import replace
from pyparsing import Forward, ParserElement

from ..errors import QueryError
from ..naming import key_name
from ..operators.presence import exists
from ..operators.registry import cached_until_registration
from ..parsing.combinators import First, Nested, Rule, Separated, Terminal, here, matched, maybe, need, whole
from ..parsing.source import QueryText
from ..tree import (
    ALWAYS,
    ITSELF,
    ROOT,
    Field,
    Query,
    Step,
    StepTarget,
    combine,
    field_of,
    has_bracket,
    negate,
    step_of,
)
from ..values.literals import BARE, QUOTED
from .conditions import Predicate, assemble
from .shared_grammar import FOREIGN, NAME_END, SharedRules, position, query_set, written
from .time_sums import shifted_now

_NAME = rf"[^\W\d](?>(?:[\w.$-]+|{FOREIGN})*)"
_STEP = rf"(?P<at>@?)(?P<tick>`?)(?:{_NAME}:)?(?P<name>{_NAME}|\*)(?P=tick)"
# What backticks hold is a path if it starts like one, and otherwise a key or a column as its file spells it.
# A bracket with one word in it, as in `Price [EUR]`, is no condition.
_NAMES = rf"(?:\.?//?\s*)?(?:@?(?:{_NAME}:)?(?:{_NAME}|\*)\s*(?://?\s*|(?=[`\[]))|(?!))++"
_LIKE_PATH = rf"\s*(?:\.\s*`|\.?//?\s*@?`|{_NAMES}(?:@?`|\[(?!(?!\d+\])(?:%|[^\s\[\]=<>!%*()]*)\])))"
_HEADER = rf"\^(?:[\w.$:-]|{FOREIGN})+"
_QUOTED_HEADER = r"`\^[^`]+`"
_LABEL = rf"`(?!\^|{_LIKE_PATH})(?P<label>[^`]+)`"
_RESERVED = rf"(?ai:AND|OR|NOT){NAME_END}"


class SeshatGrammar(NamedTuple):
    read: Callable[[QueryText], Query]
    quoted_path: ParserElement


@cached_until_registration
def grammar(shortcut: bool) -> SeshatGrammar:
    queries = Forward()
    label = Terminal(_LABEL, lambda match: key_name(match["label"]))
    name = First(Terminal(_STEP, lambda match: (match["name"], bool(match["at"]))), label)
    nth = First(position(), Terminal("", lambda match: 0))
    step = Rule(name + nth + maybe(Nested("[]", queries, "&, |")), _step)
    steps = Separated(step, Terminal("//?", matched), need(step, "a name"))
    anchored = Terminal(r"\.?//?", matched) + need(steps, "a name")
    header, quoted_header = (Rule(Terminal(each, matched), _header) for each in (_HEADER, _QUOTED_HEADER))
    path = First(Rule(First(steps, anchored), _path), Rule(Terminal(rf"\.{NAME_END}"), _itself), header)
    ticked = Terminal("`") + need(path, "a field") + need(Terminal("`"), "a closing backtick")
    quoted_path = First(Rule(Rule(label, _step), _path), quoted_header, ticked)
    field = Terminal(f"(?!{_RESERVED})") + First(path, quoted_path)

    literal = Terminal(f"{QUOTED}|{BARE}", written)
    reference = Terminal(r"\$(?!\s)") + First(path, quoted_path, what="a field after $")
    rules = SharedRules(
        First(shifted_now(), literal, reference, what="a value"), need(literal, "a string"), sql=False
    )
    predicate = rules.predicate()
    condition = First(
        rules.shortcut(shortcut),
        Nested("()", queries, "&, |"),
        rules.every(field, predicate),
        rules.prefixed(field),
        Rule(field + First(predicate, here()), _condition),
        Nested("{}", queries, "&, |, a comma"),
        what="a condition",
    )
    term = First(Rule(rules.negations() + condition, _negated), condition)
    connective = Terminal(rf"&&?|\|\|?|{rules.pattern(['AND', 'OR'])}", lambda match: match[0][0] in "&aA")
    queries <<= query_set(Rule(Separated(term, connective), _query))
    return SeshatGrammar(whole(queries, "&, |"), quoted_path)


def _step(
    source: QueryText, at: int, named: tuple[str, bool], number: int = 0, where: Query | None = None
) -> Step:
    name, is_attribute = named
    target = (
        StepTarget.ATTRIBUTE if is_attribute else StepTarget.ELEMENT if name == "*" else StepTarget.EITHER
    )
    return step_of(name, target, True, where, number)


def _header(source: QueryText, at: int, typed: str) -> Field:
    if source.brackets:
        raise QueryError("a header belongs to the whole message; write it outside the bracket", at + 1)
    return field_of([step_of(typed.strip("`"), StepTarget.HEADER, deep=True)])


def _itself(source: QueryText, at: int) -> Field:
    if not source.brackets:
        raise QueryError("expected a field, found .; that is an element's own value, in its bracket", at + 1)
    return ITSELF


def _path(source: QueryText, at: int, *tokens: Any) -> Field:
    """Builds a field from tokens that are slashes and steps in turn."""
    if isinstance(tokens[0], Step):
        tokens = ("//", *tokens)
    elif tokens[0].startswith("."):
        _itself(source, at)
    elif tokens[0] == "/" and source.brackets:
        raise QueryError("a path inside a bracket starts at that element; write ./ for its children", at + 1)
    steps = []
    for index in range(1, len(tokens), 2):
        step, last = tokens[index], index == len(tokens) - 1
        if step.target is StepTarget.ATTRIBUTE and not last:
            raise QueryError(
                f"expected the path to end at @{step.name}; an attribute has no children", at + 1
            )
        deep = tokens[index - 1].endswith("//")
        steps.append(replace(step, target=step.target if last else StepTarget.ELEMENT, deep=deep))
    return field_of(steps)


def _condition(source: QueryText, at: int, field: Field, following: Predicate | int) -> Query:
    star = source[at] == "*" and len(field.steps) == 1 and not has_bracket(field.steps[0])
    if isinstance(following, Predicate):
        if star and following.operator.searches_whole_message:
            field = ITSELF if source.brackets else ROOT
        return assemble(source, field, following)
    if any(map(has_bracket, field.steps[-1:])):
        return exists(field)
    if star:
        return ALWAYS
    raise source.expected("an operator", following)


def _negated(source: QueryText, at: int, odd: bool, query: Query) -> Query:
    return negate(query) if odd else query


def _query(source: QueryText, at: int, *tokens: Any) -> Query:
    return combine(tokens[::2], tokens[1::2])
