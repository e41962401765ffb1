"""`seshat-broker queries`"""

from collections.abc import Iterable, Iterator

import click

from ..connecting import Target, client_options
from ..listings import Json, full_name, items, show, table, written
from ..options import json_option, owner_option, sql_option, topics_option
from ..terminal import complain

HEADINGS = ("NAME", "TO", "MATCHED", "WAITING", "QUERY")


@click.group()
def command() -> None:
    """Manage saved queries, which run with nobody connected."""


@command.command()
@click.argument("name")
@click.argument("query")
@click.option("--to", metavar="DESTINATION", help="Send matches there too. The broker's file names them.")
@topics_option
@sql_option
@client_options
def add(name: str, query: str, to: str | None, topic: str, sql: bool, target: Target) -> None:
    """Save a query. What it matches from now on is stored."""
    with target.connect() as client:
        if not client.call("queries.add", name=name, query=query, to=to, topic=topic, sql=sql)["in_force"]:
            complain(f"no-parent: {name} is saved, and catches up when the root is in reach")


@command.command("list")
@owner_option
@json_option
@client_options
def list_queries(owner: str | None, as_json: bool, target: Target) -> None:
    """Show the saved queries, and whatever has gone wrong for each."""
    with target.connect() as client:
        show(items(client, "queries.list", user=owner), as_json, _listing)


@command.command()
@click.argument("name")
@owner_option
@client_options
def remove(name: str, owner: str | None, target: Target) -> None:
    """Stop a saved query and its notifications. Its matches stay until they expire."""
    with target.connect() as client:
        client.call("queries.remove", name=name, user=owner)


@command.command()
@owner_option
@json_option
@client_options
def optimize(owner: str | None, as_json: bool, target: Target) -> None:
    """Name the queries that add nothing. This changes none.

    Those are the ones that repeat another of the same user, are covered by one, or can never match.
    """
    with target.connect() as client:
        show(client.call("queries.optimize", user=owner)["items"], as_json, _advice)


def _listing(found: Iterable[Json]) -> Iterator[str]:
    queries = list(found)
    rows = (
        (
            full_name(each["user"], each["name"]),
            each["to"] or "-",
            each["matched"],
            each["waiting"],
            written(each),
        )
        for each in queries
    )
    headings, *lines = table(HEADINGS, rows)
    yield headings
    for line, query in zip(lines, queries, strict=True):
        yield line
        yield from (f"  ! {trouble}" for trouble in _troubles(query))


def _troubles(query: Json) -> Iterator[str]:
    if query["failure"]:
        yield f"failing: {query['failure']}"
    if refusal := query["last_refusal"]:
        yield f"{query['refused']:,} refused, the last at position {refusal['position']}: {refusal['reason']}"
    if query["expired"]:
        yield f"{query['expired']:,} expired before they could be delivered"
    if gap := query["last_gap"]:
        yield f"gaps: {query['gaps']:,}, the last from position {gap['from']} to {gap['to']}"


def _advice(findings: Iterable[Json]) -> list[str]:
    def advice(found: Json) -> str:
        if found["finding"] == "never":
            return "can never match"
        relation = "repeats" if found["finding"] == "repeats" else "is covered by"
        return f"{relation} {found['by']}" + (
            "" if found["same_destination"] else ", which has another destination"
        )

    return [f"{full_name(found['user'], found['name'])} {advice(found)}" for found in findings] or [
        "nothing to improve"
    ]
