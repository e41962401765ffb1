"""From query text to the one syntax tree, and back."""

from ..parsing.source import MAX_LENGTH
from ..tree import Query, all_of, any_of, conditions, names, negate
from .codec import decode, encode
from .parser import parse
from .rendering import needs_sql, render

__all__ = [
    "MAX_LENGTH",
    "Query",
    "all_of",
    "any_of",
    "conditions",
    "decode",
    "encode",
    "names",
    "needs_sql",
    "negate",
    "parse",
    "render",
]
