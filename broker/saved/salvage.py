"""Verifies and salvages `saved.sqlite`. A match whose message is lost becomes a gap of its query."""

from collections.abc import Iterator
from pathlib import Path
from sqlite3 import Connection

from ..storage.integrity import tables
from ..storage.salvage import FileCheck
from .match_store import checksum, discard
from .outbox import Ref
from .query_store import SCHEMA


class SavedCheck(FileCheck):
    """The check of `saved.sqlite`, which also verifies the checksum of each message."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder, SCHEMA)

    def _check_content(self, source: Connection) -> Iterator[str]:
        for _, position in _damaged_messages(source):
            yield f"the stored match at position {position} fails its checksum"

    def _copy(self, source: Connection, target: Connection) -> Iterator[str]:
        yield from super()._copy(source, target)
        positions = dict(_damaged_messages(target))
        target.executemany("DELETE FROM messages WHERE id = ?", zip(positions))
        orphans = target.execute(
            """
            SELECT message, query FROM matches
            WHERE message NOT IN (SELECT id FROM messages) OR query NOT IN (SELECT id FROM queries)
            UNION SELECT message, query FROM outbox
            WHERE (message, query) NOT IN (SELECT message, query FROM matches)
            """
        )
        if count := discard(target, {ref: positions.get(ref.message, 0) for ref in map(Ref._make, orphans)}):
            yield f"lost {count} of the stored matches"
        target.execute("DELETE FROM checksums WHERE message NOT IN (SELECT id FROM messages)")


def _damaged_messages(sql: Connection) -> Iterator[tuple[int, int]]:
    """Yields the id and the position of each message that fails its checksum."""
    if "checksums" in (present := tables(sql)):
        headers, event = (
            name if name in present.get("messages", ()) else "NULL" for name in ("headers", "event")
        )
        for id, crc, log, position, *rest in sql.execute(
            f"""
            SELECT id, crc, log, CAST(ifnull(position, 0) AS INTEGER), time, topic,
                CAST(ifnull(body, '') AS BLOB), CAST({headers} AS BLOB), {event}
            FROM messages JOIN checksums ON message = id
            """
        ):
            if crc != checksum(log, position, *rest):
                yield id, position
