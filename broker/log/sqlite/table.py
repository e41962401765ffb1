"""The rows of `log.sqlite`: writing them with checksums, and reading them past any damage.

Readers always see an unbroken chain of records. Whatever cannot be read appears as a `LostHeader`, whose
positions are known from the records on either side, or at the end of the log from the marker.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from sqlite3 import Connection

import msgspec
from msgspec.structs import astuple, replace
from zlib_ng.zlib_ng import crc32

from seshat.overlay.stream import LogInfo

from ...storage import DamageError, Schema
from ...storage.integrity import MAX_KEY, READ_ERRORS, is_damage, skip_damage, tables
from ..stored import Header, LogRecord, LostHeader, State, unpack
from .compression import compressed, decompressed

SCHEMA = Schema(
    "log.sqlite",
    b"SsLg",
    (
        """
        CREATE TABLE records (
            number INTEGER PRIMARY KEY,
            header_crc INTEGER NOT NULL,
            header BLOB NOT NULL,
            body_crc INTEGER NOT NULL,
            body BLOB NOT NULL
        );
        CREATE TABLE summary (number INTEGER PRIMARY KEY, body_crc INTEGER NOT NULL, body BLOB NOT NULL)
        """,
        """
        -- Format 2: a body may be compressed.
        """,
    ),
    page_size=32 << 10,
    guarded=False,
)

_HEADER = msgspec.msgpack.Decoder(Header)
_HEADERS = "SELECT number, header_crc, CAST(header AS BLOB) FROM records WHERE number"
_NEAREST = {1: f"{_HEADERS} >= ? ORDER BY 1 LIMIT 1", -1: f"{_HEADERS} <= ? ORDER BY 1 DESC LIMIT 1"}


class RecordTable:
    """Reads and writes records through one connection. `report` is told of all damage that it meets."""

    def __init__(self, sql: Connection, report: Callable[[str], None]) -> None:
        self._sql = sql
        self._report = report
        self._failures = 0

    def add(self, header: Header, body: bytes) -> int:
        """Inserts a record and returns its number. Only a lost one has its number in its header."""
        is_lost = isinstance(header, LostHeader)
        number = header.number if is_lost else header.previous + 1
        packed = msgspec.msgpack.encode(header if is_lost or not header.number else replace(header, number=0))
        stored = compressed(body)
        row = number, crc32(packed), packed, crc32(stored), stored
        self._sql.execute("INSERT INTO records VALUES (?, ?, ?, ?, ?)", row)
        return number

    def set_checkpoint(self, number: int, body: bytes) -> None:
        self._sql.execute("DELETE FROM summary")
        self._sql.execute("INSERT INTO summary VALUES (?, ?, ?)", [number, crc32(body), body])

    def checkpoint(self, number: int) -> bytes | None:
        """Returns the checkpoint of that record or a later one, or None if it is lost."""
        with self._tolerating():
            select = "SELECT body_crc, CAST(body AS BLOB) FROM summary WHERE number >= ?"
            if row := self._sql.execute(select, [number]).fetchone():
                return _checked("the checkpoint", row)
        return None

    def nearest(self, number: int, step: int = 1) -> Header | None:
        """Returns the first header that can be read, from that number upwards or downwards."""
        return skip_damage(partial(self._read_header, step), number, step)

    def last(self) -> Header | None:
        return self.nearest(MAX_KEY, -1)

    def headers(self, number: int) -> Iterator[Header]:
        """Yields the headers from that number on, up to the last that can be read."""
        earlier = None
        while True:
            failures = self._failures
            header = self.nearest(number) or self.last()  # damage may hide the last from a search by number
            if not header or header.number < number:
                return
            if header.previous >= max(1, number):
                met_damage, earlier = self._failures > failures, earlier or self.nearest(number - 1, -1)
                if earlier and not met_damage:
                    self._report(f"records {earlier.number + 1} to {header.previous} are missing")
                if earlier or met_damage:  # otherwise they were evicted
                    yield _lost_between(earlier, header)
            yield header
            number, earlier = header.number + 1, header

    def body(self, header: Header) -> bytes | None:
        """Returns the body of a record, or None if it is lost."""
        if isinstance(header, LostHeader):
            return None
        if not header.latest_checkpoint:
            return b""
        with self._tolerating():
            select = "SELECT body_crc, CAST(body AS BLOB) FROM records WHERE number = ?"
            row = self._sql.execute(select, [header.number]).fetchone()
            return decompressed(_checked(f"record {header.number}", row))
        return None

    def record(self, header: Header) -> LogRecord:
        body = self.body(header)
        return LogRecord(LostHeader(*astuple(header)), ()) if body is None else unpack(header, body)

    def lost_end(self, marker: bytes | None, reached: Header | None = None) -> LostHeader | None:
        """Returns a header for the records that were acknowledged after the last that can be read.

        `reached` is how far reading from the start has got, which damage may keep a search from finding.
        """
        failures = self._failures
        last, acknowledged = self.last(), _HEADER.decode(marker) if marker else None
        if reached and (not last or last.number < reached.number):
            last = reached
        if acknowledged and (not last or _follows(acknowledged, last)):
            if self._failures == failures:
                count = acknowledged.number - (last.number if last else 0)
                self._report(
                    f"the last {count} of its records are missing, as after damage to {SCHEMA.file}-wal"
                )
            return _lost_until(last, acknowledged.log, acknowledged.after)
        if self._failures == failures:
            return None
        if last:  # with no marker, any position up to the clock may have been given out
            return lost_until_now(last)
        raise DamageError("none of its records can be read")

    def delete(self, start: int, stop: int) -> None:
        """Deletes the records in that range, but for those that damage makes impossible to delete."""
        span = stop - start
        while start < stop:
            end = min(start + span, stop)
            with self._tolerating():
                self._sql.execute("DELETE FROM records WHERE number >= ? AND number < ?", [start, end])
                start, span = end, 2 * span
                continue
            if end - start > 1:
                span = (end - start) // 2
            else:
                start, span = following.number if (following := self.nearest(end)) else stop, 1

    def _read_header(self, step: int, start: int) -> Header | None:
        with self._reporting():
            if not (row := self._sql.execute(_NEAREST[step], [start]).fetchone()):
                return None
            number = row[0]
            try:
                header = _HEADER.decode(_checked(f"the header of record {number}", row[1:]))
            except ValueError:  # a wrong pointer led to an intact row of the other table
                raise DamageError(f"record {number} has no header") from None
            if number != (header.number or header.previous + 1) or (number - start) * step < 0:
                raise DamageError(f"record {number} is out of order")
            back = number != start and self._sql.execute(_NEAREST[-step], [number - step]).fetchone()
            if back and (back[0] - start) * step >= 0:  # a wrong pointer led the search past it
                raise DamageError(f"record {back[0]} is out of order")
        return LostHeader(*astuple(header)) if header.number else replace(header, number=number)

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        """Reports any kind of damage, and raises it as a DamageError."""
        try:
            yield
        except READ_ERRORS as error:
            if not is_damage(error):
                raise
            self._failures += 1
            self._report(str(error))
            raise DamageError(str(error)) from None

    @contextmanager
    def _tolerating(self) -> Iterator[None]:
        with suppress(DamageError), self._reporting():
            yield


def mark_as_backup(sql: Connection) -> None:
    """Notes in a copy that the original may have gone on. The table is no part of the format."""
    sql.execute("CREATE TABLE IF NOT EXISTS backup (unused)")


def is_backup(sql: Connection) -> bool:
    return "backup" in tables(sql)


def lost_until_now(last: Header) -> LostHeader:
    """Returns a header that stands for every position that may have been given out after that record."""
    latest = max(time.time_ns() // 1000, last.after.head + 1)
    end = State(latest, latest, max(time.time(), last.after.time), last.after.size)
    return _lost_until(last, last.log, end)


def _lost_until(last: Header | None, log: LogInfo, end: State) -> LostHeader:
    return _lost_between(last, Header(log, last.number + 1 if last else 1, 0, end.time, end, end))


def _checked(what: str, row: tuple[object, bytes | None] | None) -> bytes:
    if not row or not row[1] or crc32(row[1]) != row[0]:
        raise DamageError(f"{what} {'fails its checksum' if row else 'is missing'}")
    return row[1]


def _follows(header: Header, earlier: Header) -> bool:
    """Tells a marker that is ahead of the file from one that lags, or is left over from another file."""
    return (
        header.log == earlier.log
        and header.number > earlier.number
        and header.after.head >= earlier.after.head
    )


def _lost_between(earlier: Header | None, later: Header) -> LostHeader:
    """With no earlier record, what is lost may reach back to the start of the log."""
    number, after = later.previous, later.before
    if earlier:
        return LostHeader(
            later.log, earlier.number, earlier.checkpoint, after.time, earlier.after, after, number
        )
    before = State(later.log.start - 1, later.log.start - 1, 0.0, after.size)
    return LostHeader(later.log, 0, number, after.time or later.time, before, after, number)
