"""The commands `seshat-broker durable list` and `durable remove`."""

from collections.abc import Iterable

import click

from ..connecting import Target, client_options
from ..listing import Json, full_name, items, show, table, written
from ..options import json_option, owner_option


@click.group()
def command() -> None:
    """List and remove durable subscriptions."""


@command.command("list")
@owner_option
@json_option
@client_options
def list_names(owner: str | None, as_json: bool, target: Target) -> None:
    """Show each durable subscription, and the position up to which it is done."""
    show(items(target.connect(), "durable.list", user=owner), as_json, _lines)


@command.command("remove")
@click.argument("name")
@owner_option
@client_options
def remove_name(name: str, owner: str | None, target: Target) -> None:
    """Forget a durable subscription, and end it if it is connected."""
    target.connect().call("durable.remove", name=name, user=owner)


def _lines(names: Iterable[Json]) -> list[str]:
    rows = (
        (full_name(name), "yes" if name["connected"] else "no", name["position"] or "-", written(name))
        for name in names
    )
    return table(("NAME", "CONNECTED", "POSITION", "QUERY"), rows)
