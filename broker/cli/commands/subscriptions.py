"""The command `seshat-broker subscriptions`."""

from collections.abc import Iterable

import click

from ..connecting import Target, client_options
from ..costs import COST_HEADINGS, cost_cells, costliest, extent_options
from ..listing import Json, full_name, show, table, written
from ..options import json_option, owner_option


@click.command()
@click.option("--client", metavar="ID", help="Only those of this client.")
@extent_options
@owner_option
@json_option
@client_options
def command(
    client: str | None, limit: int, everything: bool, owner: str | None, as_json: bool, target: Target
) -> None:
    """List the subscriptions, the costliest first.

    SECONDS is the time spent on matching it. BACKLOG is how many positions it lags behind the broker, and
    PENDING how many bytes wait for its client to read them.
    """
    found = costliest(
        target.connect(), "subscriptions.list", None if everything else limit, user=owner, client=client
    )
    show(found, as_json, _lines)


def _lines(found: Iterable[Json]) -> list[str]:
    rows = ((full_name(item), _holder(item), *cost_cells(item), written(item)) for item in found)
    return table(("NAME", "CLIENT", *COST_HEADINGS, "QUERY"), rows)


def _holder(subscription: Json) -> str:
    notes = [] if subscription["kind"] == "client" else [subscription["kind"]]
    if subscription["isolated"]:
        notes.append("isolated")
    return (subscription["client"] or "-") + (f" ({', '.join(notes)})" if notes else "")
