"""The commands that manage a broker: its status, saved queries, matches, durable subscriptions and tokens."""

import hashlib
import json
import secrets
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import click

from ...common.errors import one_line
from .. import options
from ..connecting import Target, client_options
from ..options import json_option, owner_option, sql_option, topics_option
from ..terminal import report

Json = dict[str, Any]

PAGE = 1000
TREE_HEADINGS = ("BROKER", "CLIENTS", "SUBSCRIPTIONS", "IN/S", "OUT/S", "LINK QUERIES", "SHARE", "BACKLOG")


@click.command()
@json_option
@client_options
def status(as_json: bool, target: Target) -> None:
    """Show the tree below a broker.

    SHARE is how much of the root's stream the link to a broker carries, and BACKLOG is how many positions
    that broker lags behind its parent.
    """
    client = target.connect()
    tree, stats = client.call("tree"), client.stats()
    broker = {**stats, **tree}
    click.echo(json.dumps(broker) if as_json else "\n".join([*_tree(broker), "", *_counters(broker)]))


def _tree(top: Json) -> Iterator[str]:
    rows = [TREE_HEADINGS, *_rows(top, "", "")]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for name, *figures in rows:
        yield "  ".join([name.ljust(widths[0]), *map(str.rjust, figures, widths[1:])]).rstrip()


def _counters(broker: Json) -> Iterator[str]:
    if parent := broker.get("parent"):
        state = "connected" if parent["connected"] else "NOT CONNECTED"
        yield f"parent    {parent['address']}, root {state}, queries registered: {parent['queries']:,}"
    if log := broker.get("log"):
        yield f"log       the last {log['seconds']:,.0f} s, {log['bytes'] / 2**20:,.1f} MiB ({log['kind']})"
    if damage := broker.get("damage"):
        yield one_line(f"DAMAGE    {damage}")
    yield from _sources(broker, "")
    yield f"position  {broker['position']}"
    yield (
        "messages  {messages_in:,} in, {messages_out:,} out, "
        "{rejected:,} rejected, {refused:,} refused, {duplicates:,} duplicates"
    ).format_map(broker)


def _sources(broker: Json, where: str) -> Iterator[str]:
    for source in broker.get("sources", ()):
        state = f"DOWN ({source['reason']})" if source["state"] == "down" else source["state"]
        heard = "never heard" if source["idle"] is None else f"heard {source['idle']:,.0f} s ago"
        counts = "{accepted:,} accepted, {rejected:,} rejected, {duplicates:,} duplicates".format_map(source)
        yield one_line(f"source    {source['name']}{where}: {state}, {heard}, {counts}")
    for child in broker["children"]:
        yield from _sources(child, f" at {child['name']}")


def _rows(broker: Json, branch: str, indent: str) -> Iterator[tuple[str, ...]]:
    link = broker.get("link")
    yield (
        branch + one_line(broker["name"]),  # a child chooses its own name
        *(f"{broker[key]:,.0f}" for key in ("connections", "subscriptions", "rate_in", "rate_out")),
        *((f"{link['queries']:,}", f"{link['share']:.1%}", f"{link['backlog']:,}") if link else ("", "", "")),
    )
    children = sorted(broker["children"], key=lambda child: str(child["name"]))
    for child in children:
        fork, stem = ("`- ", "   ") if child is children[-1] else ("|- ", "|  ")
        yield from _rows(child, indent + fork, indent + stem)


@click.group()
def queries() -> None:
    """Manage saved queries, which run with nobody connected."""


@queries.command()
@click.argument("name")
@click.argument("query")
@click.option("--to", metavar="DESTINATION", help="Send matches there too. The broker's file names them.")
@topics_option
@sql_option
@client_options
def add(name: str, query: str, to: str | None, topic: str, sql: bool, target: Target) -> None:
    """Save a query. What it matches from now on is stored."""
    answer = target.connect().call("queries.add", name=name, query=query, to=to, topic=topic, sql=sql)
    if not answer["in_force"]:
        report(f"no-parent: {name} is saved, and catches up once the broker is connected to the root")


