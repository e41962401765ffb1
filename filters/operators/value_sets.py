"""Sets of values, in which an operator describes itself to the index and to covering.

The index takes keys from these sets and compiles them to checks, and ignores a set that it does not know.
Covering asks whether one set lies within another, so an operator may also define a set of its own.
Literals of different kinds read a value in different ways, so nothing follows from one kind to another.
"""

from __future__ import annotations

from functools import lru_cache

from msgspec import Struct

from ..places import Place, bounds_of, contains
from ..text import TextQuery
from ..text.languages import Analysis
from ..tree import Literal, LiteralKind
from ..values.networks import Network
from .features import Features, digest, merged
from .spans import ValueSpan, span_of

# Equality with a text is common and other tests of text are rare, so it is they that search for it.
SOME_TEXT = Features(("=",))


class ValueSet(Struct, frozen=True, gc=False, cache_hash=True):
    """A set of non-empty values. Its methods may answer False when in doubt, but never a wrong True."""

    def includes(self, other: ValueSet) -> bool:
        """Says whether every value of a different set is in this one."""
        return False

    def is_within(self, other: ValueSet) -> bool:
        return self == other or other.includes(self)

    def is_disjoint(self, other: ValueSet) -> bool:
        mine, theirs = self.span(), other.span()
        return bool(mine and theirs and (mine.lies_below(theirs) or theirs.lies_below(mine)))

    def span(self) -> ValueSpan | None:
        """Returns the set as a span, if it is one."""
        return None

    def features(self) -> Features:
        return Features((type(self).__name__,))

    def subset_features(self) -> list[Features]:
        """Returns what to search for. A subset has all the keys of some item, and bounds as high."""
        return [self.features()]


class Equals(ValueSet, frozen=True):
    """The values that equal a literal when they are read as its kind."""

    literal: Literal

    def span(self) -> ValueSpan | None:
        return span_of(self.literal, self.literal, True, True)

    def features(self) -> Features:
        if self.literal.kind is LiteralKind.TEXT:
            others = SOME_TEXT
        else:
            others = span.features() if (span := self.span()) else Features(())
        return Features(self.subset_features()[0].keys + others.keys, others.bounds)

    def subset_features(self) -> list[Features]:
        return [Features((f"= {self.literal.kind} {self.literal.text}",))]


class OneOf(ValueSet, frozen=True):
    """The values that equal any of the literals."""

    literals: tuple[Literal, ...]

    def includes(self, other: ValueSet) -> bool:
        return other in _members(self)

    def is_within(self, other: ValueSet) -> bool:
        return self == other or all(member.is_within(other) for member in _members(self))

    def is_disjoint(self, other: ValueSet) -> bool:
        return all(member.is_disjoint(other) for member in _members(self))

    def features(self) -> Features:
        return Equals(self.literals[0]).features()  # whatever includes the list includes its first member

    def subset_features(self) -> list[Features]:
        return [wanted for member in _members(self) for wanted in member.subset_features()]


class Interval(ValueSet, frozen=True):
    """The values between two literals; None is no end. Values of another kind are skipped as unreadable."""

    low: Literal | None = None
    high: Literal | None = None
    includes_low: bool = True
    includes_high: bool = True

    def includes(self, other: ValueSet) -> bool:
        outer, inner = self.span(), other.span()
        return bool(outer and inner and outer.includes(inner))

    def span(self) -> ValueSpan | None:
        return span_of(self.low, self.high, self.includes_low, self.includes_high)

    def features(self) -> Features:
        return span.features() if (span := self.span()) else Features((digest(self),))

    def subset_features(self) -> list[Features]:
        is_text = (span := self.span()) and span.kind is LiteralKind.TEXT
        return [self.features(), SOME_TEXT] if is_text else [self.features()]


class Substring(ValueSet, frozen=True):
    """The values that contain a text, in this letter case."""

    text: str

    def includes(self, other: ValueSet) -> bool:
        if isinstance(other, Equals):  # only a text fixes a value's spelling: 100 may be written 1e2
            return other.literal.kind is LiteralKind.TEXT and self.text in other.literal.text
        return isinstance(other, Substring) and self.text in other.text

    def features(self) -> Features:
        return Features(("%", *[f"% {self.text[at : at + 3]}" for at in range(len(self.text) - 2)]))

    def subset_features(self) -> list[Features]:
        return [self.features(), SOME_TEXT]


