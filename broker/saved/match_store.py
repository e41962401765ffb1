"""Reads and writes matches, on the database's thread."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice, repeat
from sqlite3 import Connection
from typing import Any, NamedTuple, TypeVar
from zlib import crc32

from ..destinations import Match
from ..routing.delivery import Delivery
from ..storage import DamageError, Database
from ..storage.integrity import READ_ERRORS, is_damage
from . import outbox
from .notices import EVENT
from .outbox import Ref
from .query_store import record_gaps

T = TypeVar("T")

PAGE_SIZE = 4 << 20  # a page ends with the match that takes it past this many bytes
ROWS_AT_ONCE = 120  # this keeps a statement within the 999 parameters that every SQLite allows

_READ = """
    SELECT user, name, messages.log, position, time, topic,
        CAST(ifnull(body, '') AS BLOB), CAST(ifnull(headers, '') AS BLOB), ifnull(event, 'match'), crc
    FROM (VALUES {}) wanted
    LEFT JOIN messages ON messages.id = column1
    LEFT JOIN checksums ON checksums.message = column1
    LEFT JOIN queries ON queries.id = column2 AND messages.id IS NOT NULL
        AND EXISTS (SELECT 1 FROM matches WHERE message = column1 AND query = column2)
        AND EXISTS (
            SELECT 1 FROM matches INDEXED BY matches_by_query WHERE message = column1 AND query = column2
        )
