"""What the engine raises for bad input."""

from typing import Self


class QueryError(ValueError):
    """A query that cannot be read. `column` counts characters from 1."""

    def __init__(self, reason: str, column: int = 1) -> None:
        super().__init__(reason, column)
        self.reason = reason
        self.column = column

    def __str__(self) -> str:
        return f"column {self.column}: {self.reason}"


class MessageError(ValueError):
    """A message that is not one well-formed XML document or JSON object within the limits."""

    code = "bad-xml"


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


class JsonError(MessageError):
    """A message that is not one valid JSON object. `line` and `column` count from 1."""

    code = "bad-json"

    def __init__(self, problem: str, line: int = 1, column: int = 1) -> None:
        super().__init__(problem, line, column)
        self.problem, self.line, self.column = problem, line, column

    @classmethod
    def after(cls, before: str, problem: str) -> Self:
        """Makes the error for a problem that follows this much of the message."""
        return cls(problem, before.count("\n") + 1, len(before) - before.rfind("\n"))

    def moved_to(self, line: int, column: int) -> Self:
        """Returns the error as it stands in an input in which the message starts at this place."""
        return type(self)(self.problem, line + self.line - 1, self.column + (column - 1) * (self.line == 1))

    def __str__(self) -> str:
        return f"not valid JSON: {self.problem} at line {self.line}, column {self.column}"


class JsonEncodingError(JsonError):
    """JSON that is not UTF-8."""


class HeaderError(MessageError):
    """A message's headers that are not names with text values."""

    code = "syntax"


class HeaderSizeError(HeaderError):
    """A message's headers that are too large."""

    code = "too-large"


def abridge(text: str, length: int = 40) -> str:
    """Shortens a user's text and escapes its control characters, so that a message can quote it."""
    short = text if len(text) <= length else text[: length - 3] + "..."
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in short)
