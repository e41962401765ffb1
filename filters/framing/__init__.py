"""Cutting a stream of bytes into messages, so that a broken one never takes a good one with it.

A `stream` tries the compiled `fast_path` first. Where that stops, the `slow_path` finds where the message
ends or that it never will, and then `recovery` finds where to resume. The `framer` is the stream for input
that holds nothing but XML, and adds `splitting` and `repair`.
"""

from .events import Rejected
from .framer import MESSAGE_SIZE, PATIENCE, Framer, Guess

__all__ = ["MESSAGE_SIZE", "PATIENCE", "Framer", "Guess", "Rejected"]
