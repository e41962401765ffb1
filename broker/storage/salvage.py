"""Verifies one file of a data directory, and copies what can still be read of it."""

import shutil
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from .integrity import READ_ERRORS, Marker, is_damage, skip_damage, tables
from .schema import (
    NewerFormatError,
    Schema,
    beside,
    connect,
    connect_read_only,
    find_damage,
    identify,
    missing_commits,
)

Row = tuple[Any, ...]

# Fields of SQLite's file header.
PAGE_COUNT = slice(28, 32)  # if it is 0, the file's size counts
FREE_LIST = slice(32, 40)


class FileCheck:
    """The check of one file, which it never changes. Subclasses add checks of a file's contents."""

    def __init__(self, folder: Path, schema: Schema) -> None:
        self.path = folder / schema.file
        self._schema = schema
        self._marker = Marker(self.path).read()  # first, as a running broker may be ahead of our snapshot

    def problems(self) -> Iterator[str]:
        with closing(_open(self.path)) as source:
            try:
                identify(source, self._schema)
                yield from find_damage(source, self._schema, self._marker)
            except NewerFormatError as error:
                yield f"it {error}"
                return
            except READ_ERRORS as error:
                yield _describe(error)
            try:
                yield from self._check_content(source)
            except READ_ERRORS as error:
                yield _describe(error)

    def salvage(self, folder: Path) -> list[str]:
        """Copies what can be read to a new file in another folder, and returns a line for each loss."""
        with TemporaryDirectory(dir=folder) as scratch:
            path = self.path if self._is_identified() else self._mend_first_page(Path(scratch))
            with (
                closing(_open(path)) as source,
                closing(connect(folder / self._schema.file, self._schema)) as target,
            ):
                target.execute("PRAGMA journal_mode = DELETE")  # or all of it would be written twice
                target.execute("BEGIN")
                losses = list(self._copy(source, target))
                target.commit()
        return losses

    def _check_content(self, source: sqlite3.Connection) -> Iterator[str]:
        yield from ()

    def _copy(self, source: sqlite3.Connection, target: sqlite3.Connection) -> Iterator[str]:
        wanted = tables(target)
        with suppress(*READ_ERRORS):
            identify(source, self._schema)
            # The source may lack the guards, and the columns of later versions.
            wanted = {table: columns for table, columns in tables(source).items() if table in wanted}
            yield from missing_commits(source, self._schema, self._marker)
        for table, columns in wanted.items():
            if table not in ("commits", "sqlite_sequence"):
                yield from _TableCopy(source, target, table, columns).run()

    def _is_identified(self) -> bool:
        """Returns whether the header and tables are right. A newer file raises, as a copy would lose data."""
        with suppress(*READ_ERRORS), closing(_open(self.path)) as source:
            return bool(identify(source, self._schema))
        return False

    def _mend_first_page(self, scratch: Path) -> Path:
        """Returns a copy with the first page of a new file, or the original if that does not fit.

        SQLite reads nothing without that page, although it only says what every such file says.
        """
        connect(copy := scratch / self._schema.file, self._schema).close()
        page = bytearray(copy.read_bytes()[: self._schema.page_size])
        shutil.copyfile(self.path, copy)
        with suppress(FileNotFoundError):
            shutil.copyfile(beside(self.path, "-wal"), beside(copy, "-wal"))
        with copy.open("r+b", buffering=0) as file:
            page[PAGE_COUNT], page[FREE_LIST] = bytes(4), file.read(100).ljust(100, b"\0")[FREE_LIST]
            file.seek(0)
            file.write(page)
        with suppress(*READ_ERRORS), closing(_open(copy)) as source:
            # In a restored backup the tables may lie elsewhere, and only checksums would show that.
            if not self._schema.guarded or not any(find_damage(source, self._schema, None)):
                return copy
        return self.path