@queries.command("list")
@owner_option
@json_option
@client_options
def list_queries(owner: str | None, as_json: bool, target: Target) -> None:
    """Show the saved queries, and whatever has gone wrong for each."""
    _show(_items(target, "queries.list", user=owner), as_json, _listing)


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
    _show(target.connect().call("queries.optimize", user=owner)["items"], as_json, _advice)


def _listing(found: Iterable[Json]) -> Iterator[str]:
    saved = list(found)
    rows = (
        (_full_name(each), each["to"] or "-", each["matched"], each["waiting"], _written(each))
        for each in saved
    )
    headings, *lines = _table(("NAME", "TO", "MATCHED", "WAITING", "QUERY"), rows)
    yield headings
    for line, query in zip(lines, saved, strict=True):
        yield line
        yield from (f"  ! {problem}" for problem in _problems(query))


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
    return [f"{_full_name(found)} {_finding(found)}" for found in findings] or ["nothing to improve"]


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
    found = _items(
        target, "matches.list", limit, name=name, position=position, newest_first=newest_first, user=owner
    )
    _show(found, as_json, _match_lines)


def _match_lines(found: Iterable[Json]) -> Iterator[str]:
    for match in found:
        yield f"{match['time']}  {match['position']}  {_full_name(match, 'query')}  {match['message']}"


@click.group()
def durable() -> None:
    """List and remove durable subscriptions."""


@durable.command("list")
@owner_option
@json_option
@client_options
def list_names(owner: str | None, as_json: bool, target: Target) -> None:
    """Show each durable subscription, and the position up to which it is done."""
    _show(_items(target, "durable.list", user=owner), as_json, _durable_lines)


@durable.command("remove")
@click.argument("name")
@owner_option
@client_options
def remove_name(name: str, owner: str | None, target: Target) -> None:
    """Forget a durable subscription, and end it if it is connected."""
    target.connect().call("durable.remove", name=name, user=owner)


def _durable_lines(names: Iterable[Json]) -> list[str]:
    rows = (
        (_full_name(name), "yes" if name["connected"] else "no", name["position"] or "-", _written(name))
        for name in names
    )
    return _table(("NAME", "CONNECTED", "POSITION", "QUERY"), rows)


@click.command()
@json_option
def token(as_json: bool) -> None:
    """Make a token for a user, and its hash for the configuration."""
    secret = secrets.token_hex(32)
    hashed = hashlib.sha256(secret.encode()).hexdigest()
    if as_json:
        click.echo(json.dumps({"token": secret, "token_sha256": hashed}))
    else:
        click.echo(f"# For the user, to keep secret:\nSESHAT_TOKEN={secret}\n")
        click.echo(f'# For the broker, under [users.NAME]:\ntoken_sha256 = "{hashed}"')


def _items(target: Target, call: str, limit: int | None = None, **arguments: object) -> Iterator[Json]:
    """Yield the items of a paged call, and fetch each page when it is needed."""
    client = target.connect()
    after: str | None = ""
    while after is not None and limit != 0:
        page = client.call(call, after=after, limit=min(limit or PAGE, PAGE), **arguments)
        yield from page["items"]
        after, limit = page["next"], limit and limit - len(page["items"])


def _show(found: Iterable[Json], as_json: bool, lines: Callable[[Iterable[Json]], Iterable[str]]) -> None:
    for line in map(json.dumps, found) if as_json else map(one_line, lines(found)):
        print(line)


def _table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> list[str]:
    """Align rows under their headings."""
    cells = [headings, *([str(cell) for cell in row] for row in rows)]
    widths = [*(max(map(len, column)) for column in list(zip(*cells, strict=True))[:-1]), 0]
    return ["  ".join(map(str.ljust, row, widths)) for row in cells]


def _full_name(item: Json, key: str = "name") -> str:
    return f"{item['user']}/{item[key]}" if item["user"] else str(item[key])


def _written(item: Json) -> str:
    """Format the query of a subscription or a saved query, with its options."""
    topic = "" if item["topic"] == "*" else f"--topic {item['topic']} "
    return f"{topic}{'--sql ' * item['sql']}{item['query']}"
