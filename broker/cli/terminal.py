"""Writing for a person: one line at a time, and nothing in it that drives the terminal."""

import sys

from ..common.escaping import one_line


def complain(text: str) -> None:
    """One line on standard error, whatever the text holds."""
    print(f"seshat-broker: {one_line(text)}", file=sys.stderr)
