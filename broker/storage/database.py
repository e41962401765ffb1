"""One SQLite file, worked on by a thread of its own, one piece of work after another."""

import asyncio
import sqlite3
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Concatenate, ParamSpec, TypeVar

from ..common.errors import ConfigError, describe
from .schema import Schema, UnfitError, connect

P = ParamSpec("P")
T = TypeVar("T")

DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


class StorageError(Exception):
    """Something could not be stored, or read back."""


class DamageError(StorageError):
    """Trying again will not help."""


class Database:
    """Work starts in the order of the calls, whether or not their results are awaited."""

    def __init__(self, path: Path, schema: Schema) -> None:
        self.path = path
        self._schema = schema
        self._thread = ThreadPoolExecutor(1, thread_name_prefix=path.name)
        self._connection: sqlite3.Connection | None = None

    async def open(self) -> None:
        try:
            await self._in_thread(self._connect)
        except UnfitError as error:
            raise ConfigError(f"data_dir: {self.path} {error}") from None
        except sqlite3.Error as error:
            verdict = "is damaged, or is not this broker's" if is_damage(error) else "cannot be opened"
            raise ConfigError(f"data_dir: {self.path} {verdict} ({error}); it was left as it is") from None
        except OSError as error:
            raise ConfigError(f"data_dir: {describe(error)}") from None

    async def close(self) -> None:
        """Finishes the work that is queued."""
        await self._in_thread(self._disconnect)
        self._thread.shutdown()

    def run(
        self, work: Callable[Concatenate[sqlite3.Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> asyncio.Future[T]:
        """Calls `work(connection, ...)` in one transaction. With the result, what it wrote is on disk."""

        def transact(connection: sqlite3.Connection) -> T:
            connection.execute("BEGIN")
            result = work(connection, *args, **kwargs)
            connection.commit()
            return result

        return self.run_bare(transact)

    def run_bare(self, work: Callable[[sqlite3.Connection], T]) -> asyncio.Future[T]:
        """For work that cannot be in a transaction, such as a checkpoint."""
        return self._in_thread(lambda: self._guarded(work))

    def _in_thread(self, work: Callable[[], T]) -> asyncio.Future[T]:
        return asyncio.get_running_loop().run_in_executor(self._thread, work)

    def _connect(self) -> None:
        self._connection = connect(self.path, self._schema)

    def _disconnect(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def _guarded(self, work: Callable[[sqlite3.Connection], T]) -> T:
        if not (connection := self._connection):
            raise StorageError(f"{self.path.name} is closed")
        try:
            return work(connection)
        except sqlite3.Error as error:
            with suppress(sqlite3.Error):
                connection.rollback()
                # On a full disk the WAL is what cannot grow, and only a checkpoint lets it be reused.
                connection.execute("PRAGMA wal_checkpoint(PASSIVE)")
            raise (DamageError if is_damage(error) else StorageError)(f"{self.path.name}: {error}") from None
        except OSError as error:
            raise StorageError(describe(error)) from None
        finally:
            with suppress(sqlite3.Error):
                connection.rollback()


def is_damage(error: sqlite3.Error) -> bool:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF in DAMAGE
