"""Reading one message: is it well-formed, and where are its fields?

The compiled `scanner` notes the `records` of the wanted `names`, and `batch_scan` does so for a batch.
What the scanner cannot vouch for goes to `lxml_parser`, which also builds the `document` for the evaluator.
"""

from .backend import SCANNER, Names, vouches
from .document import DEEPEST, Element
from .encoding import encode_message

__all__ = ["DEEPEST", "SCANNER", "Element", "Names", "check_message", "encode_message", "parse_message"]


def parse_message(message: bytes) -> Element:
    """The message's root, as lxml reads it. Raises MessageError."""
    from . import lxml_parser

    return lxml_parser.parse(message)


def check_message(message: bytes, depth: int = DEEPEST) -> None:
    """Raises MessageError unless this is one well-formed message."""
    if not vouches(message, depth):
        from . import lxml_parser

        lxml_parser.check(message, depth)
