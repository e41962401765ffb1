"""The command `seshat-broker check`."""

import shlex
import sqlite3
from contextlib import ExitStack
from pathlib import Path

import click

from ...common.errors import one_line
from ...durable.name import SCHEMA as DURABLE
from ...groups.store import SCHEMA as GROUPS
from ...log.sqlite.salvage import LogCheck
from ...saved.salvage import SavedCheck
from ...sources.file import SCHEMA as SOURCES
from ...storage import DataDir, StorageError
from ...storage.directory import require_finished
from ...storage.salvage import FileCheck


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option(
    "--salvage",
    "new_folder",
    metavar="NEW_DIR",
    type=click.Path(file_okay=False, path_type=Path),
    help="Copy all that can be read into this new data directory, and say what was lost.",
)
def command(folder: Path, new_folder: Path | None) -> None:
    """Verify a data directory, without changing it.

    The exit status is 1 if there is damage, and 0 if there is none or it has been salvaged.
    """
    require_finished(folder)
    with ExitStack() as stack:
        if new_folder:
            if new_folder.exists() and any(new_folder.iterdir()):
                raise click.ClickException(f"{new_folder} is not empty")
            _lock(folder, stack)  # a running broker would go on to store what the copy lacks
        checks = [
            LogCheck(folder),
            FileCheck(folder, DURABLE),
            FileCheck(folder, GROUPS),
            SavedCheck(folder),
            FileCheck(folder, SOURCES),
        ]
        if not (checks := [check for check in checks if check.path.exists()]):
            raise click.ClickException(f"{folder} is not a data directory")
        damaged = [check for check in checks if _report(check)]
        if new_folder:
            _lock(new_folder, stack)
            for check in checks:
                _salvage(check, new_folder)
            click.echo(f"Start the broker with --data-dir {shlex.quote(str(new_folder))}")
        elif damaged:
            salvage = f"seshat-broker check {shlex.quote(str(folder))} --salvage NEW_DIR"
            click.echo(f"To copy all that can be read, stop the broker and run: {salvage}")
            raise click.exceptions.Exit(1)


def _lock(folder: Path, stack: ExitStack) -> None:
    directory = DataDir(folder)
    stack.callback(directory.unlock)
    directory.open()


def _report(check: FileCheck) -> bool:
    """Prints what is wrong with a file, and returns whether anything is."""
    problems = dict.fromkeys(check.problems())
    click.echo(f"{check.path.name}: {'DAMAGED' if problems else 'ok'}")
    for problem in problems:
        click.echo(f"  {one_line(problem)}")
    return bool(problems)


def _salvage(check: FileCheck, new_folder: Path) -> None:
    try:
        losses = check.salvage(new_folder)
    except (sqlite3.Error, StorageError) as error:
        raise click.ClickException(
            f"{check.path.name} could not be salvaged: {one_line(str(error))}"
        ) from None
    click.echo(f"{check.path.name}: {'salvaged in part' if losses else 'copied whole'}")
    for loss in losses:
        click.echo(f"  {one_line(loss)}")