class _TableCopy:
    """Copies the rows of a table that can be read, and that do not differ from their mirror."""

    def __init__(
        self, source: sqlite3.Connection, target: sqlite3.Connection, table: str, columns: Sequence[str]
    ) -> None:
        self._source, self._target, self._table = source, target, table
        self._columns = ", ".join(f"[{column}]" for column in columns)
        self._values = ", ".join("?" * len(columns))
        self._key = "rowid"  # a column of integers, by which rows can be looked up
        self._mirror: str | None = None
        self._failure: str | None = None
        for _, index, _, origin, partial in target.execute(f"PRAGMA index_list({table})").fetchall():
            indexed = {row[2] for row in target.execute(f"PRAGMA index_xinfo({index})")}
            if origin == "pk" and None not in indexed:  # the table has no rowid
                types = target.execute(f"PRAGMA table_info({table})")
                self._key = next(row[1] for row in types if row[2] == "INTEGER")
            elif origin == "c" and not partial and indexed >= set(columns):
                self._mirror = f"{table} INDEXED BY {index}"

    def run(self) -> Iterator[str]:
        for row in self._readable_rows():
            if not (self._agrees_with_mirror(row) and self._insert(row)):
                yield f"left out a damaged row of {self._table}: {ascii(row)[:120]}"
        if self._failure:
            if not self._copy_mirror():
                yield f"rows of {self._table} could not be read ({self._failure})"
        elif missing := self._missing_rows():
            yield f"lost {missing} of the rows of {self._table}"

    def _readable_rows(self) -> Iterator[Row]:
        def rows_from(key: int) -> list[Row]:
            first = f"SELECT min({self._key}) FROM {self._table} WHERE {self._key} >= ?"
            return self._source.execute(f"{select} WHERE {self._key} = ({first})", [key]).fetchall()

        select, key = f"SELECT {self._key}, {self._columns} FROM {self._table}", 0
        try:
            for row in self._source.execute(f"{select} ORDER BY 1"):
                key = row[0] if isinstance(row[0], int) else key
                yield row[1:]
        except READ_ERRORS as error:
            self._failure = _describe(error)
            # Key by key from here on, which is slower but gets past bad pages.
            while is_damage(error) and (rows := skip_damage(rows_from, key)):
                yield from (row[1:] for row in rows)
                key = max(key, rows[0][0] if isinstance(rows[0][0], int) else key) + 1

    def _agrees_with_mirror(self, row: Row) -> bool:
        if self._mirror:
            with suppress(*READ_ERRORS):  # an older file has none, and it may be what is damaged
                lookup = f"SELECT 1 FROM {self._mirror} WHERE ({self._columns}) IS ({self._values}) LIMIT 1"
                return bool(self._source.execute(lookup, row).fetchone())
        return True

    def _missing_rows(self) -> int:
        """Counts the rows that the mirror has and the copy lacks. Damage can hide rows without an error."""
        if self._mirror:
            with suppress(*READ_ERRORS):
                mirrored = sum(1 for _ in self._source.execute(f"SELECT {self._columns} FROM {self._mirror}"))
                [copied] = self._target.execute(f"SELECT count(*) FROM {self._table}").fetchone()
                return max(0, mirrored - int(copied))
        return 0

    def _copy_mirror(self) -> bool:
        """Copies the rows from the mirror instead, and returns whether all of that could be read."""
        if self._mirror:
            with suppress(*READ_ERRORS):
                rows = self._source.execute(f"SELECT {self._columns} FROM {self._mirror}")
                return not sum(not self._insert(row) for row in rows)
        return False

    def _insert(self, row: Row) -> bool:
        try:
            self._target.execute(f"REPLACE INTO {self._table} ({self._columns}) VALUES ({self._values})", row)
        except sqlite3.IntegrityError:
            return False
        return True


def _open(path: Path) -> sqlite3.Connection:
    """Opens a snapshot of a file, as leniently as SQLite allows."""
    source = connect_read_only(path)
    source.text_factory = lambda data: data.decode(errors="replace")
    with suppress(*READ_ERRORS):
        source.execute("PRAGMA writable_schema = ON")  # so that a file that is cut short can be read
        source.execute("BEGIN")
    return source


def _describe(error: BaseException) -> str:
    return str(error) or type(error).__name__
