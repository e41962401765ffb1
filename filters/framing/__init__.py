"""Cuts a stream of bytes into messages, so that a broken one never takes a good one with it.

A `stream` tries the compiled `fast_path` first. Where that stops, the `slow_path` finds where the message
ends or that it never will, and then `recovery` finds where to resume. The `framer` is the stream for input
that holds nothing but XML. Other kinds of input subclass `XmlStream`.
"""

from .buffer import PAUSE, STRIDE, reuse_blocks_up_to
from .framer import MESSAGE_SIZE, Framer, Guess
from .slow_path import FramingRules
from .stream import CUT_OFF_TIMEOUT, Rejected, Step, XmlStream

__all__ = [
    "CUT_OFF_TIMEOUT",
    "MESSAGE_SIZE",
    "PAUSE",
    "STRIDE",
    "Framer",
    "FramingRules",
    "Guess",
    "Rejected",
    "Step",
    "XmlStream",
    "reuse_blocks_up_to",
]
