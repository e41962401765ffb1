"""The options that several commands share. Those for reaching a broker are in `connecting`."""

import functools
import sys
from collections.abc import Callable
from typing import Any, TypeVar

import click

from seshat.filters.values import Value

from ..input import InputOptions
from ..input.options import FORMATS

T = TypeVar("T")

MIN_RATE = 1e-6


def count(text: str) -> int:
    if not str(text).isdecimal():
        raise ValueError(f"expected a whole number, got {text!r}")
    return min(int(text), sys.maxsize)  # the most that islice takes


def rate(text: str) -> float:
    if not float(text) >= MIN_RATE:  # which refuses NaN too
        raise ValueError(f"expected a number above 0, got {text!r}")
    return float(text)


def duration(text: str) -> float:
    from ..config import Duration  # imported late, so that `filter` starts without it

    return Duration.parse(text)


day_first_option = click.option("--day-first", is_flag=True, help="Read 3/10/2014 as the 3rd of October.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, one object a line.")
limit_option = click.option("--limit", type=count, metavar="N", help="Stop after N messages.")
owner_option = click.option("--owner", metavar="USER", help="Another user's; it needs the admin grant.")
sql_option = click.option("--sql", is_flag=True, help="Read each query as an SQL selector.")
topics_option = click.option(
    "--topic",
    multiple=True,
    default=["*"],
    callback=lambda context, option, globs: ",".join(globs),
    metavar="GLOB",
    help="Only from these topics. It may be repeated. Default: all.",
)
files_argument = click.argument("files", nargs=-1, metavar="[FILE]...", type=click.Path(readable=False))

_INPUT_OPTIONS = (
    click.option(
        "--format", type=click.Choice(list(FORMATS)), help="Default: by the file's name, else XML or JSON."
    ),
    click.option(
        "--split", metavar="NAME", help="Take each element of this name, or each item under this key."
    ),
    click.option("--repair", is_flag=True, help="Replace characters that XML forbids by U+FFFD."),
    click.option("--encoding", metavar="NAME", help="The input's encoding, where it cannot be detected."),
    click.option("--separator", metavar="CHAR", help="What separates a table's columns: ',', ';', tab, ..."),
    click.option("--header", type=int, metavar="LINE", help="The line that names the columns; 0 for none."),
    click.option("--decimal", type=click.Choice(["point", "comma"]), help="A table's decimal mark."),
)


def member_options(command: Callable[..., T]) -> Callable[..., T]:
    """Give a command the options for how a member of a group fails: `ack_wait` and `attempts`."""
    wait = "How long a message may go unacknowledged before its next attempt. Default: 30s."
    attempts = "Give a message up after N attempts. Default: 5."
    click.option("--attempts", type=count, metavar="N", help=attempts)(command)
    return click.option("--ack-wait", type=duration, metavar="DURATION", help=wait)(command)


def input_options(command: Callable[..., T]) -> Callable[..., T]:
    """Give a command the input options, which it receives as one argument, `input_options`."""

    @functools.wraps(command)
    def with_options(*args: Any, **values: Any) -> T:
        try:
            options = InputOptions(**{name: values.pop(name) for name in InputOptions.__struct_fields__})
        except ValueError as error:
            raise click.UsageError(f"--{error}") from None
        return command(*args, input_options=options, **values)

    for option in reversed(_INPUT_OPTIONS):
        option(with_options)
    return with_options


now_option = click.option("--now", metavar="TIME", help="What NOW() stands for, in place of the clock.")


def time_of(now: str | None, day_first: bool) -> float | None:
    """Reads the value of `--now` as Unix time."""
    time = None if now is None else Value(now, day_first).unix_time
    if now is not None and time is None:
        raise click.BadParameter(
            "expected a date and a time, such as 2024-05-01T10:00:00Z", param_hint="--now"
        )
    return time
