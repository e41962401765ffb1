"""Keeps groups in the data directory. All who wait for the disk at one time share a commit."""

import asyncio
import time
from collections.abc import Callable, Iterable
from sqlite3 import Connection

import msgspec

from ..common.errors import BrokerError
from ..common.logger import Throttle
from ..common.scheduler import in_background
from ..storage import DamageError, Database, DataDir, Schema, at_start, for_client
from .progress import GroupState

SCHEMA = Schema(
    "groups.sqlite",
    b"SshG",
    (
        """
        CREATE TABLE groups (
            user TEXT NOT NULL, name TEXT NOT NULL,
            query TEXT NOT NULL, sql INTEGER NOT NULL, topics TEXT NOT NULL, selection TEXT NOT NULL,
            state BLOB NOT NULL,
            PRIMARY KEY (user, name)
        )
        """,
    ),
)

# A commit encodes every unfinished message of its groups. If that takes longer than SLOW_ENCODING seconds,
# the next commit waits REST_FACTOR times as long, so that the event loop has time for other work.
SLOW_ENCODING = 0.002
REST_FACTOR = 4

GroupKey = tuple[str, str]  # its user and its name
Committed = Callable[[BrokerError | None], None]


class GroupQuery(msgspec.Struct, frozen=True):
    """What all members of a group must ask for, as the first of them wrote it."""

    text: str
    sql: bool
    topics: str
    select: str = ""


GroupRecord = tuple[GroupQuery, GroupState]


class GroupStore:
    """Writes changed groups to disk. Without a data directory, every commit succeeds at once."""

    def __init__(self, throttle: Throttle) -> None:
        self._throttle = throttle
        self._database: Database | None = None
        self._changed: dict[GroupKey, Callable[[], GroupRecord] | None] = {}
        self._waiting: list[Committed] = []
        self._when_stored: list[Callable[[], None]] = []
        self._writer: asyncio.Task[None] | None = None

    async def open(self, data_dir: DataDir) -> dict[GroupKey, GroupRecord]:
        self._database = await data_dir.database(SCHEMA)
        return await at_start(self._database.run(_load))

    async def close(self) -> None:
        self.commit()
        if self._writer:
            await self._writer

    def note(self, key: GroupKey, record: Callable[[], GroupRecord] | None) -> None:
        """Notes that a group has changed, or with None, was removed. The next commit calls `record`."""
        if self._database:
            self._changed[key] = record

    def commit(self, then: Committed | None = None) -> None:
        """Stores all changes so far, and calls back with the error, if there is one."""
        then = then or (lambda error: None)
        if not self._database:
            then(None)
            return
        self._waiting.append(then)
        if not self._writer or self._writer.done():
            self._writer = in_background(self._write_all(self._database))

    def when_stored(self, action: Callable[[], None]) -> None:
        """Calls back after the next commit that succeeds."""
        if self._database:
            self._when_stored.append(action)
        else:
            action()

    async def _write_all(self, database: Database) -> None:
        while self._waiting:
            waiting, actions, changed = self._waiting, self._when_stored, self._changed
            self._waiting, self._when_stored, self._changed = [], [], {}
            failure, started, busy = None, time.perf_counter(), 0.0
            try:
                if changed:
                    rows = [_row(key, *record()) for key, record in changed.items() if record]
                    removed = [key for key, record in changed.items() if not record]
                    busy = time.perf_counter() - started
                    await for_client(database.run(_write, rows, removed))
            except BrokerError as error:
                self._throttle.warning("groups could not be stored", reason=error.reason)
                self._changed, self._when_stored = changed | self._changed, actions + self._when_stored
                failure, actions = error, []
            for then in waiting:
                then(failure)
            for action in actions:
                action()
            if busy > SLOW_ENCODING:
                await asyncio.sleep(REST_FACTOR * busy)


def _row(key: GroupKey, query: GroupQuery, state: GroupState) -> tuple[object, ...]:
    return *key, *msgspec.structs.astuple(query), msgspec.msgpack.encode(state)


def _write(connection: Connection, rows: Iterable[tuple[object, ...]], removed: Iterable[GroupKey]) -> None:
    connection.executemany("REPLACE INTO groups VALUES (?, ?, ?, ?, ?, ?, ?)", rows)
    connection.executemany("DELETE FROM groups WHERE user = ? AND name = ?", removed)


def _load(connection: Connection) -> dict[GroupKey, GroupRecord]:
    records = {}
    for user, name, text, sql, topics, select, state in connection.execute("SELECT * FROM groups"):
        try:
            decoded = msgspec.msgpack.decode(state, type=GroupState)
        except (msgspec.DecodeError, TypeError) as error:
            raise DamageError(f"{SCHEMA.file}: the group {name} cannot be read ({error})") from None
        records[user, name] = GroupQuery(text, bool(sql), topics, select), decoded
    return records
