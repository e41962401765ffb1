"""The command `seshat-broker topics`."""

from collections.abc import Iterable

import click

from ..connecting import Target, client_options
from ..listing import Json, figure, show, table
from ..options import json_option


@click.command()
@json_option
@client_options
def command(as_json: bool, target: Target) -> None:
    """List the topics, with their messages, rates and keys.

    MESSAGES counts from the broker's start. A child has only those that its parent has sent it.
    """
    show(target.connect().call("topics.list")["items"], as_json, _lines)


def _lines(found: Iterable[Json]) -> list[str]:
    rows = ((item["name"], *(figure(item[key]) for key in ("messages", "rate", "keys"))) for item in found)
    return table(("TOPIC", "MESSAGES", "MESSAGES/S", "KEYS"), rows)
