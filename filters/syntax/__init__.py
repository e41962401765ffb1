"""Parses query text to the syntax tree, writes it back, and encodes it for links."""

from .codec import decode, encode
from .parser import Dialect, parse, parse_field, parse_stored
from .rendering import needs_sql, render

__all__ = ["Dialect", "decode", "encode", "needs_sql", "parse", "parse_field", "parse_stored", "render"]
