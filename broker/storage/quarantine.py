"""Appends refused messages to a file, off the event loop."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from seshat.filters.batch import Batch

from ..common.errors import ConfigError, describe
from ..common.logger import Throttle

MAX_QUEUED_BYTES = 64 << 20


class Quarantine:
    """The file for messages that `accept` has refused. If the disk cannot keep up, some are left out."""

    def __init__(self, path: Path, throttle: Throttle) -> None:
        self._path = path
        self._throttle = throttle
        self._waiting = 0
        self._thread = ThreadPoolExecutor(1, "quarantine")

    def open(self) -> None:
        try:
            self._append(b"")
        except OSError as error:
            raise ConfigError(f"quarantine: {describe(error)}") from None

    def add(self, batch: Batch) -> None:
        if self._waiting > MAX_QUEUED_BYTES:
            self._throttle.warning("refused messages were not quarantined", reason="the disk is too slow")
            return
        data = batch.lines()
        self._waiting += len(data)
        written = asyncio.get_running_loop().run_in_executor(self._thread, self._append, data)
        written.add_done_callback(partial(self._written, len(data)))

    async def close(self) -> None:
        await asyncio.to_thread(self._thread.shutdown)

    def _append(self, data: bytes) -> None:
        with self._path.open("ab") as file:  # opened each time, so that it may be rotated
            file.write(data)

    def _written(self, size: int, written: asyncio.Future[None]) -> None:
        self._waiting -= size
        if isinstance(error := written.exception(), OSError):
            self._throttle.warning("refused messages were not quarantined", reason=describe(error))
