"""A limit on the time that matching may take, and an account of where the time went."""

from array import array
from math import inf


class OverBudgetError(Exception):
    """Matching gave up at its meter's deadline. It has no result, and the index is as it was."""


class MatchMeter:
    """Measures the runs of an index that it is passed to. One run at a time may use it.

    `deadline` is a time on `time.monotonic`. A run looks at it between two candidates, values or index
    lookups, and another thread may lower it to stop a run. A run also gives up before a single step that
    could take a large part of a second and end after the deadline.

    `spent` adds up seconds by handle. They are sampled about every 50 µs of work, so a short run may add
    nothing, or the time of the short runs before it. The time of an index lookup goes to one of the queries
    that are filed under it.
    """

    __slots__ = ("deadline_cell", "spent")

    def __init__(self, deadline: float = inf) -> None:
        self.deadline_cell = array("d", [deadline])  # compiled code reads it without the GIL
        self.spent: dict[int, float] = {}

    @property
    def deadline(self) -> float:
        return self.deadline_cell[0]

    @deadline.setter
    def deadline(self, deadline: float) -> None:
        self.deadline_cell[0] = deadline

    def charge(self, handle: int, seconds: float) -> None:
        self.spent[handle] = self.spent.get(handle, 0.0) + seconds


def let_other_threads_run() -> None:
    """Does nothing. Compiled code that holds the GIL calls it, as only Python code hands the GIL over."""
