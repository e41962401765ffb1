"""The commands under `seshat-broker queries`, which manage saved queries."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path

import click

from .. import query_file
from ..connecting import Target, client_options
from ..listing import Json, full_name, gap_notes, items, show, table_with_problems, written
from ..options import json_option, owner_option, sql_option, topics_option
from ..terminal import report


@click.group()
def command() -> None:
    """Manage saved queries, which run with nobody connected."""


@command.command()
@click.argument("name")
@click.argument("query")
@click.option(
    "--to", multiple=True, metavar="DESTINATION", help="Send matches there too. It may be repeated."
)
@topics_option
@sql_option
@click.option("--from", "start", metavar="WHERE", help="Begin at a position, earliest, a time or an age.")
@click.option("--entering", is_flag=True, help="Store only messages whose key did not match just before.")
@click.option("--gone", is_flag=True, help="Also store a notice when a key no longer matches.")
@click.option("--replace", is_flag=True, help="Change the query of that name, if there is one.")
@client_options
def add(
    name: str,
    query: str,
    to: tuple[str, ...],
    topic: str,
    sql: bool,
    start: str | None,
    entering: bool,
    gone: bool,
    replace: bool,
    target: Target,
) -> None:
    """Save a query. What it matches from now on is stored."""
    arguments: Json = {"name": name, "query": query, "to": to[0] if to else None, "topic": topic, "sql": sql}
    # A broker of the first release knows none of these, so they are sent only when they are used.
    later = {"destinations": to[1:], "from": start, "replace": replace, "entering": entering, "gone": gone}
    arguments |= {key: value for key, value in later.items() if value not in (None, False, ())}
    answer = target.connect().call("queries.add", **arguments)
    for warning in answer.get("warnings", ()):
        report(f"{warning['code']}: {warning['reason']}")
    if not answer["in_force"]:
        report(f"no-parent: {name} is saved, and catches up once the broker is connected to the root")


@command.command()
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--dry-run", is_flag=True, help="Say what would change, and change nothing.")
@json_option
@client_options
def apply(file: Path, dry_run: bool, as_json: bool, target: Target) -> None:
    """Make your saved queries equal to those of a TOML file.

    Each query is a table [queries.NAME] with the keys query, to, topic, sql, entering, gone and from. Any
    query of yours that the file lacks is removed. If the file has a mistake, nothing changes.
    """
    wanted, client = query_file.read_queries(file), target.connect()
    changes = query_file.plan(client, file, wanted)
    for change in changes:
        if not dry_run:
            query_file.make(client, change)
        line = f"{'would have ' * dry_run}{change.change} {change.name}"
        click.echo(json.dumps({"name": change.name, "change": change.change}) if as_json else line)
    if not (changes or as_json):
        click.echo("nothing to change")


@command.command("list")
@owner_option
@json_option
@client_options
def list_queries(owner: str | None, as_json: bool, target: Target) -> None:
    """Show the saved queries, and whatever has gone wrong for each."""
    show(items(target.connect(), "queries.list", user=owner), as_json, _listing)


@command.command("remove")
@click.argument("name")
@owner_option
@client_options
def remove_query(name: str, owner: str | None, target: Target) -> None:
    """Stop a saved query and its notifications. Its matches stay until they expire."""
    target.connect().call("queries.remove", name=name, user=owner)


@command.command()
@owner_option
@json_option
@client_options
def optimize(owner: str | None, as_json: bool, target: Target) -> None:
    """Name the queries that add nothing. This changes none.

    Those are the ones that repeat another of the same user, are covered by one, or can never match.
    """
    show(target.connect().call("queries.optimize", user=owner)["items"], as_json, _advice)


def _listing(found: Iterable[Json]) -> Iterator[str]:
    return table_with_problems(("NAME", "TO", "MATCHED", "WAITING", "QUERY"), found, _row, _problems)


def _row(query: Json) -> tuple[object, ...]:
    destinations = ",".join(query.get("destinations", ())) or query["to"]  # the first release has only `to`
    return full_name(query), destinations or "-", query["matched"], query["waiting"], written(query)


def _problems(query: Json) -> Iterator[str]:
    if query["failure"]:
        yield f"failing: {query['failure']}"
    if refusal := query["last_refusal"]:
        yield f"{query['refused']:,} refused, the last at position {refusal['position']}: {refusal['reason']}"
    if query["expired"]:
        yield f"{query['expired']:,} expired before they could be delivered"
    yield from gap_notes(query)


def _advice(findings: Iterable[Json]) -> list[str]:
    return [f"{full_name(found)} {_finding(found)}" for found in findings] or ["nothing to improve"]


def _finding(found: Json) -> str:
    if found["finding"] == "never":
        return "can never match"
    relation = "repeats" if found["finding"] == "repeats" else "is covered by"
    remark = "" if found["same_destination"] else ", which has another destination"
    return f"{relation} {found['by']}{remark}"
