"""Verifies and salvages `log.sqlite`. What is lost stays a gap in the new file, which keeps the log's id."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from sqlite3 import Connection

from msgspec.structs import astuple

from ...storage import DamageError
from ...storage.integrity import READ_ERRORS
from ...storage.salvage import FileCheck
from ..stored import Header, LostHeader
from .table import SCHEMA, RecordTable, is_backup, mark_as_backup


class LogCheck(FileCheck):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder, SCHEMA)

    def _check_content(self, source: Connection) -> Iterator[str]:
        damage: list[str] = []
        table, header = RecordTable(source, damage.append), None
        for header, body in self._records(table):
            if damage:  # or it was lost long ago, and the file says so itself
                yield from dict.fromkeys(damage)
                yield from _loss(header) if body is None else ()
                damage.clear()
        table.checkpoint(header.checkpoint if header else 0)
        yield from damage

    def _copy(self, source: Connection, target: Connection) -> Iterator[str]:
        old, new = (RecordTable(sql, lambda damage: None) for sql in (source, target))
        header = None
        for header, body in self._records(old):
            new.add(LostHeader(*astuple(header)) if body is None else header, body or b"")
            yield from _loss(header) if body is None else ()
        with suppress(*READ_ERRORS):
            if is_backup(source):
                mark_as_backup(target)
        if not header:
            yield "nothing could be read, so a new log will begin"
        elif checkpoint := old.checkpoint(header.checkpoint):
            new.set_checkpoint(header.checkpoint, checkpoint)
        else:
            yield "lost the checkpoint, so repeats of evicted messages will not be recognised"

    def _records(self, table: RecordTable) -> Iterator[tuple[Header, bytes | None]]:
        """Yields each record's header and body, which is None if the record is lost."""
        header = None
        for header in table.headers(0):
            yield header, table.body(header)
        with suppress(DamageError):
            if lost := table.lost_end(self._marker, header):
                yield lost, None


def _loss(header: Header) -> Iterator[str]:
    if header.after.last > header.before.last:
        yield f"lost the messages at positions {header.before.head + 1} to {header.after.last}"
