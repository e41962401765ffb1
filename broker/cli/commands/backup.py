"""The command `seshat-broker backup`."""

import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import click
from tqdm import tqdm

from ...log.sqlite.table import SCHEMA as LOG
from ...log.sqlite.table import mark_as_backup
from ...storage import StorageError
from ...storage.backup import FileSnapshot, new_backup
from ...storage.directory import LOCK, require_finished


@click.command(short_help="Copy a data directory, while its broker runs.")
@click.argument("source", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("target", type=click.Path(file_okay=False, path_type=Path))
def command(source: Path, target: Path) -> None:
    """Copy the data directory SOURCE to TARGET, which must be new or empty. Its broker may go on running.

    To restore, start a broker with TARGET, or a copy of it, as its data directory.
    """
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))  # so that it cleans up
    require_finished(source)
    try:
        with _snapshots(source) as snapshots, new_backup(target) as folder:
            total = sum(snapshot.size for snapshot in snapshots)
            _copy(snapshots, folder, total)
    except StorageError as error:
        raise click.ClickException(f"{error}; no backup was made") from None
    click.echo(f"Copied {total / 1e6:,.1f} MB to {target}")


@contextmanager
def _snapshots(source: Path) -> Iterator[list[FileSnapshot]]:
    """Takes a snapshot of each file. The log's comes last, so it holds all that the others refer to."""
    files = sorted((path for path in source.iterdir() if path.suffix == ".sqlite"), key=_is_log)
    if not (files or (source / LOCK).exists()):
        raise click.ClickException(f"{source} is not a data directory")
    with ExitStack() as stack:
        yield [stack.enter_context(closing(FileSnapshot(path))) for path in files]


def _copy(snapshots: list[FileSnapshot], folder: Path, total: int) -> None:
    with tqdm(total=total, unit="B", unit_scale=True, leave=False, disable=None) as bar:
        for snapshot in snapshots:
            snapshot.copy_to(folder, bar.update, mark_as_backup if _is_log(snapshot.path) else None)


def _is_log(path: Path) -> bool:
    return path.name == LOG.file
