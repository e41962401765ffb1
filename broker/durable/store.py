"""The file of durable names."""

from collections.abc import Iterable
from sqlite3 import Connection

from msgspec import Struct
from msgspec.structs import astuple

from ..storage import Schema

SCHEMA = Schema(
    "durable.sqlite",
    b"SshD",
    (
        """
        CREATE TABLE names (
            user TEXT NOT NULL, name TEXT NOT NULL,
            query TEXT NOT NULL, sql INTEGER NOT NULL, topics TEXT NOT NULL,
            log TEXT, position INTEGER, time REAL,
            PRIMARY KEY (user, name)
        )
        """,
    ),
)


class DurableRecord(Struct):
    """One stored name. `position` is the first that it still wants; until that is known, `time` is used."""

    user: str
    name: str
    query: str
    sql: bool
    topics: str
    log: str | None
    position: int | None
    time: float | None


def load(connection: Connection) -> list[DurableRecord]:
    return [DurableRecord(*row) for row in connection.execute("SELECT * FROM names")]


def write(connection: Connection, records: Iterable[DurableRecord]) -> None:
    connection.executemany("REPLACE INTO names VALUES (?, ?, ?, ?, ?, ?, ?, ?)", map(astuple, records))


def delete(connection: Connection, user: str, name: str) -> None:
    connection.execute("DELETE FROM names WHERE user = ? AND name = ?", (user, name))
