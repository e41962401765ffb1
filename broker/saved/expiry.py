"""Drops the oldest matches: those past `retain_for`, and more while the file is past its limit."""

import asyncio
import time
from sqlite3 import Connection
from typing import NamedTuple

from ..common.logger import Throttle
from ..config import Config
from ..storage import Database, StorageError
from .writer import MAX_QUEUED_BYTES

INTERVAL = 1.0
ROWS_AT_ONCE = 2000
BYTES_AT_ONCE = 4 * MAX_QUEUED_BYTES  # more than one commit stores, or a busy stream would outrun it
ROW_SIZE = 40  # about how many bytes the row of a message or a match takes, without the body


class Dropped(NamedTuple):
    """What one round of expiry has dropped."""

    undelivered: int
    early: bool  # whether some were dropped before `retain_for` was over


async def keep_expiring(database: Database, config: Config, throttle: Throttle) -> None:
    """Drops the matches that are due, once a second, until it is cancelled."""
    while True:
        before = time.time() - config.retain_for
        try:
            while dropped := await database.run(_expire, before, config.limits.matches_total):
                if dropped.early:
                    throttle.warning("the oldest matches were dropped early, at limits.matches_total")
                if dropped.undelivered:
                    throttle.warning("matches expired before they were delivered", count=dropped.undelivered)
                await database.run_without_transaction(_tidy)
        except StorageError as error:
            throttle.warning("old matches could not be dropped", reason=str(error))
        await asyncio.sleep(INTERVAL)


def _expire(connection: Connection, before: float, max_bytes: int) -> Dropped | None:
    """Drops some of the matches that are due. Returns None if none were."""
    undelivered, early, freed = 0, False, 0
    while freed < BYTES_AT_ONCE and (due := _due(connection, before, _size(connection) - max_bytes)):
        last, newest, size = due
        undelivered += _drop(connection, last)
        early, freed = early or newest >= before, freed + size
    return Dropped(undelivered, early) if freed else None


def _size(connection: Connection) -> int:
    size: int = connection.execute(
        "SELECT (page_count - freelist_count) * page_size"
        " FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
    ).fetchone()[0]
    return size


def _due(connection: Connection, before: float, excess: int) -> tuple[int, float, int] | None:
    """Finds the next messages to drop, and returns their last id, latest time and approximate size."""
    oldest = connection.execute("SELECT ifnull(time + 0, 0) FROM messages ORDER BY id LIMIT 1").fetchone()
    if not oldest or (oldest[0] >= before and excess <= 0):
        return None
    due: tuple[int, float, int] = connection.execute(
        """
        WITH oldest AS (
            SELECT id, ifnull(time + 0, 0) AS time,  -- a number, even in a damaged row
                ifnull(length(body), 0) + :row * (SELECT 1 + count(*) FROM matches WHERE message = id) AS size
            FROM messages ORDER BY id LIMIT :rows
        )
        SELECT max(id), max(time), sum(size)
        FROM (SELECT *, sum(size) OVER (ORDER BY id) - size AS ahead FROM oldest)
        WHERE (time < :before OR ahead < :excess) AND ahead < :bytes
        """,
        {"row": ROW_SIZE, "rows": ROWS_AT_ONCE, "before": before, "excess": excess, "bytes": BYTES_AT_ONCE},
    ).fetchone()
    return due


def _drop(connection: Connection, last: int) -> int:
    """Drops the messages up to that id, and returns how many of their matches were never delivered."""
    lost = connection.execute(
        "SELECT count(DISTINCT message), query FROM outbox WHERE message <= ? GROUP BY query", (last,)
    ).fetchall()
    connection.executemany("UPDATE queries SET expired = expired + ? WHERE id = ?", lost)
    for table in ("outbox", "matches", "checksums"):
        connection.execute(f"DELETE FROM {table} WHERE message <= ?", (last,))
    connection.execute("DELETE FROM messages WHERE id <= ?", (last,))
    return sum(count for count, _ in lost)


def _tidy(connection: Connection) -> None:
    """Forgets removed queries that have no matches left, and frees space. It cannot be in a transaction."""
    connection.executescript(
        """
        DELETE FROM queries WHERE removed AND NOT EXISTS (SELECT 1 FROM matches WHERE query = id);
        PRAGMA incremental_vacuum
        """
    )
