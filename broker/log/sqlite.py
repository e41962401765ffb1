"""The store of a log on disk: a row for each record, in one file of the data directory."""

import asyncio
import shutil
import sqlite3
from collections.abc import Awaitable, Callable, Iterator
from functools import partial
from typing import TypeVar
from zlib import crc32

import msgspec

from ..common.errors import ConfigError
from ..common.logger import Throttle
from ..storage import DamageError, DataDir, Schema, StorageError
from ..storage.database import is_damage
from .interface import PAGE_SIZE
from .stored import Header, Record, unpack

T = TypeVar("T")

SCHEMA = Schema(
    "log.sqlite",
    b"SsLg",
    (
        """
        CREATE TABLE records (
            number INTEGER PRIMARY KEY,
            header_crc INTEGER NOT NULL,
            header BLOB NOT NULL,
            body_crc INTEGER NOT NULL,
            body BLOB NOT NULL
        );
        CREATE TABLE summary (number INTEGER PRIMARY KEY, body_crc INTEGER NOT NULL, body BLOB NOT NULL)
        """,
    ),
    page_size=32 << 10,
)
WAL_SIZE = 8 << 20
SPARE = 32 << 20  # while messages come, so much free space is left in the file for them
RESERVE = 1 << 20
VACUUM = 8 << 20  # given back at once

_HEADER = msgspec.msgpack.Decoder(Header)


class SqliteStore:
    kind = "sqlite"
    shared = False
    capacity = None

    def __init__(self, directory: DataDir, throttle: Throttle) -> None:
        self._directory = directory
        self._throttle = throttle
        self._untidy = True

    async def open(self, begin: Callable[[], Awaitable[None]], changed: Callable[[], None]) -> None:
        self._loop = asyncio.get_running_loop()
        self._database = database = await self._directory.database(SCHEMA)
        try:
            pragmas = f"PRAGMA wal_autocheckpoint = {WAL_SIZE // SCHEMA.page_size}; PRAGMA busy_timeout = 0"
            await database.run_bare(lambda sql: sql.executescript(pragmas).close())
            await begin()
        except DamageError as error:
            raise ConfigError(
                f"data_dir: {database.path} is damaged ({error}); it was left as it is"
            ) from None
        except StorageError as error:
            raise ConfigError(f"data_dir: {database.path} cannot be used ({error})") from None

    async def close(self) -> None:
        """The directory closes its files."""

    async def last(self) -> Header | None:
        def last(sql: sqlite3.Connection) -> Header | None:
            numbers = _numbers(sql)
            return _header(sql, numbers[-1]) if numbers else None

        return await self._database.run_bare(last)

    async def header(self, number: int) -> Header | None:
        return await self._database.run_bare(lambda sql: next(self._each(sql, number, _header), None))

    async def read(self, number: int) -> list[Record]:
        def read(sql: sqlite3.Connection) -> list[Record]:
            records: list[Record] = []
            for record in self._each(sql, number, _record):
                records.append(record)
                if record.header.after.size - records[0].header.before.size > PAGE_SIZE:
                    break
            return records

        return await self._database.run_bare(read)

    async def summary(self, number: int) -> bytes | None:
        def summary(sql: sqlite3.Connection) -> bytes | None:
            row = sql.execute("SELECT body_crc, body FROM summary WHERE number = ?", [number]).fetchone()
            return _checked(number, row) if row else None

        return await self._database.run_bare(summary)

    async def write(self, header: Header, body: bytes, since: float) -> int:
        number, packed = header.previous + 1, msgspec.msgpack.encode(header)

        def add(sql: sqlite3.Connection, body: bytes) -> None:
            sql.execute(
                "INSERT INTO records VALUES (?, ?, ?, ?, ?)",
                [number, crc32(packed), packed, crc32(body), body],
            )

        def append(sql: sqlite3.Connection) -> None:
            self._require_room(sql, len(body))
            add(sql, body)

        def summarise(sql: sqlite3.Connection) -> None:
            sql.execute("DELETE FROM summary")
            sql.execute("INSERT INTO summary VALUES (?, ?, ?)", [number, crc32(body), body])
            add(sql, b"")

        self._untidy = True
        if header.latest_summary:  # one statement commits itself, and so waits for the GIL less often
            await self._database.run_bare(append)
        else:
            await self._database.run(summarise)
        return number

    def want_turn(self, wanted: bool) -> None:
        """It has one writer."""

    async def drop_summary(self, number: int) -> None:
        """It went when the next was written."""

    async def evict(self, kept: Header) -> None:
        self._untidy = True
        await self._database.run(
            lambda sql: sql.execute("DELETE FROM records WHERE number < ?", [kept.number]).close()
        )

    async def tidy(self, *, idle: bool) -> bool:
        def tidy(sql: sqlite3.Connection) -> bool:
            if self._vacuum(sql, leave=0 if idle else SPARE):
                return True
            self._untidy = not (idle and _empty_wal(sql))
            return False

        return self._untidy and await self._database.run_bare(tidy)

    def _room(self) -> int:
        """What is free once the WAL's pages are in the file too."""
        path = self._database.path
        return shutil.disk_usage(path.parent).free - path.with_name(f"{path.name}-wal").stat().st_size

    def _require_room(self, sql: sqlite3.Connection, size: int) -> None:
        """Evicting takes room too, so a log that filled its disk to the brim could never shrink again."""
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

    def _each(
        self, sql: sqlite3.Connection, start: int, fetch: Callable[[sqlite3.Connection, int], T]
    ) -> Iterator[T]:
        """Record by record, so that a damaged one takes no other with it."""
        stored = _numbers(sql)
        numbers, damaged = range(max(start, stored.start), stored.stop), 0
        for number in numbers:
            try:
                yield fetch(sql, number)
            except (DamageError, sqlite3.DatabaseError) as error:
                if isinstance(error, sqlite3.Error) and not is_damage(error):
                    raise
                warn = partial(self._throttle.warning, "the log is damaged", record=number, reason=str(error))
                self._loop.call_soon_threadsafe(warn)
                if (damaged := damaged + 1) == len(numbers):
                    raise DamageError(str(error)) from None


def _empty_wal(sql: sqlite3.Connection) -> bool:
    """False while a backup is reading it."""
    return not sql.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]


def _numbers(sql: sqlite3.Connection) -> range:
    ends = "SELECT (SELECT min(number) FROM records), (SELECT max(number) FROM records)"
    first, last = sql.execute(ends).fetchone()
    return range(first, last + 1) if last else range(0)


def _header(sql: sqlite3.Connection, number: int) -> Header:
    row = sql.execute("SELECT header_crc, header FROM records WHERE number = ?", [number]).fetchone()
    header = _HEADER.decode(_checked(number, row))
    header.number = number
    return header


def _record(sql: sqlite3.Connection, number: int) -> Record:
    row = sql.execute("SELECT body_crc, body FROM records WHERE number = ?", [number]).fetchone()
    return unpack(_header(sql, number), _checked(number, row))


def _checked(number: int, row: tuple[int, object] | None) -> bytes:
    if not (row and isinstance(data := row[1], bytes) and crc32(data) == row[0]):
        raise DamageError(f"record {number} {'fails its checksum' if row else 'is missing'}")
    return data
