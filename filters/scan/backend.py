"""Chooses between the compiled modules and their plain twins."""

import os
from typing import TYPE_CHECKING

from .document import MAX_DEPTH, Element
from .parsers import parser_for

__all__ = [
    "NOT_COMPILED",
    "SCANNER",
    "Names",
    "check_message",
    "convert_valid_utf16",
    "offsets",
    "parse_message",
    "replace_declarations",
]

NOT_COMPILED = (
    "the compiled modules are not in use, so messages take a much slower path; "
    "install a wheel, or install again with a C compiler"
)
SCANNER = "lxml" if os.environ.get("SESHAT_SCANNER") == "lxml" else "compiled"

if SCANNER == "compiled" and not TYPE_CHECKING:  # the twins serve as their types
    try:
        from . import bounds as offsets
        from .batch_scan import is_plainly_well_formed
        from .names import Names
        from .transcoding import convert_valid_utf16, replace_declarations
    except ImportError:
        SCANNER = "lxml"

if SCANNER == "lxml" or TYPE_CHECKING:
    from . import plain as offsets
    from .plain import Names, convert_valid_utf16, is_plainly_well_formed, replace_declarations


def parse_message(message: bytes) -> Element:
    """Parse a message with its format's library, and return its root. Raises MessageError."""
    return parser_for(message).parse(message)


def check_message(message: bytes, depth: int = MAX_DEPTH) -> None:
    """Raise MessageError unless this is one well-formed message."""
    if not is_plainly_well_formed(message, depth):
        parser_for(message).check(message, depth)
