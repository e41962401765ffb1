"""Copies a data directory, whether or not a broker is using it."""

import os
import shutil
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from ..common.errors import ConfigError
from .directory import UNFINISHED_BACKUP
from .integrity import Marker, StorageError
from .schema import beside, connect_read_only, sync_folder

STEP = 4 << 20  # bytes between two reports of progress


class FileSnapshot:
    """One SQLite file as it is now. Later commits do not show in it, and are not held up by it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._marker = Marker(path).read()  # first, so that it is not ahead of the snapshot
        modified, had_wal = path.stat().st_mtime_ns, beside(path, "-wal").exists()
        with _naming(path):
            self._sql = connect_read_only(path)
            self._sql.execute("BEGIN")
            [self._page_size] = self._sql.execute("PRAGMA page_size").fetchone()
            self.size: int = self._page_size * self._sql.execute("PRAGMA page_count").fetchone()[0]
        # A file without a WAL is read without any lock, so a broker that starts may change it.
        self._unlocked_since = None if had_wal and beside(path, "-wal").exists() else modified

    def close(self) -> None:
        self._sql.close()

    def copy_to(
        self,
        folder: Path,
        progress: Callable[[int], object],
        amend: Callable[[sqlite3.Connection], None] | None,
    ) -> None:
        """Writes the copy. `progress` gets the bytes of each step, and `amend` may change the result."""
        left = self.size

        def report(status: int, pages_left: int, pages: int) -> None:
            nonlocal left
            progress(left - pages_left * self._page_size)
            left = pages_left * self._page_size

        (path := folder / self.path.name).touch(0o600)
        with _naming(self.path), closing(sqlite3.connect(path, isolation_level=None)) as copy:
            copy.execute("PRAGMA journal_mode = OFF")  # a copy that fails is thrown away
            self._sql.backup(copy, pages=STEP // self._page_size, progress=report)
            if amend:
                amend(copy)
        if self._unlocked_since not in (None, self.path.stat().st_mtime_ns):
            raise StorageError(f"{self.path.name} was changed by a broker that has just started; try again")
        if self._marker:  # if the original has lost commits, a check of the copy must show that too
            (marker := Marker(path)).path.touch(0o600)
            marker.write(self._marker)
            marker.close()


@contextmanager
def new_backup(target: Path) -> Iterator[Path]:
    """Yields a private folder to fill. Its files become those of the target only if the block succeeds.

    The folder lies inside the target, which may be a mount point. While it exists, no broker starts there.
    """
    existed, staging = target.exists(), target / UNFINISHED_BACKUP
    if existed and any(target.iterdir()):
        raise ConfigError(f"{target} is not empty")
    target.mkdir(0o700, parents=True, exist_ok=True)
    target.chmod(0o700)
    staging.mkdir()  # of two backups at once, the second fails here
    moved = []
    try:
        sync_folder(target)
        yield staging
        for file in list(staging.iterdir()):
            with file.open("rb") as opened:
                os.fsync(opened)
            moved.append(file.rename(target / file.name))
        sync_folder(target)
    except BaseException:
        for file in moved:
            file.unlink()
        shutil.rmtree(staging)
        if not existed:
            target.rmdir()
        raise
    staging.rmdir()
    sync_folder(target)
    sync_folder(target.absolute().parent)


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        raise StorageError(f"{path.name} could not be copied: {error}") from None
