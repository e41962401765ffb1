"""What the indexes know of a normal interest: the rules, seen from either side.

If `wide` covers `narrow`, one of `needs(wide)` is met by `gives(narrow)`: its keys are all given, and each of
its bounds is given at least as high. The converse need not hold, as the rules have the last word.
"""

from collections.abc import Callable, Iterable, Sequence
from decimal import Context, Decimal
from functools import lru_cache
from itertools import product
from math import inf
from sys import intern
from typing import NamedTuple
from zlib import crc32

from msgspec import msgpack

from seshat.filters.tree import And, Condition, Field, Literal, LiteralKind, Not, Or, Query

from ..topics import is_pattern
from .normal import is_plain, literals
from .rules import PRESENCE, Interest, is_denied_span
from .values import ORDERINGS, End, span_of

# Everything gives this key. Needs that tell only part of the story ask for it, which files them apart from
# the exact ones, where a crowd of false candidates could otherwise use up a search.
PARTIAL = "~"
MOST_PARTS = 24  # of an AND, that its needs are taken from
MOST_PRODUCTS = 16  # ways through the ORs of an AND, beyond its longest OR

Crowd = Callable[[str], int]


class Clues(NamedTuple):
    keys: tuple[str, ...]
    bounds: dict[str, float]  # each axis is among the keys too

    def meets(self, need: "Clues") -> bool:
        return all(self.bounds.get(axis, -inf) >= bound for axis, bound in need.bounds.items())


_NO_BOUNDS: dict[str, float] = {}


def _keys(*keys: str) -> Clues:
    return Clues(keys, _NO_BOUNDS)


_PARTIAL = _keys(PARTIAL)


def needs(interest: Interest) -> list[Clues]:
    """One for each way in which the interest can be satisfied."""
    ways = _needs(interest.query)
    shared = [_PARTIAL] if len(ways) > 1 else []
    if interest.topics != "*":
        topics = interest.topics
        shared.append(_keys(PARTIAL, *_segments(topics)) if is_pattern(topics) else _keys(f":{topics}"))
    return [_merged([way, *shared]) for way in ways] if shared else ways


def gives(interest: Interest, crowd: Crowd) -> Clues:
    """`crowd` says how many interests need a key."""
    topics = _keys(PARTIAL, intern(f":{interest.topics}"), *_segments(interest.topics))
    return _merged([_gives(interest.query, crowd), topics])


def _segments(glob: str) -> list[str]:
    return [intern(f".{segment}") for segment in glob.split(".") if not is_pattern(segment)]


def _needs(query: Query) -> list[Clues]:
    if isinstance(query, Or):
        return [way for part in query.parts for way in _needs(part)]
    if isinstance(query, And):
        return _combined([_needs(part) for part in query.parts[:MOST_PARTS]])
    ways, _, brackets = _of_condition(query)
    return _combined([ways, *map(_needs, brackets)]) if brackets else ways


def _combined(parts: list[list[Clues]]) -> list[Clues]:
    """Multiplies out as many parts as stay small. Leaving one out only makes for more candidates."""
    kept: list[list[Clues]] = []
    size = 1
    for ways in sorted(parts, key=len, reverse=True):
        if not kept or len(ways) < 2 or size * len(ways) <= MOST_PRODUCTS:
            kept.append(ways)
            size *= len(ways)
    return [_merged(way) for way in product(*kept)]


def _gives(query: Query, crowd: Crowd) -> Clues:
    if isinstance(query, And):
        return _merged([_gives(part, crowd) for part in query.parts])
    if isinstance(query, Or):
        # A cover must cover every alternative, so any one will do, and the rarest has the fewest candidates.
        def company(part: Query) -> int:
            return sum(min(map(crowd, way.keys), default=0) for way in _needs(part))

        return _gives(min(query.parts[:MOST_PARTS], key=company), crowd) if query.parts else _keys()
    _, given, brackets = _of_condition(query)
    return _merged([given, *(_gives(bracket, crowd) for bracket in brackets)]) if brackets else given


def _merged(parts: Sequence[Clues]) -> Clues:
    keys: list[str] = []
    bounds: dict[str, float] = {}
    for part in parts:
        keys += part.keys
        for axis, bound in part.bounds.items():
            bounds[axis] = max(bound, bounds.get(axis, bound))
    return Clues(tuple(dict.fromkeys(keys)), bounds or _NO_BOUNDS)


