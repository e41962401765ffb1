"""Users' text, which is of any length and need not be printable, made safe for a reply or a terminal."""

LONGEST_REASON = 1000


def one_line(text: str) -> str:
    """With escapes for whatever would break the line or drive a terminal."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def short_line(text: str) -> str:
    return one_line(text if len(text) <= LONGEST_REASON else text[:LONGEST_REASON] + "...")
