"""Cuts a stream of bytes into messages, so that a broken one never takes a good one with it.

A `stream` tries the compiled `fast_path` first. Where that stops, `elements` uses the `slow_path` to find
where an XML message ends or that it never will, and then `recovery` to find where to resume. `objects` does
both for JSON, which the `mixed` stream adds. The `framer` is the stream for input that holds nothing but
messages, and JSON's `arrays` of them. Other kinds of input subclass `MessageStream`.
"""

from .buffer import PAUSE, STRIDE
from .framer import MESSAGE_SIZE, Framer, Guess, JsonFramer
from .mixed import MessageStream
from .slow_path import FramingRules
from .stream import CUT_OFF_TIMEOUT, Rejected, Step

__all__ = [
    "CUT_OFF_TIMEOUT",
    "MESSAGE_SIZE",
    "PAUSE",
    "STRIDE",
    "Framer",
    "FramingRules",
    "Guess",
    "JsonFramer",
    "MessageStream",
    "Rejected",
    "Step",
]
