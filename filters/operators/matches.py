"""`MATCHES`: a search with a regular expression of RE2, which never backtracks."""

from collections.abc import Sequence
from functools import lru_cache

from ..text.patterns import compile_re2, weigh
from ..text.required import Required, required_text
from ..tree import Operand
from .base import Literals, Operator, Test
from .value_sets import AnyOf, FoldedSubstring, OpaqueSet, RegexMatches, Substring, ValueSet

_MAX_REQUIRED = 3


class Matches(Operator):
    name = "matches"
    spellings = ("MATCHES",)
    negations = ("NOT MATCHES",)
    has_shortcut = takes_list = True

    def weight(self, operands: tuple[Operand, ...]) -> int:
        return weigh(self.only_string(operands).text)

    def test(self, literals: Literals) -> Test:
        pattern = compile_re2(literals[0].text)
        return lambda value: pattern.search(value.text.encode()) is not None

    def keys(self, literals: Literals) -> Sequence[ValueSet]:
        return (_matches(literals[0].text),)

    def compiled_check(self, literals: Literals) -> ValueSet:
        return _matches(literals[0].text)

    def accepts(self, literals: Literals) -> ValueSet:
        return OpaqueSet((self.name, literals))  # as for LIKE


@lru_cache(maxsize=16_384)  # as many as one query can hold
def _matches(pattern: str) -> RegexMatches:
    required, any_case = required_text(pattern)
    return RegexMatches(pattern, _sets(required, FoldedSubstring if any_case else Substring))


def _sets(required: Required, substring: type[Substring | FoldedSubstring]) -> tuple[ValueSet, ...]:
    """Returns the sets for the few requirements that say most."""
    return tuple(
        substring(part) if isinstance(part, str) else AnyOf(tuple(_sets(each, substring) for each in part))
        for part in sorted(required, key=_length, reverse=True)[:_MAX_REQUIRED]
    )


def _length(part: str | tuple[Required, ...]) -> int:
    return len(part) if isinstance(part, str) else min(max(map(_length, each)) for each in part)
