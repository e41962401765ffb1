"""Keys: simple facts about a message, under which queries are filed.

A key may hold for a message that no query under it matches, which only costs a verification. It must never
fail to hold for one that matches.
"""

from enum import IntEnum

from msgspec import Struct

from ..syntax.tree import Field
from .quantities import Quantity

ROOT = ""  # in place of a name: the root element, whatever it is called
WIDTHS = (8, 4, 3, 2, 1)  # of fragments and prefixes, in bytes; each one in use costs a pass over the value


class Lookup(IntEnum):
    """How the values of a name give keys. A route takes its keys in this order."""

    EQUAL = 0
    WORD = 1
    PREFIX = 2  # of a word
    FRAGMENT = 3
    PRESENT = 4
    RANGE = 5


class Key(Struct, frozen=True, gc=False):
    """Some element or attribute called `name`, under `lookup`, gives `payload`.

    For a range, the greatest of the values is at least `low` and the least is at most `high`.
    """

    name: str
    lookup: Lookup
    variant: int = 0  # the literal's Kind, or the width of a fragment or prefix
    payload: bytes | Quantity = b""
    low: Quantity | None = None
    high: Quantity | None = None
    field: Field | None = None  # narrows a range to the values at the end of this path


Route = list[Key]
"""Keys that all hold when a query matches in one of its ways."""
