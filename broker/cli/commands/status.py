"""The command `seshat-broker status`."""

import json
from collections.abc import Iterator

import click

from ...common.errors import one_line
from ..connecting import Target, client_options
from ..listing import Json
from ..options import json_option

TREE_HEADINGS = ("BROKER", "CLIENTS", "SUBSCRIPTIONS", "IN/S", "OUT/S", "LINK QUERIES", "SHARE", "BACKLOG")


@click.command()
@json_option
@client_options
def command(as_json: bool, target: Target) -> None:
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
    for topic, state in (broker.get("state") or {}).items():
        yield (
            f"state     {topic}: {state['keys']:,} keys, {state['bytes'] / 2**20:,.1f} MiB; "
            "{without_key:,} messages without their key, {unreadable_expiry:,} with an unreadable expiry, "
            "{refused:,} refused".format_map(state)
        )
    yield from _sources(broker, "")
    yield from _left_out(broker)
    yield f"position  {broker['position']}"
    yield (
        "messages  {messages_in:,} in, {messages_out:,} out, "
        "{rejected:,} rejected, {refused:,} refused, {duplicates:,} duplicates"
    ).format_map(broker)


def _left_out(broker: Json) -> Iterator[str]:
    for child in broker["children"]:
        if count := (child.get("link") or {}).get("left_out"):
            yield one_line(
                f"LEFT OUT  {count:,} messages, such as JSON, that {child['name']} is too old to take"
            )
        yield from _left_out(child)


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
