"""One occurrence of a field. Each reading of it is made at most once, and only if a condition asks."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable
from itertools import groupby
from typing import Any, Generic, TypeVar

from ..places import Place, read_place, spelling_of
from ..scan.document import Element
from ..text.words import Words, split_words
from .networks import Network, read_network
from .numbers import Number, read_number
from .times import UNIX_EPOCH, Moment, as_decimal, read_moment, read_value_date

T = TypeVar("T")

SHORT = 256  # a value that is no longer than this costs less to keep than to account for
_BOOLEANS = {"true": True, "1": True, "false": False, "0": False}
_MANY_MARKS = re.compile(r"[^\x00-\xff\w\s]{64,}")


def normalize(text: str) -> str:
    """Converts text to Unicode NFC, in about linear time."""
    if text.isascii():
        return text
    return unicodedata.normalize("NFC", _MANY_MARKS.sub(_order_marks, text) if len(text) > 512 else text)


def _order_marks(run: re.Match[str]) -> str:
    # unicodedata orders combining marks by insertion, which is quadratic unless they are in order already.
    characters = "".join(unicodedata.normalize("NFD", character) for character in run[0])
    groups = groupby(characters, key=lambda character: unicodedata.combining(character) > 0)
    return "".join("".join(sorted(group, key=unicodedata.combining)) for _, group in groups)


class _Once(Generic[T]):
    """`functools.cached_property` without the lock that, in Python 3.11, all instances share."""

    def __init__(self, read: Callable[[Any], T]) -> None:
        self.read = read

    def __get__(self, value: Value, owner: type) -> T:
        reading = value.__dict__[self.read.__name__] = self.read(value)
        return reading


class Value:
    """The value of a field.

    `spaced` is its text with a space at each element boundary, if that differs. `now` is the Unix time that
    NOW() stands for in its message. `element` is what it is the value of, which may be a place by its parts.
    """

    def __init__(
        self,
        text: str,
        day_first: bool = False,
        spaced: str | None = None,
        now: float = 0.0,
        element: Element | None = None,
    ) -> None:
        self.text = normalize(text.strip(" \t\r\n"))
        self.now = now
        self._day_first = day_first
        self._spaced = spaced
        self._element = element

    def __repr__(self) -> str:
        return f"Value({self.text!r})"

    @_Once
    def number(self) -> Number | None:
        return read_number(self.text)

    @_Once
    def moment(self) -> Moment | None:
        return read_moment(self.text, self._day_first)

    @_Once
    def dated(self) -> Moment | None:
        """The value as it is read to compare it with a date or an instant, for which more spellings count."""
        return self.moment or read_value_date(self.text)

    @property
    def unix_time(self) -> float | None:
        instant = self.dated.instant if self.dated else None
        return None if instant is None else float(as_decimal((instant[0] - UNIX_EPOCH, instant[1])))

    @_Once
    def place_text(self) -> str:
        return (spelling_of(self._element) if self._element else None) or self.text

    @_Once
    def place(self) -> Place | None:
        return read_place(self.place_text)

    @_Once
    def network(self) -> Network | None:
        return read_network(self.text)

    @property
    def boolean(self) -> bool | None:
        return _BOOLEANS.get(self.text[:6].lower())

    @_Once
    def words(self) -> Words:
        return Words(split_words(self.text if self._spaced is None else normalize(self._spaced)))

    def key(self, reading: Callable[[Value], Any]) -> object:
        """Returns an object that stands for a reading of this value in a set."""
        return reading(self)


class Budget:
    """Bounds the memory for one message's values, as nested elements repeat their text once for each level.

    It keeps values up to twice the size of the message. Of the others, it holds only the one last read.
    """

    def __init__(self, size: int) -> None:
        self._room = 2 * size + (64 << 10)
        self._latest: tuple[Callable[[], Value], Value] | None = None

    def value(self, size: int, read: Callable[[], Value]) -> Value:
        if size > self._room:
            return _Unkept(read, self)
        self._room -= size
        return read()

    def reread(self, read: Callable[[], Value]) -> Value:
        if self._latest is None or self._latest[0] is not read:
            self._latest = read, read()
        return self._latest[1]


def _reread(name: str) -> Any:
    return property(lambda value: getattr(value.budget.reread(value.read), name))


class _Unkept(Value):
    """A value that is read again whenever it is needed."""

    text, number, moment, dated, now = map(_reread, ("text", "number", "moment", "dated", "now"))
    network, place, place_text, words = map(_reread, ("network", "place", "place_text", "words"))

    def __init__(self, read: Callable[[], Value], budget: Budget) -> None:
        self.read, self.budget = read, budget

    def key(self, reading: Callable[[Value], Any]) -> object:
        return None if reading(self) is None else _Key(self, reading)


class _Key:
    """Hashes and compares as a reading of the value does, without holding it."""

    def __init__(self, value: Value, reading: Callable[[Value], Any]) -> None:
        self._value, self._reading, self._hash = value, reading, hash(reading(value))

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        theirs = other._reading(other._value) if isinstance(other, _Key) else other
        return bool(self._reading(self._value) == theirs)
