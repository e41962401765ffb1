"""A message as the query language sees it: local names, attributes and text."""

import re

from ..errors import ForbiddenCharacterError, MessageError, MessageLimitError, MessageSizeError

MAX_DEPTH = 256
FORBIDDEN = "[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]"  # the characters that XML forbids

_JSON_START = re.compile(rb"(?:\xef\xbb\xbf)?[ \t\r\n]*+\{")


def is_json(message: bytes | memoryview) -> bool:
    """Say whether a message starts as a JSON object does."""
    return _JSON_START.match(message) is not None


def content_type(message: bytes | memoryview) -> str:
    return "application/json" if is_json(message) else "application/xml"


def too_deep(depth: int) -> MessageLimitError:
    return MessageLimitError(f"elements are nested more than {depth} deep")


def objects_too_deep(depth: int) -> MessageLimitError:
    return MessageLimitError(f"objects and arrays are nested more than {depth} deep")


def too_large(size: int) -> MessageError:
    return MessageSizeError(f"the message is larger than {size:,} bytes")


def forbidden(code: int) -> MessageError:
    return ForbiddenCharacterError(f"XML forbids the character U+{code:04X}")


class Element:
    """One element. `pieces` is the whole message's text, cut at every tag; the element owns a slice of it."""

    __slots__ = ("_first", "_last", "_pieces", "attributes", "children", "name")

    is_attribute = False  # only in JSON, where an attribute may have children

    def __init__(self, name: str, attributes: list[tuple[str, str]], pieces: list[str]) -> None:
        self.name = name
        self.attributes = attributes
        self.children: list[Element] = []
        self._pieces = pieces
        self._first = self._last = len(pieces)

    def close(self) -> None:
        """End the element's slice of the text."""
        self._last = len(self._pieces)

    @property
    def is_text(self) -> bool:
        """Whether it has no other type, as JSON's objects, numbers and booleans do."""
        return True

    @property
    def is_object(self) -> bool:
        """Whether it is a JSON object."""
        return False

    @property
    def raw(self) -> bytes | None:
        """The element as JSON, if it is a JSON object."""
        return None

    @property
    def size(self) -> int:
        """About the length of `spaced_text`."""
        return sum(map(len, self._pieces[self._first : self._last])) + self._last - self._first

    @property
    def text(self) -> str:
        """All the text inside, untrimmed."""
        return "".join(self._pieces[self._first : self._last])

    @property
    def spaced_text(self) -> str:
        """The same, with a line feed at each element boundary."""
        return "\n".join(self._pieces[self._first : self._last])
