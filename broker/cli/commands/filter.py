"""The command `seshat-broker filter`, and the warnings with which it ends."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from io import BufferedWriter, FileIO
from itertools import islice

import click

from seshat.filters import QueryError
from seshat.filters.batch import Batch
from seshat.filters.encoding import decode_file
from seshat.filters.errors import abridge
from seshat.filters.index import Index
from seshat.filters.syntax import parse

from ...input import InputOptions
from ...input.files import map_batches
from ..inputs import Inputs
from ..options import day_first_option, files_argument, input_options, sql_option
from ..terminal import report

MAX_WARNINGS = 10  # of each kind
SAMPLE = 256 << 10
MAX_MESSAGES = 100  # in which paths are looked for
MAX_QUERIES = 1000

_NAME = r"""<(?:[\w.-]++:)?([\w.-]++)|\s(?:[\w.-]++:)?([\w.-]++)\s*+=\s*+["']"""
_SLASHED_DATE = rb"/\d\d?\\?/\d{4}"  # JSON may have a backslash before each slash
_DAY_SECOND = rb"/(?:1[3-9]|[23]\d)\\?/\d{4}"


@click.command(short_help="Print the messages of files that match, with no broker.")
@click.option(
    "-e", "--query", "queries", multiple=True, metavar="QUERY", help="A query. Any of several may match."
)
@click.option(
    "-f",
    "--file",
    "query_files",
    multiple=True,
    metavar="QUERYFILE",
    help="Queries, one a line; # starts a comment line.",
)
@click.option("-c", "--count", is_flag=True, help="Print only how many messages match.")
@click.option("-v", "--invert", is_flag=True, help="Take the messages that do not match.")
@sql_option
@day_first_option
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
    day_first: bool,
    threads: int,
    input_options: InputOptions,
    files: tuple[str, ...],
) -> None:
    """Print each message of the files, or of standard input, that matches a query.

    The exit status is 0 if a message matched, 1 if none did, and 2 after any error.
    """
    if not queries and not query_files:
        raise click.UsageError("give a query, as in: filter -e 'Price > 100' quotes.xml")
    index = Index(day_first, keep_samples=True)
    for where, text in _queries(queries, query_files):
        try:
            index.add(parse(text, sql=sql, day_first=day_first))
        except QueryError as error:
            raise click.ClickException(f"{where}: {error}") from None
    if not index:
        report("warning: there is no query, so nothing matches")
    mismatches = MismatchWarnings()

    def select(batch: Batch) -> tuple[Batch, int, bytes]:
        matched = index.select_any(batch)
        chosen = batch.without(matched) if invert else batch.take(matched)
        return batch, len(chosen), b"" if count else chosen.lines()

    output = BufferedWriter(FileIO(1, "w", closefd=False))  # even under PYTHONUNBUFFERED, no write is partial
    inputs, total, on_terminal = Inputs(files, input_options, index.names), 0, output.isatty()
    for batch, chosen, lines in inputs.read(partial(map_batches, work=select, threads=threads)):
        mismatches.note(batch)
        total += chosen
        if lines:
            if on_terminal:
                inputs.progress.clear()
            output.write(lines)
            output.flush()
    if count:
        print(total, flush=True)
    for warning in mismatches.warnings(index, matched=total > 0 or invert):
        report(f"warning: {warning}")
    raise click.exceptions.Exit(2 if inputs.failed else 0 if total else 1)


def _queries(given: Sequence[str], files: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Yield where each query was given, and its text."""
    for number, text in enumerate(given, 1):
        yield f"query {number}" if len(given) > 1 else "query", text
    for path in files:
        try:
            with click.open_file(path, "rb") as file:
                lines = decode_file(file.read()).split("\n")
        except ValueError as error:
            raise click.ClickException(f"{path}: {error}") from None
        for number, line in enumerate(lines, 1):
            if line.strip() and not line.lstrip().startswith("#"):
                yield f"{path}:{number}", line.rstrip()


class MismatchWarnings:
    """Warns of fields that never occurred, of values that could not be read, and of dates in doubt.

    It keeps ever rarer samples of the input, in which to look for the name that was meant.
    """

    def __init__(self) -> None:
        self._samples: list[bytes] = []
        self._sampled = self._passed = 0  # bytes
        self._first: list[bytes] = []  # whole messages

    def note(self, batch: Batch) -> None:
        start, end = batch.bounds[0], batch.bounds[-1]
        if self._passed < SAMPLE:
            count = min(len(batch), MAX_MESSAGES - len(self._first))
            self._first += [batch[at] for at in range(count) if batch.bounds[2 * at] - start < SAMPLE]
        if self._sampled < SAMPLE or self._passed >> self._sampled // SAMPLE > SAMPLE:
            self._samples.append(bytes(batch.data[start : min(end, start + SAMPLE)]))
            self._sampled += len(self._samples[-1])
        self._passed += end - start

    def warnings(self, index: Index, *, matched: bool) -> Iterator[str]:
        if not self._samples:
            return
        if missing := index.unseen_names():
            yield from self._missing(missing)
        elif not matched:
            yield from islice(self._misplaced(index), MAX_WARNINGS)
        if samples := index.samples():
            yield from islice(self._unreadable(index, samples), MAX_WARNINGS)
        if any(re.search(_SLASHED_DATE, message) for message in self._first):
            yield from islice(self._date_order(index), MAX_WARNINGS)

    def _date_order(self, index: Index) -> Iterator[str]:
        from seshat.filters.inspect.date_order import date_order_warnings

        confirmed = any(re.search(_DAY_SECOND, sample) for sample in self._samples)
        queries = islice(index, MAX_QUERIES)
        return date_order_warnings(queries, self._first, index.day_first, confirmed=confirmed)

    def _unreadable(self, index: Index, samples: list[bytes]) -> Iterator[str]:
        from seshat.filters.inspect.mistakes import unreadable_values

        for field, value in unreadable_values(list(index), samples, index.day_first).items():
            path = "/".join(step.name for step in field.steps) or "."
            yield f'{path} has values that could not be read for comparing, such as "{abridge(value)}"'

    def _misplaced(self, index: Index) -> Iterator[str]:
        from seshat.filters.inspect.mistakes import misplaced

        for path, meant in misplaced(islice(index, MAX_QUERIES), self._first):
            yield f"the first messages have no field {abridge(path, 100)}; did you mean {meant}?"

    def _missing(self, names: list[str]) -> Iterator[str]:
        from seshat.filters.inspect import near_name

        text = b"".join(self._samples).decode(errors="replace")
        known = {element or attribute for element, attribute in set(re.findall(_NAME, text))}
        for name in names[:MAX_WARNINGS]:
            near = near_name(name, known)
            yield f"no message has a field {name}" + (f"; did you mean {near}?" if near else "")
        if len(names) > MAX_WARNINGS:
            yield f"more fields that no message has: {len(names) - MAX_WARNINGS:,}"
