"""The command `seshat-broker status`."""

import json
from collections.abc import Iterator
from typing import Any

import click

from ...common.escaping import one_line
from ..connecting import Target, client_options
from ..options import json_option

Json = dict[str, Any]

HEADINGS = ("BROKER", "CLIENTS", "SUBSCRIPTIONS", "IN/S", "OUT/S", "LINK QUERIES", "SHARE", "BACKLOG")


@click.command()
@json_option
@client_options
def command(as_json: bool, target: Target) -> None:
    """Show the tree below a broker.

    SHARE is how much of the root's stream the link to a broker carries, and BACKLOG is how many positions
    that broker lags behind its parent.
    """
    with target.connect() as client:
        tree, stats = client.call("tree"), client.stats()
    status = {**stats, **tree}
    click.echo(json.dumps(status) if as_json else "\n".join([*_tree(status), "", *_summary(status)]))


def _tree(top: Json) -> Iterator[str]:
    rows = [HEADINGS, *_rows(top, "", "")]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for name, *figures in rows:
        yield "  ".join([name.ljust(widths[0]), *map(str.rjust, figures, widths[1:])]).rstrip()


def _summary(status: Json) -> Iterator[str]:
    if parent := status.get("parent"):
        state = "connected" if parent["connected"] else "NOT CONNECTED"
        yield f"parent    {parent['address']}, root {state}, queries registered: {parent['queries']:,}"
    if log := status.get("log"):
        yield f"log       the last {log['seconds']:,.0f} s, {log['bytes'] / 2**20:,.1f} MiB ({log['kind']})"
    yield from _sources(status, "")
    yield f"position  {status['position']}"
    yield (
        "messages  {messages_in:,} in, {messages_out:,} out, "
        "{rejected:,} rejected, {refused:,} refused, {duplicates:,} duplicates"
    ).format_map(status)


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
