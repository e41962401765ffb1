"""What an operator is, and the one rule for missing, empty and repeated fields."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from ..errors import QueryError
from ..tree import Literal, LiteralKind, Operand
from ..values import Value
from ..values.literals import Argument, Written, as_text

if TYPE_CHECKING:
    from pyparsing import ParserElement

    from ..syntax.shared_grammar import Terms

Test = Callable[[Value], bool | None]  # None for a value that cannot be read
Decider = Callable[..., bool | None]  # takes a Sequence[Value] for each field; None is unknown


class Operator:
    """The defaults describe `field KEYWORD 'text'`: such an operator needs only its names and a `test`."""

    name: str  # in the tree
    spellings: tuple[str, ...]  # signs, or keywords in capitals; the first is the one that is written
    negations: tuple[str, ...] = ()  # spellings of NOT (condition)
    prefix = False  # stands before its field
    mirror: str | None = None  # the operator that means the same with its sides swapped
    skips_unreadable = False  # its test may give None
    searches_whole_message = False  # `*` before it is the root, not each element

    def syntax(self, terms: Terms) -> ParserElement:
        """What follows the keyword."""
        return terms.text

    def read(self, arguments: Sequence[Argument], day_first: bool) -> tuple[Operand, ...]:
        """The canonical operands for what `syntax` found."""
        return tuple([as_text(each) if isinstance(each, Written) else each for each in arguments])

    def check(self, operands: tuple[Operand, ...]) -> None:
        """Raises QueryError, with a column in the first operand's text, unless these operands will do."""
        self.test((self.only_string(operands),))

    def weight(self, operands: tuple[Operand, ...]) -> int:
        """What checked operands count towards a query's limit on regular expressions."""
        return 0

    def write(self, subject: str, operands: Sequence[str]) -> str:
        return " ".join((subject, self.spellings[0], *operands))

    def test(self, literals: tuple[Literal, ...]) -> Test:
        """Whether one value, which is not empty, satisfies the operator."""
        raise NotImplementedError

    def readable(self, literals: tuple[Literal, ...]) -> Callable[[Value], bool]:
        """Whether a value is of the type that is compared; for explanations and warnings."""
        if not self.skips_unreadable:
            return lambda value: True
        test = self.test(literals)
        return lambda value: test(value) is not None

    def decider(self, literals: tuple[Literal, ...], every: bool) -> Decider:
        """The verdict on all of the subject's values."""
        return (for_every if every else for_any)(self.test(literals))

    def relation(self, operands: tuple[Operand, ...]) -> Decider:
        """Where `check` allows fields as operands: the verdict on the subject's values and each operand's."""
        raise NotImplementedError

    def only_string(self, operands: tuple[Operand, ...]) -> Literal:
        match operands:
            case (Literal(LiteralKind.TEXT) as literal,):
                return literal
        raise QueryError(f"expected one string after {self.spellings[0]}")

    def require(self, holds: bool, what: str) -> None:
        if not holds:
            raise QueryError(f"expected {what} after {self.spellings[0]}")


class Opposite(Operator):
    """True of a readable value that another operator is false of."""

    skips_unreadable = True

    def __init__(self, operator: Operator) -> None:
        self.operator = operator
        self.name = f"not {operator.name}"

    def check(self, operands: tuple[Operand, ...]) -> None:
        self.operator.check(operands)

    def write(self, subject: str, operands: Sequence[str]) -> str:
        return self.operator.write(f"{subject} NOT", operands)

    def test(self, literals: tuple[Literal, ...]) -> Test:
        test = self.operator.test(literals)
        return lambda value: None if (verdict := test(value)) is None else not verdict


def for_any(test: Test) -> Decider:
    def decide(values: Sequence[Value]) -> bool | None:
        verdict = None
        for value in values:
            if value.text and (satisfied := test(value)) is not None:
                if satisfied:
                    return True
                verdict = False
        return verdict

    return decide


def for_every(test: Test) -> Decider:
    def decide(values: Sequence[Value]) -> bool | None:
        filled = [value for value in values if value.text]
        return all(map(test, filled)) if filled else None

    return decide
