"""Queues changes to `saved.sqlite`, and commits them in order and in groups.

Each commit also stores the position in the log that it reaches, so after a crash reading resumes exactly
where the stored matches end. While the disk fails, changes wait here, and too many of them pause the cursor.
"""

import asyncio
from collections.abc import Callable, Sequence
from sqlite3 import Connection

from ..common.logger import Throttle
from ..common.scheduler import in_background
from ..storage import Database, StorageError
from .query_store import LogPosition, store_progress

MAX_QUEUED_BYTES = 16 << 20
STEP_SIZE = 500

Step = Callable[[Connection], None]


class BatchWriter:
    """Commits queued changes in the background. `set_full` is told whether too many are waiting."""

    def __init__(
        self,
        database: Database,
        throttle: Throttle,
        progress: Callable[[], LogPosition | None],
        set_full: Callable[[bool], None],
    ) -> None:
        self.failure: str | None = None
        self._database = database
        self._throttle = throttle
        self._progress = progress
        self._set_full = set_full
        self._stored: LogPosition | None = None
        self._steps: list[tuple[Step, Callable[[], None] | None]] = []
        self._size = 0
        self._task: asyncio.Task[None] | None = None
        self._next_commit: asyncio.Future[bool] = asyncio.Future()

    def add(self, step: Step, size: int = 0, then: Callable[[], None] | None = None) -> None:
        """Queues a change that takes `size` bytes of memory. `then` is called once it is on disk."""
        self._steps.append((step, then))
        self._size += size + STEP_SIZE
        if self._size > MAX_QUEUED_BYTES:
            self._set_full(True)
        if not self.failure:
            self._start()

    async def flush(self) -> bool:
        """Waits for the next commit, and returns whether all that was added so far is on disk."""
        if not self._steps:
            return True
        self.add(lambda connection: None)  # or there might be no next commit
        return await asyncio.shield(self._next_commit)

    def tick(self) -> None:
        """Tries again after a failure, and stores a position that has moved without a match."""
        if self._steps or self._progress() not in (None, self._stored):
            self._start()

    async def close(self) -> None:
        self.tick()
        if self._task:
            await self._task

    def _start(self) -> None:
        if not self._task or self._task.done():
            self._task = in_background(self._write())

    async def _write(self) -> None:
        while await self._commit() and self._steps:
            pass

    async def _commit(self) -> bool:
        steps, size, progress = self._steps[:], self._size, self._progress()
        commit, self._next_commit = self._next_commit, asyncio.Future()
        try:
            await self._database.run(
                _apply, [step for step, _ in steps], progress if progress != self._stored else None
            )
        except StorageError as error:
            self.failure = str(error)
            self._throttle.warning("matches could not be stored; trying again", reason=self.failure)
        else:
            del self._steps[: len(steps)]
            self.failure, self._stored = None, progress
            self._size -= size
            self._set_full(self._size > MAX_QUEUED_BYTES)
            for _, then in steps:
                if then:
                    then()
        commit.set_result(not self.failure)
        return not self.failure


def _apply(connection: Connection, steps: Sequence[Step], progress: LogPosition | None) -> None:
    for step in steps:
        step(connection)
    if progress:
        store_progress(connection, progress)
