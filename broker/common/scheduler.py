"""Schedules work: callbacks and tasks on the event loop, and calls that may block for ever in threads."""

import asyncio
import threading
import time
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable
from concurrent.futures import Future
from typing import Any, Protocol, TypeVar

T = TypeVar("T")

TIME_SLICE = 0.02  # seconds of routing, after which the event loop serves the connections
SHORT_SLICE = 0.005  # likewise, for work that is less urgent than routing


class Scheduler(Protocol):
    """The part of an event loop that routing uses, so that a simulation can replace it."""

    def time(self) -> float:
        """Returns seconds on a clock that also moves within one callback."""

    def call_soon(self, callback: Callable[[], object], /) -> object: ...

    def call_later(self, delay: float, callback: Callable[[], object], /) -> object: ...

    def call_in_thread(self, work: Callable[[], T], then: Callable[[T | Exception], None], /) -> None:
        """Runs `work` in a thread, and then calls back on the event loop with its result or its exception."""


class RunningLoop:
    """The running event loop, with a clock that moves within a callback, as uvloop's own does not."""

    def __init__(self) -> None:
        loop = asyncio.get_running_loop()
        self.time = time.perf_counter
        self.call_soon = loop.call_soon
        self.call_later = loop.call_later

    def call_in_thread(self, work: Callable[[], T], then: Callable[[T | Exception], None]) -> None:
        def done(future: asyncio.Future[T]) -> None:
            error = future.exception()
            then(error if isinstance(error, Exception) else future.result())

        in_own_thread(work).add_done_callback(done)


def report_failure(scheduler: Scheduler, error: Exception) -> None:
    """Has the event loop log an error later. Raising it now would interrupt routing for everybody."""

    def fail() -> None:
        raise error

    scheduler.call_soon(fail)


def in_background(work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
    """Starts a task whose result nobody awaits, and logs its exception as soon as it fails.

    asyncio logs that only when the task is freed, which never happens while its owner keeps it.
    """

    def log_failure(task: asyncio.Task[None]) -> None:
        if not task.cancelled() and (error := task.exception()):
            context = {"message": "a background task met an internal error", "exception": error}
            task.get_loop().call_exception_handler(context)

    task = asyncio.create_task(work)
    task.add_done_callback(log_failure)
    return task


async def in_slices(items: Iterable[T]) -> AsyncIterator[T]:
    """Yields the items, and lets the event loop serve the connections whenever working on them takes long."""
    deadline = time.perf_counter() + SHORT_SLICE
    for item in items:
        yield item
        if time.perf_counter() > deadline:
            await asyncio.sleep(0)
            deadline = time.perf_counter() + SHORT_SLICE


def in_own_thread(work: Callable[[], T]) -> asyncio.Future[T]:
    """Runs `work` in a daemon thread. In a ThreadPoolExecutor, a hang would keep the process from ending."""
    done: Future[T] = Future()

    def run() -> None:
        try:
            done.set_result(work())
        except Exception as error:
            done.set_exception(error)

    done.set_running_or_notify_cancel()
    try:
        threading.Thread(target=run, daemon=True).start()
    except RuntimeError as error:  # the process may have no more threads
        done.set_exception(error)
    return asyncio.wrap_future(done)
