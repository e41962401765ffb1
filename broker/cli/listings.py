"""What the commands that list a broker's things share: paging, and tables that are safe to print."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from ..client import BlockingClient
from ..common.escaping import one_line

Json = dict[str, Any]

PAGE = 1000


def items(client: BlockingClient, call: str, limit: int | None = None, **arguments: object) -> Iterator[Json]:
    """Those of a paged call, fetched as they are needed."""
    after: str | None = ""
    while after is not None and limit != 0:
        page = client.call(call, after=after, limit=min(limit or PAGE, PAGE), **arguments)
        yield from page["items"]
        after, limit = page["next"], limit and limit - len(page["items"])


def show(found: Iterable[Json], as_json: bool, lines: Callable[[Iterable[Json]], Iterable[str]]) -> None:
    for line in map(json.dumps, found) if as_json else map(one_line, lines(found)):
        print(line)


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> list[str]:
    """A line for the headings, and one for each row."""
    cells = [headings, *([str(cell) for cell in row] for row in rows)]
    widths = [*(max(map(len, column)) for column in list(zip(*cells, strict=True))[:-1]), 0]
    return ["  ".join(map(str.ljust, row, widths)) for row in cells]


def full_name(user: str, name: str) -> str:
    return f"{user}/{name}" if user else name


def written(item: Json) -> str:
    """The query of a subscription or a saved query, with its options."""
    topic = "" if item["topic"] == "*" else f"--topic {item['topic']} "
    return f"{topic}{'--sql ' * item['sql']}{item['query']}"
