"""One durable name: its stored record, and how its position moves.

The position never passes a message that is not acknowledged. It stays before a gap too, so if the client that
holds the name dies before reading the warning, the next one is warned.
"""

from collections.abc import Callable, Iterable
from sqlite3 import Connection
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import astuple

from seshat.overlay.interest import Interest

from ..routing.router import Router
from ..routing.subscriber import Since, Subscriber
from ..storage import Schema

GAP_READ_TIME = 60.0  # a client that stays this long after a gap warning is assumed to have read it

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
        """
        DROP INDEX IF EXISTS names_mirror;
        ALTER TABLE names ADD COLUMN follows_keys INTEGER NOT NULL DEFAULT 0
        """,
    ),
)


class DurableRecord(Struct):
    """One stored name. `position` is the first that it still wants; until that is known, `time` is used."""

    user: str
    name: str
    query: str
    sql: int  # a Dialect
    topics: str
    log: str | None
    position: int | None
    time: float | None
    follows_keys: bool = False


def load_records(connection: Connection) -> list[DurableRecord]:
    return [DurableRecord(*row) for row in connection.execute("SELECT * FROM names")]


def write_records(connection: Connection, records: Iterable[DurableRecord]) -> None:
    connection.executemany("REPLACE INTO names VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", map(astuple, records))


def delete_record(connection: Connection, user: str, name: str) -> None:
    connection.execute("DELETE FROM names WHERE user = ? AND name = ?", (user, name))


class NameHolder(NamedTuple):
    """The client that is subscribed under a name."""

    subscriber: Subscriber
    on_loss: Callable[[str, str], None]  # is called with a code and a text if it loses the name


class DurableName:
    """A durable subscription's stored position, and the `ProgressWatcher` that moves it."""

    def __init__(
        self,
        record: DurableRecord,
        router: Router,
        on_move: Callable[["DurableName"], None],
        on_release: Callable[["DurableName"], None],
    ) -> None:
        self.record = record
        self.interest: Interest | None = None  # None if the stored query can no longer be read
        self.holder: NameHolder | None = None
        self._router = router
        self._on_move = on_move
        self._on_release = on_release
        self._delivered = 0  # the position of the last message that the holder was given
        self._missed = 0  # the end of the last gap, while the holder may not have read the warning
        self._warned_at = 0.0

    @property
    def since(self) -> Since:
        return Since(self.record.position, self.record.time, self.record.log)

    @property
    def settled(self) -> bool:
        """Whether every message and gap that the holder was given has been acknowledged."""
        return max(self._delivered, self._missed) < (self.record.position or 1)

    def advance(self, position: int) -> None:
        """Records that nothing before this position is wanted any more."""
        if position > (self.record.position or 0):
            self._move_to(position)

    def skip_unmatched(self) -> None:
        """Moves past what did not match. Otherwise the log would evict a quiet subscription's position."""
        if self._missed and self._router.scheduler.time() - self._warned_at >= GAP_READ_TIME:
            self._missed = 0  # with no message after it, nothing would ever be acknowledged
        if self.holder and self.settled:
            self.advance(self.holder.subscriber.position_of(self.record.name) + 1)

    def dismiss_holder(self, code: str, text: str) -> None:
        if holder := self.holder:
            holder.subscriber.unsubscribe([self.record.name])
            holder.on_loss(code, text)

    def delivered(self, first: int, last: int) -> None:
        if self.settled:
            self.advance(first)
        self._delivered = last

    def missed(self, first: int, last: int) -> None:
        if self.settled:
            self.advance(first)
        self._missed, self._warned_at = last, self._router.scheduler.time()

    def rewound(self, position: int) -> None:
        self._delivered = self._missed = 0
        self._move_to(position)

    def ended(self, position: int) -> None:
        if self.settled and self._router.idle:
            self.advance(position + 1)
        self.holder, self._delivered, self._missed = None, 0, 0
        self._on_release(self)

    def _move_to(self, position: int) -> None:
        if log := self._router.root_status.log:
            self.record.log, self.record.position, self.record.time = log.id, position, None
            self._on_move(self)
