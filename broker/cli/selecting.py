"""The options `--select` and `--output`, and how a command prints selected fields."""

import csv
import io
import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

import click
import msgspec

if TYPE_CHECKING:
    from seshat.filters.selection import Selection

select_option = click.option(
    "--select", metavar="FIELD,...", help="Give only these fields of each message, as a line of JSON."
)
output_option = click.option(
    "--output", type=click.Choice(["json", "csv"]), help="How to print the selected fields. Default: json."
)

_NUMBER = re.compile(r"[-+]?(?:[0-9]+[.,]?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
_FORMULA = re.compile(r"\s*[-=+@＝＋－＠]|[\t\r]")
_decode_line = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


def selection_of(select: str | None, output: str | None, day_first: bool = False) -> "Selection | None":
    if select is None:
        if output:
            raise click.UsageError("--output needs --select, as in: --select Symbol,Price --output csv")
        return None
    from seshat.filters import QueryError
    from seshat.filters.selection import Selection

    try:
        return Selection(select, day_first)
    except QueryError as error:
        raise click.ClickException(f"--select: {error}") from None


def csv_header(keys: list[str]) -> bytes:
    return _csv([[_inert(key) for key in keys]])


def csv_rows(lines: Iterable[bytes]) -> bytes:
    """Convert lines of selected fields to rows. A list or an object stays JSON within its cell."""
    return _csv([_cell(bytes(value)) for value in _decode_line(line).values()] for line in lines)


def _cell(value: bytes) -> str:
    if value.startswith(b'"'):
        return _inert(msgspec.json.decode(value))
    return "" if value == b"null" else value.decode()


def _inert(text: str) -> str:
    """Keep a spreadsheet from running the text as a formula."""
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def _csv(rows: Iterable[list[str]]) -> bytes:
    written = io.StringIO()
    csv.writer(written, lineterminator="\n").writerows(rows)
    return written.getvalue().encode()
