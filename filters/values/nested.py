"""Nested elements repeat their text, once for each level, so not all of their values can stay in memory."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..text.words import Words
from .numbers import Number
from .times import Moment
from .value import Value

SHORT = 256  # a value that is no longer than this costs less to keep than to account for


class Budget:
    """Keeps one message's values up to twice its size. Of the others, it holds only the one last read."""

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


class _Unkept(Value):
    def __init__(self, read: Callable[[], Value], budget: Budget) -> None:
        self._read, self._budget = read, budget

    @property
    def text(self) -> str:  # type: ignore[override]
        return self._budget.reread(self._read).text

    @property
    def number(self) -> Number | None:
        return self._budget.reread(self._read).number

    @property
    def moment(self) -> Moment | None:
        return self._budget.reread(self._read).moment

    @property
    def words(self) -> Words:
        return self._budget.reread(self._read).words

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
