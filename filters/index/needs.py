"""Finds what a query cannot match without: its keys, and the choices among keys that `filing.py` makes.

Cython compiles this module, with the types in `needs.pxd`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import lru_cache
from itertools import pairwise
from typing import Any

from msgspec import Struct

from .. import tree
from ..operators import Presence, find
from ..operators import value_sets as sets
from ..text.folding import fold_widely
from ..text.languages import number_of
from ..tree import And, Arithmetic, Condition, Field, Literal, LiteralKind, Not, Operand, Query, StepTarget
from . import keys
from .keys import EACH_VALUE, EQUAL, FRAGMENT, PRESENT, RANGE, ROOT, Key, Lookup
from .quantities import quantity_of

_SHOWS_FIELD = {True: Presence.OCCURS, False: Presence.HAS_NO_VALUE}  # by the verdict that shows it is there
_TEXT = LiteralKind.TEXT


class Fragments(Struct, gc=False):
    """The fact that a value contains `text`. Any of its fragments may serve as a key."""

    name: str
    text: bytes
    lookup: Lookup = FRAGMENT
    unaccented: int = 0


class Near(Struct, gc=False):
    """The fact that a value has a word within so many edits of this one. It takes many routes."""

    name: str
    word: str
    distance: int
    unaccented: int


class Pattern(Struct, gc=False):
    """The fact that a regular expression matches. Its key is costly, and `required` may be enough."""

    key: Key
    required: list[Need]


class Choice(Struct, gc=False):
    """The fact that all the needs of at least one alternative are met."""

    alternatives: list[list[Need]]


Need = Key | Fragments | Near | Pattern | Choice


class Site(Struct, frozen=True, gc=False):
    """Where a condition's values are: they have this name, and are at the end of `path` if there is one."""

    name: str
    path: Field | None
    analysis: int = 0  # the number of the one that their words are taken by

    @property
    def unaccented(self) -> int:
        return keys.UNACCENTED if self.analysis else 0


def needs_of(query: Query, verdict: bool = True, inside: str | None = ROOT) -> list[Need]:
    """Returns what holds whenever `query` has this verdict. `inside` names the element of a bracket."""
    if isinstance(query, Condition):
        return _of_condition(query, verdict, inside)
    if isinstance(query, Not):
        return needs_of(query.part, not verdict, inside)
    if isinstance(query, And) != verdict:
        return _any([needs_of(part, verdict, inside) for part in query.parts])
    needs: list[Need] = []
    for part in query.parts:
        needs += needs_of(part, verdict, inside)
    return needs


def _any(alternatives: list[list[Need]]) -> list[Need]:
    if len(alternatives) == 1:
        return alternatives[0]
    return [Choice(alternatives)] if all(alternatives) else []


def _of_condition(condition: Condition, verdict: bool, inside: str | None) -> list[Need]:
    operator, subject = find(condition.operator), condition.subject
    if not operator.tests_each_value and operator.presence is not _SHOWS_FIELD[verdict]:
        return []
    if not tree.has_only_literals(condition):
        # `a BETWEEN $b AND 5` can be false without a b, so only a lone operand is certain to be there.
        lone = _of_operand(condition.operands[0], inside) if len(condition.operands) == 1 else []
        return _of_operand(subject, inside) + lone
    literals: tuple[Literal, ...] = condition.operands  # type: ignore[assignment]
    if verdict:
        supersets = operator.keys(literals)
    else:  # ALL is also false for a value that the test could not read
        supersets = () if condition.every else operator.keys_if_false(literals)
    if isinstance(subject, Field):
        if (site := _site_of(subject, inside)) and (needs := _of_sets(supersets, site)):
            return _of_brackets(subject) + needs  # which say already that the field is present
    elif isinstance(subject, Arithmetic) and inside == ROOT:
        return _of_operand(subject, inside) + _of_formula(supersets, subject)
    return _of_operand(subject, inside)


def _of_formula(supersets: Iterable[sets.ValueSet], formula: Arithmetic) -> list[Need]:
    """Returns ranges on the result of arithmetic. It is only estimated, so an equality is a range too."""
    names = (_name_of(field, ROOT) for field in tree.fields_in(formula))
    name = next(filter(None, names), ROOT)

    def within(low: Literal | None, high: Literal | None) -> list[Need]:
        return _ends(name, low, high, formula)

    needs: list[Need] = []
    for values in supersets:
        match values:
            case sets.Interval(low, high):
                needs += within(low, high)
            case sets.Equals(literal):
                needs += within(literal, literal)
            case sets.OneOf(literals):
                needs += _any([within(literal, literal) for literal in literals])
    return needs


def _of_operand(operand: Operand, inside: str | None) -> list[Need]:
    """Returns what holds when the operand has any value at all."""
    if isinstance(operand, Arithmetic):
        return [need for term in operand.terms for need in _of_operand(term, inside)]
    if isinstance(operand, Literal) or not operand.steps:
        return []
    needs, name = _of_brackets(operand), operand.steps[-1].name
    return needs if name == "*" else [*needs, Key(name, PRESENT)]


