"""What an index asks of its matcher, the compiled one or the plain one."""

from array import array
from collections.abc import Collection, Sequence
from typing import Protocol

from ..batch import Batch
from ..encoding import encode_message
from ..tree import Field, Query
from .keys import Key, Route

Ids = list[int | dict[int, None]]  # by handle, what to report: one id, or several in ascending order


class Matcher(Protocol):
    """The part of an index that holds the queries and matches messages against them.

    The three ways to match work on messages `start` to `stop`, which may lie beyond the last. They may run in
    several threads at once.
    """

    def __len__(self) -> int:
        """Counts everything that the matcher holds."""

    @property
    def candidates(self) -> int: ...

    def uses(self, key: Key) -> int: ...

    def add_name(self, name: str, number: int) -> None: ...

    def remove_name(self, name: str) -> None: ...

    def add(self, handle: int, partition: int, query: Query, routes: list[Route]) -> Query:
        """Files a query, and returns an equal one for the caller to keep, which shares parts with others."""

    def remove(self, handle: int) -> None: ...

    def prepare(self, batch: Batch) -> object:
        """Returns what `select`, `select_any` and `values` take instead of the batch."""

    def select(
        self, prepared: object, partitions: Sequence[int], only: Collection[int] | None, start: int, stop: int
    ) -> "dict[int, array[int]]": ...

    def select_any(
        self, prepared: object, partitions: Sequence[int], start: int, stop: int
    ) -> "array[int]": ...

    def match(
        self, messages: list[bytes | str], ids: Ids, partitions: Sequence[int], start: int, stop: int
    ) -> list[list[int]]: ...

    def values(self, prepared: object, fields: Sequence[Field]) -> list[list[list[str]]]: ...

    def has_seen(self, name: str) -> bool: ...

    def samples(self) -> list[bytes]:
        """Returns a few messages in which an ordering may have skipped a value."""


def as_bytes(message: object) -> bytes:
    if isinstance(message, str):
        return encode_message(message)
    if isinstance(message, bytes | bytearray | memoryview):
        return bytes(message)
    raise TypeError(f"a message is bytes or str, not {type(message).__name__}")
