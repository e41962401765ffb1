"""Writing for a person: one line at a time, and nothing in it that drives the terminal."""

import sys


def complain(text: str) -> None:
    """One line on standard error, whatever the text holds."""
    print(f"seshat-broker: {printable(text)}", file=sys.stderr)


def printable(text: str) -> str:
    """With escapes for whatever would break the line or drive the terminal."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
