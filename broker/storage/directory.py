"""The data directory. It has one broker at a time."""

import os
from pathlib import Path

from ..common.errors import ConfigError, describe
from .database import Database
from .schema import Schema, sync_folder

LOCK = "lock"
UNFINISHED_BACKUP = "unfinished-backup"  # a folder that exists until a backup is whole


def require_finished(path: Path) -> None:
    if (path / UNFINISHED_BACKUP).exists():
        raise ConfigError(
            f"data_dir: {path} is a backup that was never finished; delete it, and make another"
        )


class DataDir:
    """A data directory: its lock, and the SQLite files that are open in it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock: int | None = None
        self._databases: list[Database] = []

    @property
    def damage(self) -> str | None:
        """Says in which files this broker has found damage, and what to do. None if it has found none."""
        files = ", ".join(database.path.name for database in self._databases if database.damage)
        return f"found in {files}; run `seshat-broker check` on the data directory" if files else None

    def open(self) -> None:
        """Creates the directory if it is missing, and locks it until `unlock` or the end of the process."""
        import fcntl

        try:
            if not self.path.exists():
                self.path.mkdir(0o700, parents=True, exist_ok=True)  # it will hold everybody's messages
                sync_folder(self.path.parent)
            if not self.path.is_dir():
                raise ConfigError(f"data_dir: {self.path} is not a directory")
            require_finished(self.path)
            self._lock = os.open(self.path / LOCK, os.O_RDWR | os.O_CREAT, 0o644)
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise ConfigError(f"data_dir: {self.path} is in use by another broker") from None
        except OSError as error:
            raise ConfigError(f"data_dir: {describe(error)}") from None

    async def database(self, schema: Schema) -> Database:
        """Opens one of its files, which then stays open until the directory is closed."""
        path = self.path / schema.file
        if database := next((each for each in self._databases if each.path == path), None):
            return database
        self._databases.append(database := Database(path, schema))
        try:
            await database.open()
        except ConfigError:
            self._databases.remove(database)
            await database.close()
            raise
        return database

    async def close(self) -> None:
        while self._databases:
            await self._databases.pop().close()
        self.unlock()

    def unlock(self) -> None:
        if self._lock is not None:
            os.close(self._lock)
            self._lock = None
