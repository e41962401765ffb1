"""A small file that a person has written: the configuration, or a list of queries."""

import json
import re


def text_of(data: bytes) -> str:
    """From UTF-8, UTF-16 or UTF-32, with plain line feeds. Any other encoding is a ValueError."""
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ValueError(f"line {line} is not {error.encoding.upper()}; save the file as UTF-8") from None
    # Joined files have byte order marks in the middle, and DOS ends a file with Ctrl-Z.
    return re.sub(r"(?:\r*\n|\r)\ufeff?", "\n", text).rstrip("\x1a")