class FoldedSubstring(ValueSet, frozen=True):
    """The values that contain a text in any letter case, as `fold_widely` folds it."""

    text: str


class RegexMatches(ValueSet, frozen=True):
    """The values in which RE2 finds a pattern. They lie within each of the `supersets`."""

    pattern: str
    supersets: tuple[ValueSet, ...]


class Subnet(ValueSet, frozen=True):
    """The addresses and prefixes inside a network. Other values are skipped as unreadable."""

    network: Network

    def includes(self, other: ValueSet) -> bool:
        return isinstance(other, Subnet) and self.network.contains(other.network)

    def features(self) -> Features:
        network = self.network
        bounds = {f"> IPv{network.version}": network.first, f"< IPv{network.version}": -network.last}
        return Features(tuple(bounds), bounds)


class Region(ValueSet, frozen=True):
    """The places that share a point with this one. Other values are skipped as unreadable."""

    place: Place

    def includes(self, other: ValueSet) -> bool:
        return isinstance(other, Region) and contains(self.place, other.place)

    def features(self) -> Features:
        south, north, west, east = bounds_of(self.place)
        bounds = {"> latitude": south, "< latitude": -north, "> longitude": west, "< longitude": -east}
        return Features(tuple(bounds), bounds)


class AllWords(ValueSet, frozen=True):
    """The values that have all of these words, as `text.split_words` splits them."""

    words: tuple[str, ...]

    def includes(self, other: ValueSet) -> bool:
        return isinstance(other, AllWords) and set(self.words) <= set(other.words)

    def features(self) -> Features:
        return Features(tuple([f"w {word}" for word in self.words]))


class AdjacentWords(AllWords, frozen=True):
    """The values that have two or more words in a row, in this order. It gives keys, but no check."""


class WordPrefix(ValueSet, frozen=True):
    """The values that have a word which starts with a text. The index takes keys from it, but no check."""

    text: str


class WordPart(ValueSet, frozen=True):
    """The values that have a word which contains a text. It gives keys, but no check."""

    text: str


class NearWord(ValueSet, frozen=True):
    """The values that have a word within one or two edits of this one. It gives keys, but no check."""

    word: str
    distance: int


class AnalysedWords(ValueSet, frozen=True):
    """The values that are in some sets about words, once those are analysed. It gives keys, but no check."""

    analysis: Analysis
    supersets: tuple[ValueSet, ...]


class AnyOf(ValueSet, frozen=True):
    """The values that are in every set of at least one alternative. It gives keys and a check."""

    alternatives: tuple[tuple[ValueSet, ...], ...]


class AllBut(ValueSet, frozen=True):
    """The readable values that are not in a set. It gives a check only."""

    values: ValueSet


class Glob(ValueSet, frozen=True):
    """The values that fit a pattern of `%` and `_`, in which a backslash escapes. It gives a check only."""

    pattern: str
    ignore_case: bool = False


class FullText(ValueSet, frozen=True):
    """The values that match a full-text query. It gives a check only."""

    query: TextQuery


class EmptyValue(ValueSet, frozen=True):
    """The empty value, which all other sets leave out. It gives a check only."""


class OpaqueSet(ValueSet, frozen=True):
    """A set of which nothing is known except that it lies within each of its `supersets`."""

    identity: object  # equal for equal sets
    supersets: tuple[ValueSet, ...] = ()

    def is_within(self, other: ValueSet) -> bool:
        return super().is_within(other) or any(superset.is_within(other) for superset in self.supersets)

    def features(self) -> Features:
        return merged(self.subset_features() + [each.features() for each in self.supersets])

    def subset_features(self) -> list[Features]:
        return [Features((digest(self.identity),))]


@lru_cache(maxsize=64)
def _members(values: OneOf) -> dict[ValueSet, None]:
    return dict.fromkeys(map(Equals, values.literals))