"""


class MatchFilter(NamedTuple):
    """Which stored matches to list. None stands for any."""

    user: str | None
    name: str | None
    position: int | None
    after: Ref | None
    newest_first: bool
    limit: int


class DamagedMatchesError(DamageError):
    """Some stored matches fail their checksums. `positions` says which."""

    def __init__(self, positions: dict[Ref, int]) -> None:
        super().__init__(f"the stored match at position {min(positions.values())} fails its checksum")
        self.positions = positions  # 0 where even that cannot be read


def tune(connection: Connection) -> None:
    """Enlarges the page cache. Each query appends to its own index page, and by default only 500 fit."""
    connection.execute("PRAGMA cache_size = -16384")


def store(
    connection: Connection, delivery: Delivery, queries: Iterable[int], log: str, time: float, replayed: bool
) -> None:
    """Stores what the delivery holds for these queries, whose ids name their subscriptions.

    A query that was replaced may have some of the `replayed` matches already, and does not get them again.
    """
    messages = delivery.envelope
    kept = connection.execute(
        "SELECT json_group_array(id) FROM queries WHERE id IN (SELECT value FROM json_each(?))"
        " AND NOT removed",
        (json.dumps(list(queries)),),
    )
    by_name = {str(id): id for id in json.loads(kept.fetchone()[0])}
    known = _stored(connection, log, messages.positions, by_name.values()) if replayed else ()
    all_headers = messages.batch.headers or repeat(b"", len(messages))
    events = messages.columns.get(EVENT) or repeat(b"", len(messages))
    matched = [
        (position, body, headers or None, event.decode() or None, ids)
        for position, body, headers, event, names in zip(
            messages.positions, messages.batch, all_headers, events, delivery.names(), strict=True
        )
        if position not in known and (ids := [by_name[name] for name in names if name in by_name])
    ]
    [first] = connection.execute(
        """
        SELECT 1 + CAST(max(total(seq), (SELECT ifnull(max(id), 0) FROM messages)) AS INTEGER)
        FROM sqlite_sequence WHERE name = 'messages'
        """
    ).fetchone()
    rows = [
        (id, log, position, time, messages.topic, body, headers, event)
        for id, (position, body, headers, event, _) in enumerate(matched, first)
    ]
    _insert(connection, "messages", rows)
    _insert(connection, "checksums", ((row[0], checksum(*row[1:])) for row in rows))
    _insert(
        connection, "matches", ((id, query) for id, (*_, ids) in enumerate(matched, first) for query in ids)
    )
    outbox.fill(connection, first)
    connection.execute(
        """
        UPDATE queries
        SET matched = matched + (SELECT count(*) FROM matches WHERE query = id AND message >= :first)
        WHERE id IN (SELECT query FROM matches WHERE message >= :first)
        """,
        {"first": first},
    )


def _stored(connection: Connection, log: str, positions: Sequence[int], queries: Iterable[int]) -> set[int]:
    """Returns where one of the queries has a stored match, between the first and last of `positions`."""
    rows = connection.execute(
        """
        SELECT position FROM messages CROSS JOIN matches ON message = id
        WHERE position BETWEEN ? AND ? AND log = ? AND query IN (SELECT value FROM json_each(?))
        """,
        (positions[0], positions[-1], log, json.dumps(list(queries))),
    )
    return {position for [position] in rows}


def checksum(
    log: str, position: int, time: float, topic: str, body: bytes, headers: bytes | None, event: str | None
) -> int:
    described = f"{log} {position} {time} {topic}{'' if event in (None, 'match') else f' {event}'}"
    return crc32(headers or b"", crc32(body, crc32(described.encode())))


async def read(database: Database, work: Callable[..., T], *args: object) -> T:
    """Runs `find` or `waiting`. Damaged matches that it meets become gaps, and it goes on without them."""
    while True:
        try:
            return await database.run(work, *args)
        except DamagedMatchesError as error:
            if not await database.run(discard, error.positions):
                raise


def discard(connection: Connection, positions: Mapping[Ref, int]) -> int:
    """Replaces matches with gaps, and returns how many were there. Unsent ones count as expired."""
    count = 0
    for ref, position in positions.items():
        unsent = connection.execute("DELETE FROM outbox WHERE message = ? AND query = ?", ref).rowcount > 0
        if connection.execute("DELETE FROM matches WHERE message = ? AND query = ?", ref).rowcount or unsent:
            connection.execute("UPDATE queries SET expired = expired + ? WHERE id = ?", (unsent, ref.query))
            record_gaps(connection, [(position, position, ref.query)])
            count += 1
    return count


def find(connection: Connection, search: MatchFilter) -> tuple[dict[Ref, Match], bool] | None:
    """Returns a page of matches and whether there are more, or None if no query has that name."""
    owned = " AND ".join(f"{key} = :{key}" for key in ("user", "name") if getattr(search, key) is not None)
    values = search._asdict() | (search.after._asdict() if search.after else {})
    if (
        search.name is not None
        and not connection.execute(f"SELECT 1 FROM queries WHERE {owned}", values).fetchone()
    ):
        return None
    beyond, order = ("<", "DESC") if search.newest_first else (">", "ASC")
    conditions = [
        owned and f"query IN (SELECT id FROM queries WHERE {owned})",
        search.position is not None and "message IN (SELECT id FROM messages WHERE position = :position)",
        search.after and f"message {beyond}= :message AND (message, query) {beyond} (:message, :query)",
    ]
    refs = connection.execute(
        f"""
        SELECT message, query FROM matches WHERE {" AND ".join(each for each in conditions if each) or 1}
        ORDER BY message {order}, query {order} LIMIT :limit + 1
        """,
        values,
    ).fetchall()
    page = _read(connection, refs[: search.limit])
    return page, len(page) < len(refs)


def waiting(connection: Connection, queue: str, limit: int) -> dict[Ref, Match]:
    """Returns the first matches in a queue."""
    query = "SELECT message, query FROM outbox WHERE destination = ? ORDER BY message, query LIMIT ?"
    return _read(connection, connection.execute(query, (queue, limit)).fetchall())


def _insert(connection: Connection, table: str, rows: Iterable[Sequence[object]]) -> None:
    """Inserts many rows with each statement, because this thread must wait for the GIL after each one."""
    remaining = iter(rows)
    while chunk := list(islice(remaining, ROWS_AT_ONCE)):
        row = f"({','.join('?' * len(chunk[0]))})"
        connection.execute(f"INSERT INTO {table} VALUES {','.join([row] * len(chunk))}", [*chain(*chunk)])


def _read(connection: Connection, refs: Sequence[tuple[int, int]]) -> dict[Ref, Match]:
    """Reads as many of the matches, from the first on, as fit in a page."""
    page, damaged, size = {}, {}, 0
    for ref, row in zip(map(Ref._make, refs), _rows(connection, refs), strict=True):
        match = Match(*row[:-1]) if row else None
        if not (match and row[-1] in (None, checksum(*row[2:-1]))):  # the first release stored none
            damaged[ref] = match.position if match and isinstance(match.position, int) else 0
            continue
        page[ref] = match
        if (size := size + len(match.message) + len(match.headers)) > PAGE_SIZE:
            break
    if damaged:
        raise DamagedMatchesError(damaged)
    return page


def _rows(connection: Connection, refs: Sequence[tuple[int, int]]) -> Iterator[tuple[Any, ...]]:
    """Yields each match's fields and stored checksum, or an empty row if damage hides it.

    A match counts only if the table and its index both have it.
    """
    done = 0
    while done < len(refs):
        chunk = refs[done : done + 4 * ROWS_AT_ONCE]
        try:
            for row in connection.execute(_READ.format(",".join(["(?,?)"] * len(chunk))), [*chain(*chunk)]):
                done += 1
                yield row if row[0] is not None else ()
        except READ_ERRORS as error:
            if not is_damage(error):
                raise
            if len(refs) == 1:
                yield ()
                return
            for ref in refs[done : done + len(chunk)]:  # the library reads ahead, so any may be at fault
                done += 1
                yield from _rows(connection, [ref])
