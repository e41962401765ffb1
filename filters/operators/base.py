"""The base class of operators, and the one rule for missing, empty and repeated fields."""

from collections.abc import Callable, Sequence
from enum import Enum, IntEnum, auto
from operator import attrgetter
from typing import TYPE_CHECKING, Protocol, TypeAlias

from ..errors import QueryError
from ..tree import Condition, Literal, LiteralKind, Operand
from ..values import Value
from ..values.literals import Argument, Written, as_text
from . import readings
from .readings import EXPECTED, Reading
from .value_sets import OpaqueSet, ValueSet

if TYPE_CHECKING:
    from pyparsing import ParserElement  # slow to import, and simple queries do without it

Syntax: TypeAlias = "ParserElement"
Literals = tuple[Literal, ...]
Test = Callable[[Value], bool | None]  # None for a value that cannot be read
Decider = Callable[..., bool | None]  # takes a Sequence[Value] for each field; None is unknown


class OperandGrammar(Protocol):
    """The pyparsing elements of one dialect. Each raises a QueryError that says so where it is missing."""

    operand: Syntax  # a literal, a field or, in SQL, arithmetic
    text: Syntax  # a string; outside SQL, also a bare word
    word: Syntax  # a bare word or a string
    nothing: Syntax

    def keyword(self, word: str) -> Syntax: ...
    def optional(self, word: str, then: Syntax) -> Syntax: ...
    def list_of(self, item: Syntax) -> Syntax: ...
    def one_or_list(self, one: Syntax, item: Syntax) -> Syntax: ...


class Relation(IntEnum):
    """A way in which compiled code can compare two fields or, except for CONTAINS, two sums."""

    EQUAL = auto()
    LESS = auto()
    AT_MOST = auto()
    GREATER = auto()
    AT_LEAST = auto()
    CONTAINS = auto()


class Presence(Enum):
    """A test of a field as a whole, whose verdict is never unknown."""

    OCCURS = auto()  # even if it is empty
    HAS_NO_VALUE = auto()


