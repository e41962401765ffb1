"""Finds the damage that SQLite does not notice by itself.

SQLite has no checksums in its main file, and takes a damaged frame of its write-ahead log for the end of that
log, so it drops all later commits in silence. Two guards make up for that:

- A small table has a *mirror*: an index of all its columns, which `PRAGMA integrity_check` compares with it.
- Commits are counted, both in the file and in a *marker* beside it.

They are not part of the format. A release that does not know them keeps the mirrors right all the same.
"""

import os
import sqlite3
from collections.abc import Callable, Container
from contextlib import suppress
from pathlib import Path
from typing import TypeVar
from zlib import crc32

T = TypeVar("T")

MAX_KEY = 1 << 62
MARKER_SIZE = 256


class StorageError(Exception):
    """Something could not be stored, or read back."""


class DamageError(StorageError):
    """Stored data is corrupt, so trying again will not help."""


# Damage can also cause UnicodeDecodeError, by garbage in an error's text, and MemoryError, by a wrong length.
READ_ERRORS = (DamageError, sqlite3.Error, UnicodeDecodeError, MemoryError)


def is_damage(error: BaseException) -> bool:
    """Returns whether one of READ_ERRORS means damage, and not a temporary failure such as a full disk."""
    if code := getattr(error, "sqlite_errorcode", 0):
        return code & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_TOOBIG)
    return not isinstance(error, sqlite3.ProgrammingError)  # such as stored text that is not UTF-8


class Marker:
    """A small file that says how far a database had got when it last acknowledged a commit.

    It is written after each commit, and never synced. So it is exact after a crash of the process, may lag
    after a power cut, and is never ahead of an intact database.
    """

    def __init__(self, database: Path) -> None:
        self.path = database.with_name(f"{database.name}-marker")
        self._descriptor: int | None = None

    def read(self) -> bytes | None:
        """Returns what was last written, or None if the file is missing or damaged."""
        with suppress(FileNotFoundError):
            data = self.path.read_bytes()
            if len(data) == MARKER_SIZE and int.from_bytes(data[:4]) == crc32(data[4:]):
                return data[5 : 5 + data[4]]
        return None

    def write(self, value: bytes) -> None:
        data = (bytes([len(value)]) + value).ljust(MARKER_SIZE - 4, b"\0")
        with suppress(OSError):  # the commit stands, and a marker may lag
            if self._descriptor is None:
                self._descriptor = os.open(self.path, os.O_WRONLY | os.O_CREAT, 0o644)
            os.pwrite(self._descriptor, crc32(data).to_bytes(4) + data, 0)

    def close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None


def tables(sql: sqlite3.Connection) -> dict[str, list[str]]:
    """Returns the columns of each table."""
    found: dict[str, list[str]] = {}
    for table, column in sql.execute(
        "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c WHERE t.type = 'table'"
    ):
        found.setdefault(table, []).append(column)
    return found


def add_guards(sql: sqlite3.Connection, large: Container[str], more: str) -> None:
    """Adds the missing guards: mirrors of the small tables, the count of commits, and the SQL in `more`."""
    present, names = tables(sql), {name for [name] in sql.execute("SELECT name FROM sqlite_master")}
    script = "".join(
        f"CREATE INDEX {table}_mirror ON {table} ([{'], ['.join(columns)}]);"
        for table, columns in present.items()
        if not (table in large or table.startswith(("sqlite_", "commits")) or f"{table}_mirror" in names)
    )
    if "commits" not in present:
        script = f"CREATE TABLE commits (count); INSERT INTO commits VALUES (0); {script} {more};"
    if script:
        sql.executescript(f"BEGIN; {script} COMMIT")
        sql.execute("PRAGMA wal_checkpoint(TRUNCATE)")  # or they could be lost along with the commits


def commit_count(sql: sqlite3.Connection) -> int | None:
    """Returns how many commits the file has had, or None if it has no guards yet."""
    if "commits" not in tables(sql):
        return None
    count: int = sql.execute("SELECT CAST(total(count) AS INTEGER) FROM commits").fetchone()[0]
    return count


def skip_damage(read: Callable[[int], T], start: int, step: int = 1) -> T | None:
    """Returns `read(key)` for the first key from `start` on that meets no damage. `step` is 1 or -1.

    One bad page may hide millions of keys. So the stride grows, and after a success the search starts again
    from the last failure.
    """
    failed, distance = start - step, 0
    while True:
        stride = 1 + distance // 16
        key = failed + step * stride
        try:
            found = read(key) if 0 <= key <= MAX_KEY else None
        except READ_ERRORS as error:
            if not is_damage(error):
                raise
            failed, distance = key, distance + stride
        else:
            if stride == 1:
                return found
            distance = 0
