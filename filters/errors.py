"""What the engine raises for bad input."""

from typing import Literal


class QueryError(ValueError):
    """A query that cannot be read. `column` counts characters from 1."""

    def __init__(self, reason: str, column: int = 1) -> None:
        super().__init__(reason, column)
        self.reason = reason
        self.column = column

    def __str__(self) -> str:
        return f"column {self.column}: {self.reason}"


class MessageError(ValueError):
    """A message that is not one well-formed XML document within the limits."""

    code: Literal["bad-xml", "too-large"] = "bad-xml"


class MessageLimitError(MessageError):
    """A message that is too large, or nested too deeply."""

    code = "too-large"


class MessageSizeError(MessageLimitError):
    """A message that is too large."""


class ForbiddenCharacterError(MessageError):
    """A message with a character that XML does not allow."""


class NotUtf8Error(MessageError):
    """A message that is not UTF-8, and declares no other encoding."""


class NotXmlError(MessageError):
    """Text that stands outside any message."""


def abridge(text: str, length: int = 40) -> str:
    """Shortens a user's text and escapes its control characters, so that a message can quote it."""
    short = text if len(text) <= length else text[: length - 3] + "..."
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in short)
