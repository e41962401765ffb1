"""Text that may quote a request, which is of any length and need not be printable, made safe to send."""

LONGEST_REASON = 1000


def one_line(text: str) -> str:
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def short_line(text: str) -> str:
    return one_line(text if len(text) <= LONGEST_REASON else text[:LONGEST_REASON] + "...")
