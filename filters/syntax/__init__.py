"""Parses query text to the syntax tree, writes it back, and encodes it for links."""

from .codec import decode, encode
from .parser import parse
from .rendering import needs_sql, render

__all__ = ["decode", "encode", "needs_sql", "parse", "render"]
