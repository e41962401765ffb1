"""What the commands that list things share: fetching pages, and printing tables or JSON."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from ..client import BlockingClient
from ..common.errors import one_line

Json = dict[str, Any]

PAGE = 1000


def items(client: BlockingClient, call: str, limit: int | None = None, **arguments: object) -> Iterator[Json]:
    """Yield the items of a paged call, and fetch each page when it is needed."""
    after: str | None = ""
    while after is not None and limit != 0:
        page = client.call(call, after=after, limit=min(limit or PAGE, PAGE), **arguments)
        yield from page["items"]
        after, limit = page["next"], limit and limit - len(page["items"])


def show(found: Iterable[Json], as_json: bool, lines: Callable[[Iterable[Json]], Iterable[str]]) -> None:
    for line in map(json.dumps, found) if as_json else map(one_line, lines(found)):
        print(line)


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> list[str]:
    """Align rows under their headings."""
    cells = [headings, *([str(cell) for cell in row] for row in rows)]
    widths = [*(max(map(len, column)) for column in list(zip(*cells, strict=True))[:-1]), 0]
    return ["  ".join(map(str.ljust, row, widths)) for row in cells]


def table_with_problems(
    headings: Sequence[str],
    found: Iterable[Json],
    row: Callable[[Json], Sequence[object]],
    problems: Callable[[Json], Iterable[str]],
) -> Iterator[str]:
    """Align one row for each item, and list the item's problems below its row."""
    listed = list(found)
    heading_line, *lines = table(headings, map(row, listed))
    yield heading_line
    for line, item in zip(lines, listed, strict=True):
        yield line
        yield from (f"  ! {problem}" for problem in problems(item))


def gap_notes(item: Json) -> Iterator[str]:
    """Describe the gaps of a group or a saved query, if it has had any."""
    if gap := item["last_gap"]:
        yield f"gaps: {item['gaps']:,}, the last from position {gap['from']} to {gap['to']}"


def figure(value: float | None) -> str:
    return "-" if value is None else f"{value:,}"


def full_name(item: Json, key: str = "name") -> str:
    return f"{item['user']}/{item[key]}" if item["user"] else str(item[key])


def written(item: Json) -> str:
    """Format the query of a subscription or a saved query, with its options."""
    topic = "" if item["topic"] == "*" else f"--topic {item['topic']} "
    switches = "".join(f"--{switch} " for switch in ("sql", "entering", "gone") if item.get(switch))
    return f"{topic}{switches}{item['query']}"
