"""Jobs in several threads, with their results in order.

Importing `concurrent.futures` would take a fiftieth of what `filter` needs for a gigabyte.
"""

import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from queue import SimpleQueue
from threading import Thread
from typing import Generic, TypeVar

from .events import InputError

T = TypeVar("T")

AHEAD = 4  # jobs for each thread, so that none waits while another is held up


class _Task(Generic[T]):
    def __init__(self, job: Callable[[], T]) -> None:
        self._job = job
        self._outcome: SimpleQueue[tuple[T] | BaseException] = SimpleQueue()

    def run(self) -> None:
        try:
            self._outcome.put((self._job(),))
        except BaseException as error:
            self._outcome.put(error)

    def result(self) -> T:
        if isinstance(outcome := self._outcome.get(), BaseException):
            raise outcome
        return outcome[0]


def in_order(jobs: Iterable[Callable[[], T] | None], threads: int) -> Iterator[T]:
    """Only a few jobs run ahead. None among them asks for all results so far."""
    if threads == 1:
        yield from (job() for job in jobs if job)
        return
    running: deque[_Task[T]] = deque()
    with _workers(threads) as submit:
        try:
            for job in jobs:
                if job:
                    running.append(task := _Task(job))
                    submit(task.run)
                while len(running) > (AHEAD * threads if job else 0):
                    yield running.popleft().result()
        except (InputError, OSError):  # what came before the damage is kept
            yield from (task.result() for task in running)
            raise
        yield from (task.result() for task in running)


@contextmanager
def _workers(most: int) -> Iterator[Callable[[Callable[[], None]], None]]:
    waiting: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
    started: list[Thread] = []

    def work() -> None:
        while run := waiting.get():
            run()

    def submit(run: Callable[[], None]) -> None:
        waiting.put(run)
        if len(started) < most:
            (thread := Thread(target=work, name="seshat-input", daemon=True)).start()
            started.append(thread)

    try:
        yield submit
    finally:
        for _ in started:
            waiting.put(None)
        if not sys.is_finalizing():  # by then they are stopped, and would never end
            for thread in started:
                thread.join()
