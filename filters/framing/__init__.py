"""Cutting a stream of bytes into messages, so that a broken one never takes a good one with it.

A `stream` tries the compiled `fast_path` first. Where that stops, the `slow_path` finds where the message
ends or that it never will, and then `recovery` finds where to resume. The `framer` is the stream for input
that holds nothing but XML, and adds `splitting` and `repair`. Other kinds of input subclass `Stream`.
"""

from .events import PAUSE, STRIDE, Fault, Rejected, too_large
from .framer import MESSAGE_SIZE, PATIENCE, Framer, Guess
from .slow_path import Rules
from .stream import Step, Stream

__all__ = [
    "MESSAGE_SIZE",
    "PATIENCE",
    "PAUSE",
    "STRIDE",
    "Fault",
    "Framer",
    "Guess",
    "Rejected",
    "Rules",
    "Step",
    "Stream",
    "too_large",
]
