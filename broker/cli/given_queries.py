"""The queries that a command is given: as arguments, and in files."""

from collections.abc import Iterator, Sequence

import click

from seshat.filters.encoding import decode_file

query_files_option = click.option(
    "-f",
    "--file",
    "query_files",
    multiple=True,
    metavar="QUERYFILE",
    help="Queries, one a line; # starts a comment line.",
)


def given_queries(arguments: Sequence[str], files: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Yield where each query was given, and its text."""
    for number, text in enumerate(arguments, 1):
        yield f"query {number}" if len(arguments) > 1 else "query", text
    for path in files:
        try:
            with click.open_file(path, "rb") as file:
                lines = decode_file(file.read()).split("\n")
        except ValueError as error:
            raise click.ClickException(f"{path}: {error}") from None
        for number, line in enumerate(lines, 1):
            if line.strip() and not line.lstrip().startswith("#"):
                yield f"{path}:{number}", line.rstrip()
