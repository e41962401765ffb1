"""The command `seshat-broker explain`."""

import json
from itertools import chain, islice

import click
import msgspec

from seshat.filters import QueryError
from seshat.filters.inspect import explain
from seshat.filters.scan import parse_message
from seshat.filters.syntax import parse

from ...input import InputOptions
from ..inputs import Inputs
from ..options import (
    day_first_option,
    input_options,
    json_option,
    limit_option,
    now_option,
    sql_option,
    time_of,
)


@click.command(short_help="Show why a query matches a message, or does not.")
@sql_option
@day_first_option
@now_option
@limit_option
@json_option
@input_options
@click.argument("query")
@click.argument("file", default="-", metavar="[FILE]", type=click.Path(readable=False))
def command(
    sql: bool,
    day_first: bool,
    now: str | None,
    limit: int | None,
    as_json: bool,
    input_options: InputOptions,
    query: str,
    file: str,
) -> None:
    """Show each condition, the values found and its verdict, for each message of FILE or standard input.

    The exit status is 0 whatever the verdict, and 2 after any error.
    """
    try:
        tree = parse(query, sql=sql, day_first=day_first)
    except QueryError as error:
        raise click.ClickException(f"query: {error}") from None
    time = time_of(now, day_first)
    inputs, number = Inputs([file], input_options), 0
    for number, message in enumerate(islice(chain.from_iterable(inputs), limit), 1):
        explanation = explain(tree, parse_message(message), day_first, now=time)
        matches = explanation.verdict is True
        inputs.progress.clear()
        if as_json:
            click.echo(
                json.dumps({"message": number, "matches": matches, **msgspec.to_builtins(explanation)})
            )
        else:
            gap, outcome = "\n" if number > 1 else "", "matches" if matches else "does not match"
            click.echo("\n".join([f"{gap}message {number} {outcome}", *explanation.lines()]))
    if inputs.failed:
        raise click.exceptions.Exit(2)
    if not number and limit != 0:
        raise click.ClickException("there is no message to explain")
