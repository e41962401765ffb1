"""The command `seshat-broker filter`."""

from functools import partial
from io import BufferedWriter, FileIO

import click

from seshat.filters import QueryError
from seshat.filters.batch import Batch
from seshat.filters.index import Index
from seshat.filters.scan import NOT_COMPILED, SCANNER
from seshat.filters.syntax import parse

from ...input import InputOptions
from ...input.files import map_batches
from ..given_queries import given_queries, query_files_option
from ..inputs import Inputs
from ..mismatches import MismatchWarnings, needs_json
from ..options import day_first_option, files_argument, input_options, now_option, sql_option, time_of
from ..selecting import csv_header, csv_rows, output_option, select_option, selection_of
from ..terminal import report


@click.command(short_help="Print the messages of files that match, with no broker.")
@click.option(
    "-e", "--query", "queries", multiple=True, metavar="QUERY", help="A query. Any of several may match."
)
@query_files_option
@click.option("-c", "--count", is_flag=True, help="Print only how many messages match.")
@click.option("-v", "--invert", is_flag=True, help="Take the messages that do not match.")
@sql_option
@select_option
@output_option
@day_first_option
@now_option
@click.option(
    "--threads", type=click.IntRange(1, 256), default=1, metavar="N", help="Work in N threads. Order is kept."
)
@input_options
@files_argument
def command(
    queries: tuple[str, ...],
    query_files: tuple[str, ...],
    count: bool,
    invert: bool,
    sql: bool,
    select: str | None,
    output: str | None,
    day_first: bool,
    now: str | None,
    threads: int,
    input_options: InputOptions,
    files: tuple[str, ...],
) -> None:
    """Print each message of the files, or of standard input, that matches a query.

    The exit status is 0 if a message matched, 1 if none did, and 2 after any error.
    """
    if not queries and not query_files:
        raise click.UsageError("give a query, as in: filter -e 'Price > 100' quotes.xml")
    index, time = Index(day_first, keep_samples=True), time_of(now, day_first)
    for where, text in given_queries(queries, query_files):
        try:
            index.add(parse(text, sql=sql, day_first=day_first))
        except QueryError as error:
            raise click.ClickException(f"{where}: {error}") from None
    if SCANNER != "compiled":
        report(f"warning: {NOT_COMPILED}")
    if not index:
        report("warning: there is no query, so nothing matches")
    selection, mismatches = selection_of(select, output, day_first), MismatchWarnings()

    def choose(batch: Batch) -> tuple[Batch, int, bytes]:
        batch.time = time
        matched = index.select_any(batch)
        chosen = batch.without(matched) if invert else batch.take(matched)
        if count or not chosen:
            return batch, len(chosen), b""
        shown = selection.apply(chosen) if selection else chosen
        return batch, len(chosen), csv_rows(shown) if output == "csv" else shown.lines()

    stdout = BufferedWriter(FileIO(1, "w", closefd=False))  # even under PYTHONUNBUFFERED, no write is partial
    inputs, total, on_terminal = Inputs(files, input_options, index.names), 0, stdout.isatty()
    if selection and output == "csv" and not count:
        stdout.write(csv_header(selection.keys))
        stdout.flush()
    for batch, chosen, lines in inputs.read(partial(map_batches, work=choose, threads=threads)):
        mismatches.note(batch)
        total += chosen
        if lines:
            if on_terminal:
                inputs.progress.clear()
            stdout.write(lines)
            stdout.flush()
    if count:
        print(total, flush=True)
    for warning in mismatches.warnings(index, matched=total > 0 or invert):
        report(f"warning: {warning}")
    if selection and total and not count:
        for warning in mismatches.missing(selection.index.unseen_names(), "match"):
            report(f"warning: --select: {warning}")
    shows_records = on_terminal and total and not (count or selection)
    if inputs.converted_json and (shows_records or needs_json(index)):
        report("note: this JSON was converted to XML; --format json keeps it, with its dotted and @ names")
    raise click.exceptions.Exit(2 if inputs.failed else 0 if total else 1)
