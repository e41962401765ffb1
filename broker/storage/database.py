"""Access to one SQLite file from the event loop."""

import asyncio
import shlex
import sqlite3
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Concatenate, ParamSpec, TypeVar

from ..common.errors import BrokerError, ConfigError, describe, one_line
from ..common.logger import logger
from .integrity import READ_ERRORS, DamageError, Marker, StorageError, commit_count, is_damage
from .schema import NewerFormatError, Schema, connect

P = ParamSpec("P")
T = TypeVar("T")

MAX_DAMAGE_LINES = 20


class Database:
    """A SQLite file with a thread of its own. Work runs in the order of the calls, awaited or not."""

    def __init__(self, path: Path, schema: Schema) -> None:
        self.path = path
        self.marker = Marker(path)
        self.damage: list[str] = []  # the damage that has been found since the file was opened
        self.remedy = f"run `seshat-broker check {shlex.quote(str(path.parent))}`"
        self._schema = schema
        self._thread = ThreadPoolExecutor(1, thread_name_prefix=path.name)
        self._connection: sqlite3.Connection | None = None
        self._commits: int | None = None

    async def open(self) -> None:
        try:
            await self._in_thread(self._connect)
        except NewerFormatError as error:
            raise ConfigError(f"data_dir: {self.path} {error}; if none wrote it, {self.remedy}") from None
        except READ_ERRORS as error:
            verdict = "is damaged, or is not this broker's" if is_damage(error) else "cannot be opened"
            raise self.refusal(f"{verdict} ({error})") from None
        except OSError as error:
            raise ConfigError(f"data_dir: {describe(error)}") from None

    def refusal(self, verdict: str) -> ConfigError:
        """Returns the error that stops a broker from starting with this file."""
        return ConfigError(f"data_dir: {self.path} {one_line(verdict)}; it was left as it is: {self.remedy}")

    def report_damage(self, reason: str) -> None:
        """Logs damage, and keeps it for the broker's status. Any thread may call it."""
        if reason not in self.damage and len(self.damage) < MAX_DAMAGE_LINES:
            self.damage.append(reason)
            logger.error("a file is damaged", file=str(self.path), reason=reason, remedy=self.remedy)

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
            changes = connection.total_changes
            result = work(connection, *args, **kwargs)
            if self._commits is None or connection.total_changes == changes:
                connection.commit()
            else:
                connection.execute("UPDATE commits SET count = ?", [self._commits + 1])
                connection.commit()
                self._commits += 1
                self.marker.write(self._commits.to_bytes(8))
            return result

        return self.run_without_transaction(transact)

    def run_without_transaction(self, work: Callable[[sqlite3.Connection], T]) -> asyncio.Future[T]:
        """Calls `work(connection)` outside a transaction, as some pragmas require."""
        return self._in_thread(lambda: self._guarded(work))

    def checkpoint_later(self) -> None:
        """Queues a checkpoint, which copies the WAL into the file. If that fails, the WAL keeps its pages."""
        self._thread.submit(self._guarded, lambda sql: sql.execute("PRAGMA wal_checkpoint").fetchall())

    def _in_thread(self, work: Callable[[], T]) -> asyncio.Future[T]:
        return asyncio.get_running_loop().run_in_executor(self._thread, work)

    def _connect(self) -> None:
        self._connection = connect(self.path, self._schema)
        self._commits = commit_count(self._connection)

    def _disconnect(self) -> None:
        self.marker.close()
        if self._connection:
            self._connection.close()
            self._connection = None

    def _guarded(self, work: Callable[[sqlite3.Connection], T]) -> T:
        if not (connection := self._connection):
            raise StorageError(f"{self.path.name} is closed")
        try:
            return work(connection)
        except DamageError as error:
            self.report_damage(str(error))
            raise
        except READ_ERRORS as error:
            if is_damage(error):
                self.report_damage(str(error))
                raise DamageError(f"{self.path.name} is damaged ({error})") from None
            with suppress(sqlite3.Error):
                connection.rollback()
                # On a full disk the WAL is what cannot grow, and only a checkpoint lets it be reused.
                connection.execute("PRAGMA wal_checkpoint(PASSIVE)")
            raise StorageError(f"{self.path.name}: {error}") from None
        except OSError as error:
            raise StorageError(describe(error)) from None
        finally:
            with suppress(sqlite3.Error):
                connection.rollback()


async def for_client(work: Awaitable[T]) -> T:
    """Awaits work for a client's request, and turns a failure of the disk into that client's error."""
    try:
        return await work
    except StorageError as error:
        raise BrokerError("storage", str(error)) from None


async def at_start(work: Awaitable[T]) -> T:
    """Awaits work that the broker cannot start without, and turns a failure of the disk into ConfigError."""
    try:
        return await work
    except StorageError as error:
        raise ConfigError(
            f"data_dir: {error}; it was left as it is: run `seshat-broker check` on it"
        ) from None
