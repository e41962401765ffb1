"""Reads one message, to learn whether it is well-formed and where its fields are.

The compiled `scanner` notes the `records` of the wanted `names`, and `batch_scan` does so for a batch. In a
run of similar messages, `templates` spare most of that work. What the scanner does not accept goes to
`lxml_parser`, which also builds the `document` for the evaluator. The folder `json` has a scanner and a
parser for JSON, and `formats` and `parsers` choose between the formats.
"""

from .backend import NOT_COMPILED, SCANNER, Names, check_message, offsets, parse_message
from .document import MAX_DEPTH, Element, content_type, is_json

__all__ = [
    "MAX_DEPTH",
    "NOT_COMPILED",
    "SCANNER",
    "Element",
    "Names",
    "check_message",
    "content_type",
    "is_json",
    "offsets",
    "parse_message",
]
