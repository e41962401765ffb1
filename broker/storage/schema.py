"""Creates, identifies, verifies and migrates the SQLite files of a data directory.

A file that is foreign, newer or damaged is refused before anything could write to it.
"""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from .integrity import DamageError, Marker, StorageError, add_guards, commit_count, tables

MAX_FULL_CHECK = 64 << 20  # of a larger file, a start verifies only the small tables
MAX_VERSION = 100  # a higher one is damage, and not the work of a later release


class NewerFormatError(StorageError):
    """A file is from a later release. The text continues a sentence that begins with the file's name."""


@dataclass(frozen=True)
class Schema:
    """One kind of file. A step that changes a table must drop its mirror, which is then made again."""

    file: str
    tag: bytes  # four letters, kept as SQLite's application id
    steps: tuple[str, ...]  # the SQL that makes version 1, then that which makes 2 of it, and so on
    page_size: int = 4096
    guarded: bool = True  # whether it has the guards of integrity.py. If not, its owner keeps checksums
    large: tuple[str, ...] = ()  # the tables that get no mirror
    more_guards: str = ""  # the SQL that adds other guards for the large tables

    @property
    def application_id(self) -> int:
        return int.from_bytes(self.tag)


def connect(path: Path, schema: Schema) -> sqlite3.Connection:
    """Makes the file if it is missing, and migrates it if it is older."""
    if not path.exists():
        _create(path, schema)
    with closing(connect_read_only(path)) as reader:
        version = identify(reader, schema)
        if schema.guarded:
            thorough = path.stat().st_size <= MAX_FULL_CHECK
            for problem in find_damage(reader, schema, Marker(path).read(), thorough=thorough):
                raise DamageError(problem)
    connection = sqlite3.connect(path, isolation_level=None)
    try:
        for pragma in ("journal_mode = WAL", "synchronous = FULL", "fullfsync = ON", "foreign_keys = ON"):
            connection.execute(f"PRAGMA {pragma}")
        connection.execute("PRAGMA secure_delete = FAST")  # some builds would write zeros over all that goes
        connection.execute("PRAGMA cell_size_check = ON")  # so that a write does not spread damage
        connection.execute(f"PRAGMA journal_size_limit = {16 << 20}")
        _migrate(connection, schema, version)
        if schema.guarded:
            add_guards(connection, schema.large, schema.more_guards)
    except BaseException:
        connection.close()
        raise
    return connection


def connect_read_only(path: Path) -> sqlite3.Connection:
    """Opens a file without changing it: closing makes no checkpoint, and no WAL is created."""
    how = "mode=ro" if beside(path, "-wal").exists() and path.stat().st_size else "immutable=1"
    return sqlite3.connect(f"{path.absolute().as_uri()}?{how}", uri=True, isolation_level=None)


def identify(sql: sqlite3.Connection, schema: Schema) -> int:
    """Returns the file's version, once it is sure that the file has the tables of that version."""
    application_id = sql.execute("PRAGMA application_id").fetchone()[0]
    version: int = sql.execute("PRAGMA user_version").fetchone()[0]
    if application_id != schema.application_id or not 1 <= version <= MAX_VERSION:
        raise DamageError("its header is not that of such a file")
    if version > len(schema.steps):
        raise NewerFormatError(
            f"has schema version {version}, from a newer seshat-broker; "
            f"this one reads up to version {len(schema.steps)}"
        )
    with closing(sqlite3.connect(":memory:")) as model:
        model.executescript(";".join(schema.steps[:version]))
        if "commits" in (found := tables(sql)):
            add_guards(model, schema.large, schema.more_guards)
        if any(found.get(table) != columns for table, columns in tables(model).items()):
            raise DamageError("its tables are not those of such a file")
    return version


def find_damage(
    sql: sqlite3.Connection, schema: Schema, marker: bytes | None, *, thorough: bool = True
) -> Iterator[str]:
    """Describes what SQLite and the guards find wrong. The marker must have been read first."""
    yield from missing_commits(sql, schema, marker)
    for scope in [""] if thorough else [f"({table})" for table in tables(sql) if table not in schema.large]:
        for [report] in sql.execute(f"PRAGMA integrity_check{scope}"):
            if report != "ok":
                yield " ".join(report.removeprefix("*** in database main ***").split())


def missing_commits(sql: sqlite3.Connection, schema: Schema, marker: bytes | None) -> Iterator[str]:
    if marker and (count := commit_count(sql)) is not None and (lost := int.from_bytes(marker) - count) > 0:
        yield f"lost the last {lost} of its commits, as after damage to {schema.file}-wal"


def _create(path: Path, schema: Schema) -> None:
    """Builds the file under another name first, so that a crash cannot leave half of it."""
    for suffix in ("-new", "-new-journal", "-wal", "-shm"):
        beside(path, suffix).unlink(missing_ok=True)
    Marker(path).path.unlink(missing_ok=True)
    draft = beside(path, "-new")
    with closing(sqlite3.connect(draft, isolation_level=None)) as connection:
        connection.execute(f"PRAGMA page_size = {schema.page_size}")
        connection.execute("PRAGMA auto_vacuum = INCREMENTAL")
        connection.execute(f"PRAGMA application_id = {schema.application_id}")
        _migrate(connection, schema, 0)
    draft.rename(path)
    sync_folder(path.parent)


def sync_folder(path: Path) -> None:
    """Syncs a folder, without which a new name in it may not survive a power cut."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def beside(path: Path, suffix: str) -> Path:
    return path.with_name(path.name + suffix)


def _migrate(connection: sqlite3.Connection, schema: Schema, version: int) -> None:
    for number, step in enumerate(schema.steps[version:], version + 1):
        connection.executescript(f"BEGIN IMMEDIATE; {step}; PRAGMA user_version = {number}; COMMIT")
