"""The source for `file:PATH`: a file, followed as it grows and from each rotation to the next.

The offset that it has reached is stored, as a mark, only when the root has all the messages before it, so a
kill repeats a few and loses none. To resume, the file is decoded again from its start without publishing:
that brings back a table's header, a wrapper's namespaces, the state of gzip and the message that the mark
fell into.
"""

import asyncio
import sqlite3
from contextlib import closing

from seshat.filters.batch import Batch
from seshat.overlay.backoff import Backoff

from ..config import SourceSettings
from ..input import InputError
from ..publishing import InputReader, Intake
from ..publishing.reading import idle_reason
from ..storage import Database, DataDir, Schema, StorageError, at_start
from .base import FIRST_DELAY, READ_SIZE, Source, SourceError
from .rotation import FollowedFile, Mark, find

INTERVAL = 0.1
MARK_INTERVAL = 2 << 20  # the offset is stored after so many bytes, and whenever the end is reached
STOP_TIMEOUT = 0.5
RETIRE_TIMEOUT = 30.0  # longer, as a broker that goes on running can afford to wait for the root

SCHEMA = Schema(
    "sources.sqlite",
    b"SSsr",
    (
        """CREATE TABLE marks (
            source TEXT NOT NULL, topic TEXT NOT NULL,
            inode TEXT NOT NULL, offset INTEGER NOT NULL, digest BLOB NOT NULL,
            PRIMARY KEY (source, topic))""",
    ),
)


class FileSource(Source):
    """Follows a file, as `tail -F` does. With a data directory, it resumes at its offset after a restart."""

    def __init__(self, settings: SourceSettings, name: str, intake: Intake) -> None:
        super().__init__(settings, name, intake)
        assert settings.url.file
        self._path = settings.url.file
        self._interval = settings.interval or INTERVAL
        self.backoff = Backoff(FIRST_DELAY, max(1.0, self._interval))
        self._mark: Mark | None = None
        self._database: Database | None = None
        self._stopping = False
        self._past_mark = False  # whether messages after the mark have been published

    async def open(self, broker_name: str, data_dir: DataDir | None) -> None:
        if data_dir:
            self._database = await data_dir.database(SCHEMA)
            self._mark = await at_start(self._database.run(self._load))

    def take_over(self, previous: Source) -> None:
        if isinstance(previous, FileSource) and previous.settings.topic == self.settings.topic:
            self._mark = previous._mark

    async def stop(self) -> None:
        """Gives the reader a moment to store its offset, so that a restart repeats nothing."""
        self._stopping = True
        if self._task:
            await asyncio.wait([self._task], timeout=STOP_TIMEOUT)
        await super().stop()

    async def retire(self) -> None:
        self._stopping = True
        if self._task and self._past_mark:
            await asyncio.wait([self._task], timeout=RETIRE_TIMEOUT)
        await super().stop()

    async def attempt(self) -> None:
        file = await asyncio.to_thread(find, self._path, self._mark) if self._mark else None
        offset = self._mark.offset if file and self._mark else 0
        file = file or await asyncio.to_thread(FollowedFile, self._path, self._path)
        if self._mark and self._mark.offset and not offset:
            self.warn("a source starts from the beginning", reason="the file that it was reading is gone")
        while True:
            with closing(file):
                try:
                    await self._follow(file, offset)
                except InputError as error:
                    self.down(str(error))
                    await self._wait_for_rotation(file)
            if self._stopping:
                return
            file, offset = await asyncio.to_thread(FollowedFile, self._path, file.next or self._path), 0

    async def _follow(self, file: FollowedFile, offset: int) -> None:
        self.up()
        reading = self.reader(self._path.name)
        await self._skip_to(file, reading, offset)
        await self._store_mark(file, reading)
        while not self._stopping:
            if (data := await asyncio.to_thread(file.read)) is None:
                await reading.finish()
                return
            if data:
                self.up()
                self._past_mark = True
                await reading.feed(data)
            if not data or file.mark.offset - (self._mark.offset if self._mark else 0) >= MARK_INTERVAL:
                await self._store_mark(file, reading)
            if not data:
                await asyncio.sleep(self._interval)
                await reading.waited(self._interval, in_vain=True)
                if self.settings.idle_timeout and reading.idle_for >= self.settings.idle_timeout:
                    self.down(idle_reason(self.settings.idle_timeout))
        await self._store_mark(file, reading)

    async def _skip_to(self, file: FollowedFile, reading: InputReader, offset: int) -> None:
        """Decodes the file up to the offset, and publishes nothing."""
        while (left := offset - file.mark.offset) > 0:
            if (data := await asyncio.to_thread(file.read, min(left, READ_SIZE))) is None:
                raise SourceError("the file changed while its offset was being found")
            await reading.publish(Batch.of(()) for _ in reading.decoder.feed(data))
        if reading.decoder.timeout is not None:  # what the decoder still holds was published before the mark
            await reading.publish(Batch.of(()) for _ in reading.decoder.expire())

    async def _wait_for_rotation(self, file: FollowedFile) -> None:
        """Skips a file that cannot be decoded. The mark stays, for a restart with other options."""
        while not self._stopping and (data := await asyncio.to_thread(file.read)) is not None:
            await asyncio.sleep(0 if data else self._interval)

    async def _store_mark(self, file: FollowedFile, reading: InputReader) -> None:
        if file.mark == self._mark or reading.decoder.timeout is not None:
            return
        await self.settle()
        self._mark, self._past_mark = file.mark, False
        try:
            if self._database:
                await self._database.run(self._save, file.mark)
        except StorageError as error:
            self.warn("a source could not store its offset", reason=str(error))

    def _load(self, connection: sqlite3.Connection) -> Mark | None:
        query = "SELECT inode, offset, digest FROM marks WHERE source = ? AND topic = ?"
        row = connection.execute(query, (self.name, self.settings.topic)).fetchone()
        return Mark(*row) if row else None

    def _save(self, connection: sqlite3.Connection, mark: Mark) -> None:
        connection.execute(
            "REPLACE INTO marks VALUES (?, ?, ?, ?, ?)", (self.name, self.settings.topic, *mark)
        )
