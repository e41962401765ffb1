"""The command `seshat-broker whoami`."""

from collections.abc import Iterable

import click

from ..connecting import Target, client_options
from ..listing import Json, show, table
from ..options import json_option


@click.command()
@json_option
@client_options
def command(as_json: bool, target: Target) -> None:
    """Show the user's grants at a broker."""
    show([target.connect().call("whoami")], as_json, _lines)


def _lines(answers: Iterable[Json]) -> list[str]:
    [me] = answers
    rows = [
        ("user", me["user"] or "anybody, as the broker has no users"),
        *((key, ", ".join(me[key]) or "nothing") for key in ("publish", "subscribe")),
        ("restrict", me.get("restrict") or "none"),
        *((key, "yes" if me[key] else "no") for key in ("link", "admin") if key in me),
    ]
    return table(("broker", me["broker"]), rows)