def _of_brackets(field: Field) -> list[Need]:
    needs: list[Need] = []
    for step in field.steps:
        if step.where is not None:
            needs += needs_of(step.where, True, None if step.name == "*" else step.name)
    return needs


@lru_cache(maxsize=256)
def _site_of(field: Field, inside: str | None) -> Site | None:
    name = _name_of(field, inside)
    return None if name is None else Site(name, field if inside == ROOT and not _is_bare(field) else None)


def _name_of(field: Field, inside: str | None) -> str | None:
    """Returns the name that all values of the field have, if there is one."""
    if not field.steps:
        return inside
    last = field.steps[-1]
    if last.name != "*":
        return last.name
    is_root = inside == ROOT and len(field.steps) == 1 and not last.deep and last.target == StepTarget.ELEMENT
    return ROOT if is_root else None


def _is_bare(field: Field) -> bool:
    """Says whether the field is every element and attribute of one name."""
    if len(field.steps) != 1:
        return not field.steps
    step = field.steps[0]
    return step.name == "*" or (step.deep and step.target >= StepTarget.EITHER and not tree.has_bracket(step))


def _of_sets(supersets: Iterable[sets.ValueSet], site: Site) -> list[Need]:
    """Returns what holds when a value at the site is in all of the sets."""
    needs: list[Need] = []
    for values in supersets:
        if needs_of_set := _NEEDS.get(type(values)):
            needs += needs_of_set(values, site)
    return needs


def _equal(literal: Literal, site: Site) -> list[Need]:
    payload = literal.text.encode() if literal.kind is _TEXT else quantity_of(literal)
    return [] if payload is None else [Key(site.name, EQUAL, literal.kind, payload)]


def _interval(values: sets.Interval, site: Site) -> list[Need]:
    low, high = values.low, values.high
    if low and high and low.kind is high.kind is not _TEXT:
        return [
            Key(site.name, RANGE, low.kind | EACH_VALUE, b"", quantity_of(low), quantity_of(high), site.path)
        ]
    return _ends(site.name, low, high, site.path)


def _ends(
    name: str, low: Literal | None, high: Literal | None, field: Field | Arithmetic | None
) -> list[Need]:
    """Returns a key for each end of a range, as their kinds may differ. Text has no ranges."""
    ends: list[Need] = []
    if low and low.kind is not _TEXT:
        ends.append(Key(name, RANGE, low.kind, low=quantity_of(low), field=field))
    if high and high.kind is not _TEXT:
        ends.append(Key(name, RANGE, high.kind, high=quantity_of(high), field=field))
    return ends


def _fragments(text: str, lookup: Lookup, site: Site) -> list[Need]:
    return [Fragments(site.name, text.encode(), lookup, site.unaccented)] if text else []


def _words(values: sets.AllWords, site: Site) -> list[Need]:
    return [Key(site.name, keys.WORD, site.analysis, word.encode()) for word in values.words]


def _pairs(values: sets.AdjacentWords, site: Site) -> list[Need]:
    return [Key(site.name, keys.PAIR, site.analysis, keys.pair_of(*pair)) for pair in pairwise(values.words)]


def _prefix(values: sets.WordPrefix, site: Site) -> list[Need]:
    width = keys.width_for(prefix := values.text.encode())
    return [Key(site.name, keys.PREFIX, width | site.unaccented, prefix[:width])] if prefix else []


def _analysed(values: sets.AnalysedWords, site: Site) -> list[Need]:
    number = number_of(values.analysis)
    return _of_sets(values.supersets, Site(site.name, site.path, number)) if number < keys.VARIANTS else []


def _pattern(values: sets.RegexMatches, site: Site) -> list[Need]:
    return [
        Pattern(Key(site.name, keys.PATTERN, 0, values.pattern.encode()), _of_sets(values.supersets, site))
    ]


def _subnet(values: sets.Subnet, site: Site) -> list[Need]:
    return [Key(site.name, keys.NETWORK, keys.network_variant(values.network), values.network.packed())]


def _region(values: sets.Region, site: Site) -> list[Need]:
    return _any(
        [[Key(site.name, RANGE, keys.PLACES, shape.bounds, field=site.path)] for shape in values.place]
    )


_NEEDS: dict[type[sets.ValueSet], Callable[[Any, Site], list[Need]]] = {
    sets.Equals: lambda values, site: _equal(values.literal, site),
    sets.OneOf: lambda values, site: _any([_equal(literal, site) for literal in values.literals]),
    sets.Interval: _interval,
    sets.Substring: lambda values, site: _fragments(values.text, FRAGMENT, site),
    sets.FoldedSubstring: lambda values, site: _fragments(fold_widely(values.text), keys.FOLDED, site),
    sets.RegexMatches: _pattern,
    sets.Subnet: _subnet,
    sets.Region: _region,
    sets.AllWords: _words,
    sets.AdjacentWords: _pairs,
    sets.WordPrefix: _prefix,
    sets.WordPart: lambda values, site: _fragments(values.text, keys.WORD_FRAGMENT, site),
    sets.NearWord: lambda values, site: [Near(site.name, values.word, values.distance, site.unaccented)],
    sets.AnalysedWords: _analysed,
    sets.AnyOf: lambda values, site: _any([_of_sets(each, site) for each in values.alternatives]),
}
