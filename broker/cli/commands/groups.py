"""The commands `seshat-broker groups list` and `groups remove`."""

import shlex
from collections.abc import Iterable, Iterator

import click

from ..connecting import Target, client_options
from ..listing import Json, full_name, gap_notes, items, show, table_with_problems, written
from ..options import json_option, owner_option

COUNTS = ("members", "waiting", "unacknowledged", "dead")


@click.group()
def command() -> None:
    """List and remove the groups at a broker."""


@command.command("list")
@owner_option
@json_option
@client_options
def list_groups(owner: str | None, as_json: bool, target: Target) -> None:
    """Show each group's members, and how many messages wait, are being worked on, and were given up."""
    show(items(target.connect(), "groups.list", user=owner), as_json, _lines)


@command.command("remove")
@click.argument("name")
@owner_option
@client_options
def remove_group(name: str, owner: str | None, target: Target) -> None:
    """Forget a group and all that waits for it, and end its members' subscriptions."""
    target.connect().call("groups.remove", name=name, user=owner)


def _lines(found: Iterable[Json]) -> Iterator[str]:
    return table_with_problems(("NAME", *map(str.upper, COUNTS), "QUERY"), found, _row, gap_notes)


def _row(group: Json) -> tuple[object, ...]:
    return full_name(group), *(group[count] for count in COUNTS), _query(group)


def _query(group: Json) -> str:
    select = f"--select {shlex.quote(group['select'])} " if group["select"] else ""
    return select + written(group)
