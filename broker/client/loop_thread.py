"""The event loop of a blocking client."""

import asyncio
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from typing import Any, TypeVar

from ..common.errors import BrokerError

T = TypeVar("T")


class LoopThread:
    """Runs an event loop in a thread of its own."""

    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._stopping = asyncio.Event()
        self._lock = threading.RLock()  # so that no work is handed to a loop that has stopped
        self.stopped = False
        self._thread = threading.Thread(target=self._serve, name="seshat-client", daemon=True)
        self._thread.start()

    def start(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        with self._lock:
            if self.stopped:
                work.close()
                raise BrokerError("closed", "the client was closed")
            return asyncio.run_coroutine_threadsafe(work, self._loop)

    def run(self, work: Coroutine[Any, Any, T]) -> T:
        future = self.start(work)
        try:
            return future.result()
        finally:
            future.cancel()  # after Ctrl-C

    def call(self, action: Callable[[], object]) -> None:
        """Run an action on the loop, without waiting for it."""
        self._loop.call_soon_threadsafe(action)

    def stop(self) -> None:
        with self._lock:
            if not self.stopped:
                self.stopped = True
                self.call(self._stopping.set)
        self._thread.join()

    def _serve(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._stopping.wait())
