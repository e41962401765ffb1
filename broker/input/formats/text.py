"""Plain text: a `<line>` for each line that is not blank."""

from collections.abc import Iterator

from .markup import element
from .records import Item, LineFormat, Record


class Reader(LineFormat):
    def line(self, text: str | None, number: int) -> Iterator[Item]:
        if text is None:
            yield self.too_large(number)
        elif text.strip():
            yield Record(element("line", text), number)