@lru_cache(maxsize=4096)
def _of_condition(query: Not | Condition) -> tuple[list[Clues], Clues, list[Query]]:
    """Its needs, what it gives, and the brackets on its path."""
    condition = query.part if isinstance(query, Not) else query
    assert isinstance(condition, Condition)
    if not is_plain(condition) or (query is not condition and condition.operator in PRESENCE):
        return [itself := _keys(_digest(query))], itself, []
    assert isinstance(condition.subject, Field)
    steps = condition.subject.steps
    *above, name = [step.name for step in steps] or ["."]
    path, present = _keys(*(intern(f"{step}/") for step in above)), _keys(intern(f"{name} ?"))
    brackets = [step.where for step in steps if step.where is not None]
    if condition.operator in PRESENCE:
        ways, given = [present], present
    else:
        ways, given = _of_test(name, condition) if query is condition else _of_denial(name, condition)
    return [_merged([way, path]) for way in ways], _merged([given, path, present]), brackets


def _of_test(name: str, condition: Condition) -> tuple[list[Clues], Clues]:
    operator, operands = condition.operator, literals(condition)
    text_equality = _keys(intern(f"{name} ="), PARTIAL)
    if operator == "in":  # under ALL, where it is covered only by what covers its first member
        members = [_of_test(name, Condition("=", condition.subject, (one,))) for one in operands]
        return [ways[0] for ways, _ in members], members[0][1]
    if operator == "=":
        equal = _keys(f"{name} = {operands[0].kind} {operands[0].text}")
        # Text is often tested for equality and seldom in other ways, so those others come and look for it.
        return [equal], _merged([equal, text_equality if _is_text(operands[0]) else _ends(name, condition)])
    if operator in ORDERINGS and span_of(condition):
        ends = _ends(name, condition)
        return [ends, text_equality] if _is_text(operands[0]) else [ends], ends
    if operator == "contains":
        text = operands[0].text
        fragments = (intern(f"{name} % {text[at : at + 3]}") for at in range(len(text) - 2))
        clues = _keys(intern(f"{name} %"), *fragments)
        return [clues, text_equality], clues
    if operator == "words":
        clues = _keys(*(f"{name} w {word.text}" for word in operands))
    else:
        clues = _keys(f"{name} {operator} {_digest(operands)}")
    return [clues], clues


def _of_denial(name: str, condition: Condition) -> tuple[list[Clues], Clues]:
    if is_denied_span(condition) and (span := span_of(condition)):
        low, high = _rank(span.low, -inf), _rank(span.high, inf)
        clues = _bounds([(f"{name} !> {span.kind}", -low), (f"{name} !< {span.kind}", high)])
    else:
        clues = _keys(f"{name} !{condition.operator} {_digest(condition.operands)}")
    return [clues], clues


def _is_text(literal: Literal) -> bool:
    return literal.kind == LiteralKind.TEXT


def _ends(name: str, condition: Condition) -> Clues:
    span = span_of(condition)
    if span is None:
        return _keys()
    ends = ((">", span.low, 1), ("<", span.high, -1))
    return _bounds((f"{name} {side} {span.kind}", sign * _rank(end, 0)) for side, end, sign in ends if end)


def _bounds(pairs: Iterable[tuple[str, float]]) -> Clues:
    bounds = {intern(axis): bound for axis, bound in pairs}
    return Clues(tuple(bounds), bounds)


_EXACT = Context(prec=60, traps=[])
_HUGE = Decimal("1e40")


def _rank(end: End | None, default: float) -> float:
    """A whole number that never falls as the end rises, and that tells apart any ends met in practice."""
    if end is None:
        return default
    value = end[0]
    if isinstance(value, Decimal):
        return int(_EXACT.scaleb(max(-_HUGE, min(value, _HUGE)), 18))
    return int.from_bytes(value.encode(errors="surrogatepass")[:32].ljust(32, b"\0"))


def _digest(tree: object) -> str:
    # Not hash(), which differs between processes: the same calls must give the same changes.
    return f"#{crc32(msgpack.encode(tree)):x}"
