"""`file:PATH`: a file, followed as it grows and from each rotation to the next.

The place that it has reached is marked only when the root has all the messages before it, so a kill repeats a
few and loses none. To resume, the file is decoded again from its start without publishing: that brings back
a table's header, a wrapper's namespaces, the state of gzip and the message that the mark fell into.
"""

from __future__ import annotations

import asyncio
import sqlite3
from contextlib import closing
from typing import TYPE_CHECKING

from seshat.filters.batch import Batch

from ..config import SourceSettings
from ..input import InputError
from ..storage import Database, Schema, StorageError, at_start
from .base import Source, SourceError, silence
from .reading import BLOCK, Reading
from .rotation import Followed, Mark, find

if TYPE_CHECKING:
    from ..node import Node

INTERVAL = 0.1
MARK_EVERY = 2 << 20  # while it is behind; otherwise whenever it has caught up
STOP_TIME = 0.5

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
    def __init__(self, node: Node, settings: SourceSettings, name: str) -> None:
        super().__init__(node, settings, name)
        assert settings.url.file
        self._path = settings.url.file
        self._interval = settings.interval or INTERVAL
        self.longest_delay = max(1.0, self._interval)
        self._mark: Mark | None = None
        self._database: Database | None = None
        self._stopping = False

    async def open(self) -> None:
        if self.node.data_dir:
            self._database = await self.node.data_dir.database(SCHEMA)
            self._mark = await at_start(self._database.run(self._load))

    async def stop(self) -> None:
        """It gets a moment to mark its place, so that a restart repeats nothing."""
        self._stopping = True
        if self._task:
            await asyncio.wait([self._task], timeout=STOP_TIME)
        await super().stop()

    async def attempt(self) -> None:
        file = await asyncio.to_thread(find, self._path, self._mark) if self._mark else None
        offset = self._mark.offset if file and self._mark else 0
        file = file or await asyncio.to_thread(Followed, self._path, self._path)
        if self._mark and self._mark.offset and not offset:
            self.warn("a source starts afresh", reason="the file that it was reading is gone")
        while True:
            with closing(file):
                try:
                    await self._follow(file, offset)
                except InputError as error:
                    self.down(str(error))
                    await self._sit_out(file)
            if self._stopping:
                return
            file, offset = await asyncio.to_thread(Followed, self._path, file.next or self._path), 0

    async def _follow(self, file: Followed, offset: int) -> None:
        self.up()
        reading = Reading(self, self._path.name)
        await self._pass_over(file, reading, offset)
        await self._mark_place(file, reading)
        while not self._stopping:
            if (data := await asyncio.to_thread(file.read)) is None:
                await reading.finish()
                return
            if data:
                self.up()
                await reading.feed(data)
            if not data or file.mark.offset - (self._mark.offset if self._mark else 0) >= MARK_EVERY:
                await self._mark_place(file, reading)
            if not data:
                await asyncio.sleep(self._interval)
                await reading.waited(self._interval, in_vain=True)
                if self.settings.idle_timeout and reading.silent_for >= self.settings.idle_timeout:
                    self.down(silence(self.settings.idle_timeout))
        await self._mark_place(file, reading)

    async def _pass_over(self, file: Followed, reading: Reading, offset: int) -> None:
        while (left := offset - file.mark.offset) > 0:
            if (data := await asyncio.to_thread(file.read, min(left, BLOCK))) is None:
                raise SourceError("the file changed while its place was being found")
            await self.take(Batch.of(()) for _ in reading.decoder.feed(data))
        if reading.decoder.timeout is not None:  # at the mark, these had waited long enough
            await self.take(Batch.of(()) for _ in reading.decoder.expire())

    async def _sit_out(self, file: Followed) -> None:
        """No more of it can be decoded. The mark stays, for a restart with other options."""
        while not self._stopping and (data := await asyncio.to_thread(file.read)) is not None:
            await asyncio.sleep(0 if data else self._interval)

    async def _mark_place(self, file: Followed, reading: Reading) -> None:
        if file.mark == self._mark or reading.decoder.timeout is not None:
            return
        await self.settle()
        self._mark = file.mark
        try:
            if self._database:
                await self._database.run(self._save, file.mark)
        except StorageError as error:
            self.warn("a source could not store its place", reason=str(error))

    def _load(self, connection: sqlite3.Connection) -> Mark | None:
        query = "SELECT inode, offset, digest FROM marks WHERE source = ? AND topic = ?"
        row = connection.execute(query, (self.name, self.settings.topic)).fetchone()
        return Mark(*row) if row else None

    def _save(self, connection: sqlite3.Connection, mark: Mark) -> None:
        connection.execute(
            "REPLACE INTO marks VALUES (?, ?, ?, ?, ?)", (self.name, self.settings.topic, *mark)
        )
