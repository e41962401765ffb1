"""Access to one SQLite file from the event loop, and the errors of storage."""

import asyncio
import sqlite3
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Concatenate, ParamSpec, TypeVar

from ..common.errors import BrokerError, ConfigError, describe
from .schema import Schema, UnusableFileError, connect

P = ParamSpec("P")
T = TypeVar("T")

DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


class StorageError(Exception):
    """Something could not be stored, or read back."""


class DamageError(StorageError):
    """Stored data is corrupt, so trying again will not help."""


class Database:
    """A SQLite file with a thread of its own. Work runs in the order of the calls, awaited or not."""

    def __init__(self, path: Path, schema: Schema) -> None:
        self.path = path
        self._schema = schema
        self._thread = ThreadPoolExecutor(1, thread_name_prefix=path.name)
        self._connection: sqlite3.Connection | None = None

    async def open(self) -> None:
        try:
            await self._in_thread(self._connect)
        except UnusableFileError as error:
            raise ConfigError(f"data_dir: {self.path} {error}") from None
        except sqlite3.Error as error:
            verdict = "is damaged, or is not this broker's" if is_damage(error) else "cannot be opened"
            raise ConfigError(f"data_dir: {self.path} {verdict} ({error}); it was left as it is") from None
        except OSError as error:
            raise ConfigError(f"data_dir: {describe(error)}") from None

    async def close(self) -> None:
        """Closes the file, after the work that is queued."""
        await self._in_thread(self._disconnect)
        self._thread.shutdown()

    def run(
        self, work: Callable[Concatenate[sqlite3.Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> asyncio.Future[T]:
        """Calls `work(connection, ...)` in one transaction. Its result comes once that is on disk."""

        def transact(connection: sqlite3.Connection) -> T:
            connection.execute("BEGIN")
            result = work(connection, *args, **kwargs)
            connection.commit()
            return result

        return self.run_bare(transact)

    def run_bare(self, work: Callable[[sqlite3.Connection], T]) -> asyncio.Future[T]:
        """Calls `work(connection)` outside a transaction, as some pragmas require."""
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


async def for_client(work: Awaitable[T]) -> T:
    """Awaits work for a client's request, and turns a failure of the disk into that client's error."""
    try:
        return await work
    except StorageError as error:
        raise BrokerError("storage", str(error)) from None


async def at_start(work: Awaitable[T]) -> T:
    """Awaits work that the broker cannot start without."""
    try:
        return await work
    except StorageError as error:
        raise ConfigError(f"data_dir: {error}; it was left as it is") from None
