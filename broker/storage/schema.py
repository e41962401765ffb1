"""Creates, identifies and migrates the SQLite files of a data directory.

A file that is foreign, newer or unreadable is refused before anything could write to it.
"""

import os
import sqlite3
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path


class UnusableFileError(Exception):
    """A file cannot be used. The text continues a sentence that begins with the file's name."""


@dataclass(frozen=True)
class Schema:
    file: str
    tag: bytes  # four letters, kept as SQLite's application id
    steps: tuple[str, ...]  # the SQL that makes version 1, then that which makes 2 of it, and so on
    page_size: int = 4096

    @property
    def application_id(self) -> int:
        return int.from_bytes(self.tag)


def connect(path: Path, schema: Schema) -> sqlite3.Connection:
    """Makes the file if it is missing, and migrates it if it is older."""
    if not path.exists():
        _create(path, schema)
    version = _version(path, schema)
    connection = sqlite3.connect(path, isolation_level=None)
    try:
        for pragma in ("journal_mode = WAL", "synchronous = FULL", "fullfsync = ON", "foreign_keys = ON"):
            connection.execute(f"PRAGMA {pragma}")
        connection.execute("PRAGMA secure_delete = FAST")  # some builds would write zeros over all that goes
        connection.execute(f"PRAGMA journal_size_limit = {16 << 20}")
        _migrate(connection, schema, version)
    except BaseException:
        connection.close()
        raise
    return connection


def sync_folder(path: Path) -> None:
    """Syncs a folder, without which a new name in it may not survive a power cut."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _beside(path: Path, suffix: str) -> Path:
    return path.with_name(path.name + suffix)


def _create(path: Path, schema: Schema) -> None:
    """Builds the file under another name first, so that a crash cannot leave half of it."""
    for suffix in ("-new", "-new-journal", "-wal", "-shm"):
        _beside(path, suffix).unlink(missing_ok=True)
    draft = _beside(path, "-new")
    with closing(sqlite3.connect(draft, isolation_level=None)) as connection:
        connection.execute(f"PRAGMA page_size = {schema.page_size}")
        connection.execute("PRAGMA auto_vacuum = INCREMENTAL")
        connection.execute(f"PRAGMA application_id = {schema.application_id}")
        _migrate(connection, schema, 0)
    draft.rename(path)
    sync_folder(path.parent)


def _version(path: Path, schema: Schema) -> int:
    # Read-only, or closing would fold the WAL into the file. Without a WAL, `immutable` makes none.
    how = "mode=ro" if _beside(path, "-wal").exists() and path.stat().st_size else "immutable=1"
    with closing(sqlite3.connect(f"{path.absolute().as_uri()}?{how}", uri=True)) as connection:
        application_id = connection.execute("PRAGMA application_id").fetchone()[0]
        version: int = connection.execute("PRAGMA user_version").fetchone()[0]
        if application_id != schema.application_id or version < 1:
            raise UnusableFileError("is damaged, or is not this broker's; it was left as it is")
        if version > len(schema.steps):
            raise UnusableFileError(
                f"has schema version {version}, from a newer seshat-broker; "
                f"this one reads up to version {len(schema.steps)}"
            )
        connection.execute("SELECT count(*) FROM sqlite_master").fetchone()
    return version


def _migrate(connection: sqlite3.Connection, schema: Schema, version: int) -> None:
    for number, step in enumerate(schema.steps[version:], version + 1):
        connection.executescript(f"BEGIN IMMEDIATE; {step}; PRAGMA user_version = {number}; COMMIT")