class Operator:
    """An operator's syntax, meaning, index keys, compiled check and covering rule.

    The defaults describe `field KEYWORD 'text'`. Such an operator needs only a name, a spelling and a `test`.
    """

    name: str  # in the tree, and so on links

    # Syntax

    spellings: tuple[str, ...]  # signs, or keywords in capitals; the first is the one that is written
    negations: tuple[str, ...] = ()  # spellings of NOT (condition)
    not_in_sql: tuple[str, ...] = ()  # those of the above that selectors lack
    prefix = False  # it stands before its field
    has_shortcut = False  # one literal may follow it, so `syntax/conditions.py` may skip the grammar
    takes_list = False  # a list of strings may follow it, and then any one of them must hold
    reserved = True  # its keyword cannot be a field's name after ALL or EXISTS
    searches_whole_message = False  # `*` before it is the root, not each element
    mirror: str | None = None  # the operator that means the same with its sides swapped
    sql_expansion: tuple[str, ...] = ()  # with computed operands, a selector applies one of these to each
    sql_field_error = ""  # if set, a selector allows only literals as operands, and this is the error
    read_literal: Callable[[Written, bool], Literal] = staticmethod(as_text)  # decides a literal's kind

    def syntax(self, grammar: OperandGrammar) -> Syntax:
        """Returns the element that reads what follows the keyword."""
        return grammar.one_or_list(grammar.text, grammar.text) if self.takes_list else grammar.text

    def read(self, arguments: Sequence[Argument], day_first: bool) -> tuple[Operand, ...]:
        """Turns the tokens of `syntax` into canonical operands."""
        literal = self.read_literal
        return tuple([literal(each, day_first) if isinstance(each, Written) else each for each in arguments])

    def check(self, operands: tuple[Operand, ...]) -> None:
        """Raises QueryError, with a column in the first operand's text, unless the operands are valid."""
        self.test((self.only_string(operands),))

    def weight(self, operands: tuple[Operand, ...]) -> int:
        """Returns what valid operands count towards a query's limit on regular expressions."""
        return 0

    def write(self, subject: str, operands: Sequence[str]) -> str:
        return " ".join((subject, self.spellings[0], *operands))

    # Meaning

    skips_unreadable = False  # its test may return None
    tests_each_value = True  # its verdict follows from `test`, and is unknown if the field has no value
    reads_places = False  # an element with coordinates then counts as a value, even if its text is empty
    presence: Presence | None = None  # what it tests instead, if the index and covering know that test

    def test(self, literals: Literals) -> Test:
        """Returns a function that says whether one non-empty value satisfies the operator."""
        raise NotImplementedError

    def readable(self, literals: Literals) -> Callable[[Value], bool]:
        """Returns a function that says whether a value has the type that is compared, for explanations."""
        if not self.skips_unreadable:
            return lambda value: True
        test = self.test(literals)
        return lambda value: test(value) is not None

    def why_unreadable(self, literals: Literals, value: Value) -> str:
        """Says what was expected instead of a value that is not `readable`."""
        kinds = dict.fromkeys(EXPECTED[each.kind] for each in literals if each.kind is not LiteralKind.TEXT)
        return f"expected {' or '.join(kinds)}" if kinds else ""

    def likely_mistake(self, literals: Literals, value: Value) -> str:
        """Names a common mistake that would explain why a value fails the test, if there is one."""
        return ""

    @property
    def text_of(self) -> Reading:
        """The function that gives a value's text, which is empty if the value does not count."""
        return attrgetter("place_text" if self.reads_places else "text")

    def decider(self, literals: Literals, every: bool) -> Decider:
        """Returns the function from all of the subject's values to the verdict."""
        return (for_every if every else for_any)(self.test(literals), self.text_of)

    def relation(self, operands: tuple[Operand, ...]) -> Decider:
        """Replaces `decider` if some operands are fields. The function gets their values too."""
        raise NotImplementedError

    # The index

    compiled_relation: Relation | None = None  # does what `relation` does, for one operand
    list_operator: str | None = None  # means this operator with any one of several literals

    def keys(self, literals: Literals) -> Sequence[ValueSet]:
        """Returns sets that each hold every value that passes the test. The index makes keys of them."""
        return ()

    def keys_if_false(self, literals: Literals) -> Sequence[ValueSet]:
        """Does what `keys` does for the values that fail the test, and so for NOT."""
        return ()

    def compiled_check(self, literals: Literals) -> ValueSet | None:
        """Returns exactly the values that pass, for compiled code to check. With None, Python runs `test`."""
        return None

    # Covering

    def accepts(self, literals: Literals) -> ValueSet:
        """Returns exactly the values that pass. Covering compares the sets of two conditions."""
        return OpaqueSet((self.name, literals), tuple(self.keys(literals)))

    def alternatives(self, condition: Condition) -> Sequence[Condition] | None:
        """Splits a condition on literals into simpler ones, so that a value passes it if it passes any."""
        return None

    # Helpers for `check`

    def only_string(self, operands: tuple[Operand, ...]) -> Literal:
        match operands:
            case (Literal(LiteralKind.TEXT) as literal,):
                return literal
        raise QueryError(f"expected one string after {self.spellings[0]}")

    def require(self, holds: bool, what: str) -> None:
        if not holds:
            raise QueryError(f"expected {what} after {self.spellings[0]}")


class Comparison(Operator):
    """An operator whose operand may be a field, and whose `accepts` is also its key and compiled check."""

    def syntax(self, grammar: OperandGrammar) -> Syntax:
        return grammar.operand

    def keys(self, literals: Literals) -> Sequence[ValueSet]:
        return (self.accepts(literals),)

    def compiled_check(self, literals: Literals) -> ValueSet | None:
        return self.accepts(literals)

    def accepts(self, literals: Literals) -> ValueSet:
        raise NotImplementedError


def for_any(test: Test, text_of: Reading = readings.text) -> Decider:
    def decide(values: Sequence[Value]) -> bool | None:
        verdict = None
        for value in values:
            if text_of(value) and (satisfied := test(value)) is not None:
                if satisfied:
                    return True
                verdict = False
        return verdict

    return decide


def for_every(test: Test, text_of: Reading = readings.text) -> Decider:
    def decide(values: Sequence[Value]) -> bool | None:
        filled = list(filter(text_of, values))
        return all(map(test, filled)) if filled else None

    return decide
