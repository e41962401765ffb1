"""Parses query text to the syntax tree, writes it back, and encodes it for links."""

from ..tree import Query, all_of, conditions, names
from .codec import decode, encode
from .parser import parse
from .rendering import needs_sql, render

__all__ = ["Query", "all_of", "conditions", "decode", "encode", "names", "needs_sql", "parse", "render"]
