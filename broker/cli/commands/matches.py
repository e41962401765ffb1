"""The command `seshat-broker matches`."""

from collections.abc import Iterable, Iterator

import click

from .. import options
from ..connecting import Target, client_options
from ..listing import Json, full_name, items, show
from ..options import json_option, owner_option


@click.command()
@click.argument("name", required=False)
@click.option("--position", type=options.count, metavar="POSITION", help="Only those of the message there.")
@click.option("--newest-first", is_flag=True, help="Begin with the latest.")
@click.option("--limit", type=options.count, metavar="N", help="Stop after N matches.")
@owner_option
@json_option
@client_options
def command(
    name: str | None,
    position: int | None,
    newest_first: bool,
    limit: int | None,
    owner: str | None,
    as_json: bool,
    target: Target,
) -> None:
    """Show what the saved queries have found, or only NAME.

    Each line has the time, the position, the query and the message.
    """
    which = {"name": name, "position": position, "newest_first": newest_first, "user": owner}
    show(items(target.connect(), "matches.list", limit, **which), as_json, _lines)


def _lines(found: Iterable[Json]) -> Iterator[str]:
    for match in found:
        event = "" if match.get("event", "match") == "match" else f"({match['event']}) "
        yield f"{match['time']}  {match['position']}  {full_name(match, 'query')}  {event}{match['message']}"
