"""Checks and parses messages that are already framed. lxml is loaded only when a message needs it."""

from array import array
from copy import copy
from operator import sub
from typing import Any, Protocol

from ..errors import MessageError
from .backend import SCANNER, Names, is_plainly_well_formed
from .document import MAX_DEPTH, Element, too_large


class Messages(Protocol):
    """The members of a `Batch` that the scanner uses."""

    data: bytes | memoryview
    bounds: "array[int]"
    scan: Any

    def __getitem__(self, index: int) -> bytes: ...


def parse_message(message: bytes) -> Element:
    """Parse a message with lxml, and return its root. Raises MessageError."""
    from . import lxml_parser

    return lxml_parser.parse(message)


def check_message(message: bytes, depth: int = MAX_DEPTH) -> None:
    """Raise MessageError unless this is one well-formed message."""
    if not is_plainly_well_formed(message, depth):
        from . import lxml_parser

        lxml_parser.check(message, depth)


def bad_messages(batch: Messages, names: Names, size: int, depth: int) -> dict[int, MessageError]:
    """Find the messages that are malformed, too large or too deep. The keys are their ascending indices.

    The batch keeps the scan, so matching it afterwards takes no second one.
    """
    sizes = list(map(sub, batch.bounds[1::2], batch.bounds[::2]))
    errors: dict[int, MessageError] = {}
    if SCANNER == "compiled":
        from .batch_scan import records_of

        errors |= records_of(batch, names, depth).errors
    else:
        for index in range(len(sizes)):
            try:
                check_message(batch[index], depth)
            except MessageError as error:
                errors[index] = copy(error)  # without the traceback, which holds the message
    if max(sizes, default=0) > size:
        errors |= {index: too_large(size) for index, length in enumerate(sizes) if length > size}
    return dict(sorted(errors.items()))
