"""The schema of `saved.sqlite`, and the SQL for the saved queries in it. It runs on the database's thread."""

import json
from collections.abc import Iterable, Sequence
from sqlite3 import Connection
from typing import NamedTuple

from seshat.filters.tree import Query
from seshat.overlay.interest import Interest

from ..storage import Schema

SCHEMA = Schema(
    "saved.sqlite",
    b"SshQ",
    (
        """
        CREATE TABLE queries (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            user TEXT NOT NULL, name TEXT NOT NULL,
            text TEXT NOT NULL, sql INTEGER NOT NULL, day_first INTEGER NOT NULL, topics TEXT NOT NULL,
            destination TEXT, created REAL NOT NULL,
            log TEXT, start INTEGER,               -- where it began; until that is known, at `created`
            removed INTEGER NOT NULL DEFAULT 0,    -- the row stays for as long as its matches
            matched INTEGER NOT NULL DEFAULT 0, delivered INTEGER NOT NULL DEFAULT 0,
            refused INTEGER NOT NULL DEFAULT 0, expired INTEGER NOT NULL DEFAULT 0,
            refusal TEXT, refusal_position INTEGER,
            gaps INTEGER NOT NULL DEFAULT 0, gap_first INTEGER, gap_last INTEGER
        );
        CREATE INDEX queries_by_name ON queries (name, user);
        CREATE INDEX removed_queries ON queries (id) WHERE removed;

        CREATE TABLE place (
            one INTEGER PRIMARY KEY CHECK (one = 1), log TEXT NOT NULL, position INTEGER NOT NULL
        );

        CREATE TABLE messages (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            log TEXT NOT NULL, position INTEGER NOT NULL, time REAL NOT NULL, topic TEXT NOT NULL,
            body BLOB NOT NULL
        );
        CREATE INDEX messages_by_position ON messages (position);

        CREATE TABLE matches (message INTEGER, query INTEGER, PRIMARY KEY (message, query)) WITHOUT ROWID;
        CREATE INDEX matches_by_query ON matches (query, message);

        CREATE TABLE outbox (
            destination TEXT, message INTEGER, query INTEGER, PRIMARY KEY (destination, message, query)
        ) WITHOUT ROWID;
        CREATE INDEX outbox_by_message ON outbox (message)
        """,
        """
        DROP INDEX IF EXISTS queries_mirror;
        ALTER TABLE queries ADD COLUMN other_destinations TEXT NOT NULL DEFAULT '[]';
        ALTER TABLE queries ADD COLUMN replaying INTEGER NOT NULL DEFAULT 0;
        ALTER TABLE queries ADD COLUMN unaddressed INTEGER NOT NULL DEFAULT 0;
        ALTER TABLE queries ADD COLUMN entering INTEGER NOT NULL DEFAULT 0;
        ALTER TABLE queries ADD COLUMN gone INTEGER NOT NULL DEFAULT 0;
        ALTER TABLE messages ADD COLUMN headers BLOB;
        ALTER TABLE messages ADD COLUMN event TEXT;

        DROP INDEX outbox_by_message;
        CREATE INDEX outbox_by_message ON outbox (message, query)
        """,
    ),
    large=("messages", "checksums", "matches", "outbox"),
    more_guards="CREATE TABLE checksums (message INTEGER PRIMARY KEY, crc INTEGER NOT NULL)",
)


class Definition(NamedTuple):
    """A saved query as its user has defined it."""

    user: str
    name: str
    text: str
    sql: int  # a Dialect
    day_first: bool  # as when it was saved, so that its dates keep their meaning
    topics: str
    created: float
    entering: bool
    gone: bool
    destinations: tuple[str, ...]  # stored as `destination`, and the rest as JSON in `other_destinations`

    def interest(self, query: Query) -> Interest:
        return Interest(self.topics, query, changes=bool(self.entering or self.gone))


class LogPosition(NamedTuple):
    """A position, with the id of the log that it belongs to."""

    log: str
    position: int


class Start(NamedTuple):
    """Where a query begins to match. During a replay, it is moved forward as matches are stored."""

    log: str
    position: int  # 0 for the earliest that the log has
    replaying: bool = False


class Tally(NamedTuple):
    """The counts that a listing shows for one query."""

    matched: int
    delivered: int
    refused: int
    expired: int
    unaddressed: int  # matches that were never to be sent, as their query had no destination then
    refusal: str | None
    refusal_position: int | None
    gaps: int
    gap_first: int | None
    gap_last: int | None


_COLUMNS = [*Definition._fields[:-1], "destination", "other_destinations"]
_DEFINITION, _VALUES = ", ".join(_COLUMNS), ", ".join("?" * len(_COLUMNS))


def load(connection: Connection) -> list[tuple[int, Definition, Start | None]]:
    """Returns each query's id and definition, and where it began."""
    rows = connection.execute(
        f"SELECT id, log, start, replaying, {_DEFINITION} FROM queries WHERE NOT removed ORDER BY id"
    )
    return [
        (
            id,
            Definition._make([*rest, () if first is None else (first, *json.loads(others))]),
            Start(log, start, bool(replaying)) if log else None,
        )
        for id, log, start, replaying, *rest, first, others in rows
    ]


def add(connection: Connection, definition: Definition) -> int:
    id = connection.execute(
        f"INSERT INTO queries ({_DEFINITION}) VALUES ({_VALUES})", _row(definition)
    ).lastrowid
    assert id
    return id


def redefine(connection: Connection, id: int, definition: Definition) -> None:
    connection.execute(
        f"UPDATE queries SET ({_DEFINITION}) = ({_VALUES}) WHERE id = ?", (*_row(definition), id)
    )


def _row(definition: Definition) -> tuple[object, ...]:
    first, *others = definition.destinations or (None,)
    return *definition[:-1], first, json.dumps(others)


def begin(connection: Connection, id: int, start: Start) -> None:
    """Stores where a query begins to match."""
    connection.execute("UPDATE queries SET log = ?, start = ?, replaying = ? WHERE id = ?", (*start, id))


def remove(connection: Connection, id: int) -> None:
    """Removes a query. If it has stored matches, its row stays until those have expired."""
    connection.execute(
        "DELETE FROM queries WHERE id = :id AND NOT EXISTS (SELECT 1 FROM matches WHERE query = :id)",
        {"id": id},
    )
    connection.execute("UPDATE queries SET removed = 1 WHERE id = ?", (id,))


def record_gaps(connection: Connection, gaps: Iterable[tuple[int, int, int]]) -> None:
    """Counts gaps, each given as its first position, its last position and the query's id."""
    connection.executemany(
        "UPDATE queries SET gaps = gaps + 1, gap_first = ?, gap_last = ? WHERE id = ?", gaps
    )


def tallies(connection: Connection, ids: Sequence[int]) -> dict[int, Tally]:
    rows = connection.execute(
        f"SELECT id, {', '.join(Tally._fields)} FROM queries WHERE id IN (SELECT value FROM json_each(?))",
        (json.dumps(ids),),
    )
    return {id: Tally(*tally) for id, *tally in rows}


def load_progress(connection: Connection) -> LogPosition | None:
    """Returns the position up to which every match is stored."""
    row = connection.execute("SELECT log, position FROM place").fetchone()
    return LogPosition(*row) if row else None


def store_progress(connection: Connection, progress: LogPosition) -> None:
    connection.execute("REPLACE INTO place VALUES (1, ?, ?)", progress)
