"""Makes users' text, which may be long or unprintable, safe for a reply or a terminal."""

MAX_REASON_LENGTH = 1000


def one_line(text: str) -> str:
    """Escapes every character that would break the line or control a terminal."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def short_line(text: str) -> str:
    return one_line(text if len(text) <= MAX_REASON_LENGTH else text[:MAX_REASON_LENGTH] + "...")
