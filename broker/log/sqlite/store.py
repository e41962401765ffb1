"""Stores the log's records in `log.sqlite`, and keeps that file from filling its disk."""

import shutil
import sqlite3
from collections.abc import Awaitable, Callable
from typing import NoReturn, TypeVar

import msgspec
from msgspec.structs import replace

from ...common.logger import logger
from ...storage import DamageError, DataDir, StorageError
from ...storage.integrity import MAX_KEY
from ..interface import PAGE_SIZE
from ..stored import Header, LogRecord, LostHeader, Store
from .compression import LARGE_BODY
from .table import SCHEMA, RecordTable, is_backup, lost_until_now

T = TypeVar("T")

WAL_SIZE = 8 << 20
SPARE = 32 << 20  # while messages come, so much free space is left in the file for them
RESERVE = 1 << 20  # of the disk, which is kept free for evicting
VACUUM = 8 << 20  # the most free space that is given back in one step


class SqliteStore(Store):
    kind = "sqlite"
    shared = False
    capacity = None

    def __init__(self, directory: DataDir) -> None:
        self._directory = directory
        self._needs_tidying = True
        self._evicted_to = 0  # damage may have left records below this

    async def open(self, begin: Callable[[], Awaitable[None]], changed: Callable[[], None]) -> None:
        self._database = database = await self._directory.database(SCHEMA)
        try:
            await database.run_without_transaction(self._prepare)
            await begin()
        except StorageError as error:
            verdict = (
                f"is damaged ({database.damage[-1]})" if database.damage else f"cannot be used ({error})"
            )
            raise database.refusal(verdict) from None

    async def last(self) -> Header | None:
        return await self._run(self._table.last)

    async def header(self, number: int) -> Header | None:
        return await self._run(lambda: next(self._table.headers(number), None) or self._nothing_from(number))

    async def read(self, number: int) -> list[LogRecord]:
        def read() -> list[LogRecord]:
            records: list[LogRecord] = []
            for header in self._table.headers(number):
                records.append(self._table.record(header))
                if header.after.size - records[0].header.before.size > PAGE_SIZE:
                    break
            return records or self._nothing_from(number)

        return await self._run(read)

    async def checkpoint(self, number: int) -> bytes | None:
        return await self._run(lambda: self._table.checkpoint(number))

    async def write(self, header: Header, body: bytes, since: float) -> int:
        def write(sql: sqlite3.Connection) -> int:
            if header.latest_checkpoint:  # one statement commits itself, and so waits for the GIL less often
                self._require_room(sql, len(body))
                number = self._table.add(header, body)
            else:
                sql.execute("BEGIN")
                self._table.set_checkpoint(number := self._table.add(header, b""), body)
                sql.commit()
            self._database.marker.write(msgspec.msgpack.encode(replace(header, number=number)))
            return number

        self._needs_tidying = True
        written = self._database.run_without_transaction(write)
        if len(body) >= LARGE_BODY:
            self._database.checkpoint_later()  # while the root delivers this record and packs the next
        return await written

    async def evict(self, kept: Header) -> None:
        self._needs_tidying = True
        await self._run(lambda: self._table.delete(self._evicted_to, kept.number))
        self._evicted_to = kept.number

    async def tidy(self, *, idle: bool) -> bool:
        def tidy(sql: sqlite3.Connection) -> bool:
            if self._vacuum(sql, leave=0 if idle else SPARE):
                return True
            self._needs_tidying = not (idle and _empty_wal(sql))
            return False

        return self._needs_tidying and await self._database.run_without_transaction(tidy)

    async def _run(self, work: Callable[[], T]) -> T:
        return await self._database.run_without_transaction(lambda sql: work())

    def _prepare(self, sql: sqlite3.Connection) -> None:
        """If damage or a restore has lost the log's end, this appends a record that keeps it a gap."""
        sql.execute(f"PRAGMA wal_autocheckpoint = {WAL_SIZE // SCHEMA.page_size}")
        sql.execute("PRAGMA busy_timeout = 0")
        self._table = RecordTable(sql, self._database.report_damage)
        if lost := self._table.lost_end(self._database.marker.read()):
            self._add_lost(sql, lost)
        if is_backup(sql):
            if last := self._table.last():
                self._add_lost(sql, lost_until_now(last))
                logger.warning("a backup was restored; what came after it is a gap", position=last.after.head)
            sql.execute("DROP TABLE backup")

    def _add_lost(self, sql: sqlite3.Connection, lost: LostHeader) -> None:
        [end] = sql.execute("SELECT ifnull(max(number), 0) FROM records").fetchone()
        if not lost.previous <= end < MAX_KEY // 2:
            raise DamageError("its last records are out of order")
        self._table.add(lost := replace(lost, number=end + 1), b"")
        self._database.marker.write(msgspec.msgpack.encode(lost))

    def _nothing_from(self, number: int) -> NoReturn:
        """Raises, as the log asks only for records that it has written."""
        raise DamageError(f"the records from {number} on cannot be read")

    def _room(self) -> int:
        """Returns the bytes that are free once the WAL's pages are in the file too."""
        path = self._database.path
        return shutil.disk_usage(path.parent).free - path.with_name(f"{path.name}-wal").stat().st_size

    def _require_room(self, sql: sqlite3.Connection, size: int) -> None:
        """Raises before the disk is quite full. Evicting takes room too, so the log could never shrink."""
        needed = 2 * size + RESERVE
        while self._room() < needed:
            _empty_wal(sql)
            if self._room() < needed and not self._vacuum(sql, leave=0):
                raise StorageError(f"{SCHEMA.file}: the disk is full")

    def _vacuum(self, sql: sqlite3.Connection, leave: int) -> bool:
        """Gives back some of the free pages, if there are more than those to leave."""
        if sql.execute("PRAGMA freelist_count").fetchone()[0] * SCHEMA.page_size <= leave:
            return False
        if self._room() < 2 * VACUUM:
            _empty_wal(sql)
        pages = max(1, min(VACUUM, self._room() // 2) // SCHEMA.page_size)
        sql.executescript(f"PRAGMA incremental_vacuum({pages})")
        return True


def _empty_wal(sql: sqlite3.Connection) -> bool:
    """Copies the WAL into the file. Returns False while a backup is reading it."""
    return not sql.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
