"""What `subscriptions` and `clients list` share: they list the costliest items first."""

from collections.abc import Callable
from operator import itemgetter
from typing import TypeVar

import click

from ..client import BlockingClient
from .listing import Json, figure
from .options import count
from .terminal import report

F = TypeVar("F", bound=Callable[..., object])

LIMIT = 1000
LARGEST_PAGE = 10_000
COST_HEADINGS = ("SECONDS", "MATCHED", "BACKLOG", "PENDING")


def extent_options(command: F) -> F:
    """Give a command the options `--limit` and `--all`."""
    limit_help = f"Show only the N costliest. Default: {LIMIT}."
    click.option("--all", "everything", is_flag=True, help="Show all, however many there are.")(command)
    return click.option("--limit", type=count, default=LIMIT, metavar="N", help=limit_help)(command)


def costliest(client: BlockingClient, call: str, limit: int | None, /, **arguments: object) -> list[Json]:
    """Fetch the costliest items, or all, and say how many are left out."""
    if limit is not None and limit <= LARGEST_PAGE:
        page = client.call(call, limit=max(1, limit), **arguments)
        found, total = page["items"], page["total"]
    else:
        found, after = [], ""
        while after is not None:
            page = client.call(call, order="age", after=after, limit=LARGEST_PAGE, **arguments)
            found += page["items"]
            after = page["next"]
        found.sort(key=itemgetter("seconds", "matched"), reverse=True)
        total = len(found)
    if limit is not None and total > limit:
        report(f"showing the costliest {limit:,} of {total:,}; --limit or --all shows more")
    return list(found[:limit])


def cost_cells(item: Json) -> tuple[str, ...]:
    """Format an item's figures for the columns of COST_HEADINGS."""
    return f"{item['seconds']:.3f}", *(figure(item[key]) for key in ("matched", "backlog", "pending"))
