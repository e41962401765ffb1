"""The commands `seshat-broker destinations list` and `destinations test`."""

from collections.abc import Iterable

import click

from seshat.filters.encoding import decode_message

from ...input import InputOptions
from .. import options
from ..connecting import Target, client_options
from ..inputs import Inputs
from ..listing import Json, show, table
from ..options import json_option
from ..terminal import report


@click.group()
def command() -> None:
    """List and test the destinations of saved queries."""


@command.command("list")
@json_option
@client_options
def list_destinations(as_json: bool, target: Target) -> None:
    """Show each destination, and why it is failing if it is."""
    show(target.connect().call("destinations.list")["items"], as_json, _lines)


def _lines(found: Iterable[Json]) -> list[str]:
    return table(
        ("NAME", "KIND", "FAILURE"), ((it["name"], it["kind"], it["failure"] or "-") for it in found)
    )


@command.command("test")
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
    if empty := target.connect().call("destinations.test", name=name, message=message).get("empty"):
        report(f"warning: this message has no value for {', '.join(empty)} in the template")
    click.echo(f"{name} took the match")
