"""The command `seshat-broker current`."""

import sys
from contextlib import suppress

import click

from ...client import Client, Message
from ...common.errors import BrokerError
from ..connecting import Target, client_options, run
from ..options import sql_option, topics_option
from ..selecting import csv_header, csv_rows, output_option, select_option, selection_of
from ..terminal import report


@click.command(short_help="Print the current messages of keyed topics that match.")
@click.argument("query")
@topics_option
@sql_option
@select_option
@output_option
@client_options
def command(
    query: str, topic: str, sql: bool, select: str | None, output: str | None, target: Target
) -> None:
    """Print the latest message of each key, if it matches the query, and exit.

    The exit status is 0 if a message matched, 1 if none did, and 2 after any error.
    """
    selection, client, stdout = selection_of(select, output), target.make(Client), sys.stdout.buffer

    def render(messages: list[Message]) -> bytes:
        bodies = [message.body for message in messages]
        return csv_rows(bodies) if output == "csv" else b"\n".join([*bodies, b""])

    async def copy() -> int:
        async with client:
            count, snapshot = 0, await client._snapshot(query, topic, sql, select)
            if selection and output == "csv":
                stdout.write(csv_header(selection.keys))
            async for messages in snapshot.pages():
                stdout.write(render(messages))
                count += len(messages)
            if not count:
                await _report_misspelt_fields(client, query, topic, sql)
        return count

    matched = run(copy())
    stdout.flush()
    sys.exit(0 if matched else 1)


async def _report_misspelt_fields(client: Client, query: str, topic: str, sql: bool) -> None:
    """Ask for the hints that a subscriber gets unasked, as a snapshot may end before they come."""
    with suppress(BrokerError):  # the snapshot is complete, so a missing hint must not fail the command
        for field in (await client.call("check", query=query, topic=topic, sql=sql))["unknown"]:
            report(f"unknown-field: no recent message has {field['name']}; did you mean {field['near']}?")
