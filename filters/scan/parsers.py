"""Finds the library that is the authority on a message. Each is loaded only once a message needs it."""

import re
from typing import Protocol

from .document import Element, is_json

_ARRAY = re.compile(rb'\s*+\[\s*+[-\d"{\[\]]')


class MessageParser(Protocol):
    """A module that parses one format. Its functions raise MessageError."""

    def parse(self, message: bytes) -> Element: ...

    def check(self, message: bytes, depth: int) -> object: ...

    def stand_in(self, message: bytes, depth: int) -> bytes:
        """Return an equivalent of a message that the scanner has doubts about, in a form that it accepts."""


def parser_for(message: bytes) -> MessageParser:
    if is_json(message) or _ARRAY.match(message):  # which is refused, but as JSON
        from .json import parser

        return parser
    from . import lxml_parser

    return lxml_parser
