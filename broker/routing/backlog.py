"""The router's work that is waiting or half done. It runs in order, a time slice at a time."""

from collections import deque
from collections.abc import Callable, Iterator

from ..common.scheduler import TIME_SLICE, Scheduler, report_failure

FLUSH_TIME = 1.0

# A piece of work yields wherever other callbacks may run. If it yields WAIT, it goes on only after `wake`.
Work = Iterator[bool | None]
WAIT = True


class Backlog:
    """A queue of work. `set_behind` is told when some is left over after a time slice, and when none is."""

    def __init__(self, scheduler: Scheduler, set_behind: Callable[[bool], None]) -> None:
        self.work: deque[Work] = deque()
        self.hurried = False  # the work must end at once, even if it leaves something out
        self._scheduler = scheduler
        self._set_behind = set_behind
        self._behind = False
        self._scheduled = False

    def add(self, work: Work) -> None:
        self.work.append(work)
        if len(self.work) == 1 and not self._scheduled:
            self._run_time_slice()

    def add_first(self, work: Work) -> None:
        """Adds work that goes before all the rest, even what is half done. Other work must not call this."""
        self.work.appendleft(work)
        self.wake()

    def wake(self) -> None:
        if not self._scheduled:
            self._run_time_slice()

    def flush(self) -> None:
        """Ends all the work now. What would take long, or would have to wait, is told to hurry."""
        self._run(self._scheduler.time() + FLUSH_TIME)
        self.hurried = True
        while self.work:
            self._run(0)
        self.hurried = False
        self.wake()

    def _run_time_slice(self) -> None:
        waits = self._run(self._scheduler.time() + TIME_SLICE)
        self._scheduled = bool(self.work) and not waits
        if self._scheduled:
            self._scheduler.call_soon(self._run_time_slice)
        if self._behind != bool(self.work):
            self._behind = not self._behind
            self._set_behind(self._behind)

    def _run(self, deadline: float) -> bool:
        """Works until the deadline, and returns whether the first piece of work waits."""
        while self.work:
            try:
                for waits in self.work[0]:
                    if waits or self._scheduler.time() > deadline:
                        return bool(waits)
            except Exception as error:
                report_failure(self._scheduler, error)
            self.work.popleft()
        return False
