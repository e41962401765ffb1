"""The commands for saved queries, their matches and their destinations."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path

import click

from seshat.filters.encoding import decode_message

from ...input import InputOptions
from .. import options, query_file
from ..connecting import Target, client_options
from ..inputs import Inputs
from ..listing import Json, full_name, items, show, table, written
from ..options import json_option, owner_option, sql_option, topics_option
from ..terminal import report


@click.group()
def queries() -> None:
    """Manage saved queries, which run with nobody connected."""


@queries.command()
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


@queries.command()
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


@queries.command("list")
@owner_option
@json_option
@client_options
def list_queries(owner: str | None, as_json: bool, target: Target) -> None:
    """Show the saved queries, and whatever has gone wrong for each."""
    show(items(target.connect(), "queries.list", user=owner), as_json, _listing)


@queries.command("remove")
@click.argument("name")
@owner_option
@client_options
def remove_query(name: str, owner: str | None, target: Target) -> None:
    """Stop a saved query and its notifications. Its matches stay until they expire."""
    target.connect().call("queries.remove", name=name, user=owner)


@queries.command()
@owner_option
@json_option
@client_options
def optimize(owner: str | None, as_json: bool, target: Target) -> None:
    """Name the queries that add nothing. This changes none.

    Those are the ones that repeat another of the same user, are covered by one, or can never match.
    """
    show(target.connect().call("queries.optimize", user=owner)["items"], as_json, _advice)


def _listing(found: Iterable[Json]) -> Iterator[str]:
    saved = list(found)
    rows = (
        (full_name(each), _destinations_of(each) or "-", each["matched"], each["waiting"], written(each))
        for each in saved
    )
    headings, *lines = table(("NAME", "TO", "MATCHED", "WAITING", "QUERY"), rows)
    yield headings
    for line, query in zip(lines, saved, strict=True):
        yield line
        yield from (f"  ! {problem}" for problem in _problems(query))


def _destinations_of(query: Json) -> str | None:
    return ",".join(query.get("destinations", ())) or query["to"]  # the first release has only `to`


def _problems(query: Json) -> Iterator[str]:
    if query["failure"]:
        yield f"failing: {query['failure']}"
    if refusal := query["last_refusal"]:
        yield f"{query['refused']:,} refused, the last at position {refusal['position']}: {refusal['reason']}"
    if query["expired"]:
        yield f"{query['expired']:,} expired before they could be delivered"
    if gap := query["last_gap"]:
        yield f"gaps: {query['gaps']:,}, the last from position {gap['from']} to {gap['to']}"


def _advice(findings: Iterable[Json]) -> list[str]:
    return [f"{full_name(found)} {_finding(found)}" for found in findings] or ["nothing to improve"]


def _finding(found: Json) -> str:
    if found["finding"] == "never":
        return "can never match"
    relation = "repeats" if found["finding"] == "repeats" else "is covered by"
    remark = "" if found["same_destination"] else ", which has another destination"
    return f"{relation} {found['by']}{remark}"


@click.command()
@click.argument("name", required=False)
@click.option("--position", type=options.count, metavar="POSITION", help="Only those of the message there.")
@click.option("--newest-first", is_flag=True, help="Begin with the latest.")
@click.option("--limit", type=options.count, metavar="N", help="Stop after N matches.")
@owner_option
@json_option
@client_options
def matches(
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
    show(items(target.connect(), "matches.list", limit, **which), as_json, _match_lines)


def _match_lines(found: Iterable[Json]) -> Iterator[str]:
    for match in found:
        event = "" if match.get("event", "match") == "match" else f"({match['event']}) "
        yield f"{match['time']}  {match['position']}  {full_name(match, 'query')}  {event}{match['message']}"


@click.group()
def destinations() -> None:
    """List and test the destinations of saved queries."""


@destinations.command("list")
@json_option
@client_options
def list_destinations(as_json: bool, target: Target) -> None:
    """Show each destination, and why it is failing if it is."""
    show(target.connect().call("destinations.list")["items"], as_json, _destination_lines)


def _destination_lines(found: Iterable[Json]) -> list[str]:
    return table(
        ("NAME", "KIND", "FAILURE"), ((it["name"], it["kind"], it["failure"] or "-") for it in found)
    )


@destinations.command("test")
@click.argument("name")
@click.argument("file", required=False, type=click.Path(readable=False))
@options.input_options
@client_options
def test_destination(name: str, file: str | None, input_options: InputOptions, target: Target) -> None:
    """Have the broker send one match to a destination, now.

    The match is the first message of FILE, or a small example. Nothing is published or stored.
    """
    message = None
    if file:
        inputs = Inputs([file], input_options)
        batch = next(iter(inputs), None)
        if inputs.failed:
            raise click.exceptions.Exit(2)
        if not batch:
            raise click.ClickException(f"{file}: there is no message in it")
        message = decode_message(batch[0])
    target.connect().call("destinations.test", name=name, message=message)
    click.echo(f"{name} took the match")
