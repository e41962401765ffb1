"""The command `seshat-broker fields`."""

import json
from itertools import chain, islice

import click

from seshat.filters.inspect import FieldSummary, Survey, tabulate

from ...input import InputOptions
from ..connecting import Target, client_options
from ..inputs import Inputs
from ..options import day_first_option, files_argument, input_options, json_option, limit_option
from ..terminal import report


@click.command(short_help="List the fields of files or of a live stream.")
@day_first_option
@limit_option
@json_option
@input_options
@client_options
@files_argument
def command(
    day_first: bool,
    limit: int | None,
    as_json: bool,
    input_options: InputOptions,
    target: Target,
    files: tuple[str, ...],
) -> None:
    """List each field's path, types, count and samples, for the files or standard input.

    With --broker, list those that were seen lately on its stream. A query can use a path or its last name.
    """
    if target.addresses:
        if files or day_first or limit is not None or input_options != InputOptions():
            raise click.UsageError("--broker takes no FILE, and no options for reading one")
        _show(target.connect().call("fields")["items"], as_json)
        return
    if target.user or target.tls:
        raise click.UsageError("--user and the TLS options need --broker")
    inputs, survey = Inputs(files, input_options), Survey(day_first)
    try:
        for message in islice(chain.from_iterable(inputs), limit):
            survey.add(message)
    finally:  # Ctrl-C is how an endless pipe ends
        inputs.progress.clear()
        if survey.messages or not inputs.failed:
            _show(survey.rows(), as_json)
    if survey.incomplete:
        report("warning: some fields are not listed, as there are too many or their paths are too long")
    raise click.exceptions.Exit(2 if inputs.failed else 0)


def _show(rows: list[FieldSummary], as_json: bool) -> None:
    if rows:
        click.echo("\n".join(map(json.dumps, rows) if as_json else tabulate(rows)))
    else:
        report("warning: no message has been seen, so there are no fields")
