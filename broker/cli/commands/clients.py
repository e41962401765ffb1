"""The commands `seshat-broker clients list` and `clients drop`."""

import json
from collections.abc import Iterable

import click

from ..connecting import Target, client_options
from ..costs import COST_HEADINGS, cost_cells, costliest, extent_options
from ..listing import Json, figure, show, table
from ..options import json_option, owner_option


@click.group()
def command() -> None:
    """List the connected clients, and drop one."""


@command.command("list")
@extent_options
@owner_option
@json_option
@client_options
def list_clients(limit: int, everything: bool, owner: str | None, as_json: bool, target: Target) -> None:
    """List the clients and child brokers, the costliest first."""
    found = costliest(target.connect(), "clients.list", None if everything else limit, user=owner)
    show(found, as_json, _lines)


@command.command("drop")
@click.argument("id")
@json_option
@client_options
def drop_client(id: str, as_json: bool, target: Target) -> None:
    """Close a client's connection, which ends its subscriptions."""
    dropped = target.connect().call("clients.drop", id=id)
    if as_json:
        print(json.dumps(dropped))


def _lines(found: Iterable[Json]) -> list[str]:
    rows = (
        (
            item["id"],
            item["user"] or "-",
            item["protocol"],
            *map(figure, (item["published"], item["subscriptions"])),
            *cost_cells(item),
            " ".join(filter(None, (item["address"], item["name"], "(isolated)" * item["isolated"]))),
        )
        for item in found
    )
    return table(("ID", "USER", "PROTOCOL", "PUBLISHED", "SUBSCRIPTIONS", *COST_HEADINGS, "FROM"), rows)
