"""Which of a group's matches are not done, and which of them may be handed out next. It does no I/O.

The backlog is given the matches as the group's cursor reads them, and turns them into jobs only as members
have room. The *frontier* is the first position that it has not got to. It keeps the few matches before the
frontier that are not done, and nothing about the others, so one slow message costs one entry.

The cursor must sometimes go back before the frontier: after a restart, for the messages that were unfinished,
and for parked keys. `position_to_seek` says when.
"""

from array import array
from bisect import bisect_left, insort
from collections import deque
from collections.abc import Callable, Iterable
from itertools import takewhile

from seshat.overlay.envelope import Envelope

from .job import Job, compact, jobs_of
from .key_order import KeyOrder
from .progress import GroupProgress, Unfinished

HISTORY = 32_768  # so many recent positions are remembered, to tell a late ACK from a wrong one
COMPACT_AFTER = 16 << 20  # the unfinished jobs are compacted whenever so many bytes have been read


class GroupBacklog:
    """One group's matches that are in memory, and its progress through the log."""

    def __init__(self, progress: GroupProgress) -> None:
        self.frontier = progress.frontier
        self.jobs: dict[int, Job] = {}  # all that are before the frontier and in memory, by position
        self.passed = 0  # how many matches the frontier has passed
        self.read_ahead = 0  # the bytes in `_buffered`
        self._first = progress.first
        self._buffered: deque[Job] = deque()  # read, but not yet looked at
        self._ready: deque[Job] = deque()  # jobs whose key's previous message is done
        self._keys = KeyOrder(progress.parked)
        # These are unfinished, and have yet to be read again. They are in the order of their positions.
        self._to_reread = {
            each.position: each for each in sorted(progress.unfinished, key=lambda u: u.position)
        }
        self._unstored_acks = 0  # how many of those were acknowledged without that being stored yet
        self.next_read = next(iter(self._to_reread), self.frontier)  # where the cursor goes on
        self._history = array("q")
        self._history_start = self.frontier
        self._since_compacted = 0

    def progress(self) -> GroupProgress:
        unfinished = [Unfinished(job.position, job.attempt, job.failures) for job in self.jobs.values()]
        return GroupProgress(
            self.frontier, self._first, [*unfinished, *self._to_reread.values()], self._keys.parked()
        )

    @property
    def unfinished(self) -> int:
        """How many matches before the frontier are not done."""
        return len(self.jobs) + len(self._to_reread) + self._keys.parked_count

    # From the cursor

    def add(self, envelope: Envelope, keys: Iterable[bytes] | None) -> None:
        """Takes the next matches. The envelope must hold on to no other messages' bytes."""
        self._buffered.extend(jobs := jobs_of(envelope, keys))
        self.read_ahead += (size := sum([job.size for job in jobs]))
        self.next_read = envelope.positions[-1] + 1
        self._since_compacted += size
        if self._since_compacted > COMPACT_AFTER:
            self._since_compacted = 0
            compact(self.jobs.values())

    def reach(self, position: int) -> None:
        """Notes that there is no further match up to this position."""
        self.next_read = max(self.next_read, position + 1)
        self._skip_to(self._buffered[0].position if self._buffered else self.next_read)

    def lose(self, first: int, last: int) -> bool:
        """Notes that the log no longer has these positions. Returns whether any of them may be wanted."""
        self.next_read = max(self.next_read, last + 1)
        wanted = self._keys.resuming or any(first <= position <= last for position in self._to_reread)
        return bool(wanted) or last >= self.frontier

    def position_to_seek(self) -> int | None:
        """Returns where the cursor must go, unless that is where it is."""
        if not self._rereading and (start := self._keys.start_resuming()) is not None:
            return self._go_to(start)
        if self._buffered or self.next_read >= self.frontier:
            return None
        parked = (each.position for each in self._keys.resuming.values())
        wanted = next(iter(self._to_reread)) if self._to_reread else min(parked, default=self.frontier)
        return self._go_to(wanted) if wanted > self.next_read else None

    def put_back(self) -> int:
        """Drops what was read ahead, and returns the position from which it can be read again."""
        return self._go_to(self._buffered[0].position if self._buffered else self.next_read)

    # Towards the members

    def take(self) -> Job | None:
        """Returns the next job that may be handed out."""
        if self._ready:
            return self._ready.popleft()
        while self._buffered and not self._unstored_acks:
            job = self._buffered.popleft()
            self.read_ahead -= job.size
            if self._admit_new(job) if job.position >= self.frontier else self._admit_again(job):
                self.jobs[job.position] = job
                if not job.key or self._keys.enter(job):
                    return job
        return None

    def has(self, job: Job) -> bool:
        """Returns whether a job that was taken from this backlog is still to be done."""
        return self.jobs.get(job.position) is job

    def was_handed_out(self, position: int) -> bool:
        """Returns whether a member was given this position. One too old to be remembered is assumed to be."""
        if known := self.jobs.get(position) or self._to_reread.get(position):
            return known.attempt > 0
        at = bisect_left(self._history, position)
        remembered = at < len(self._history) and self._history[at] == position
        return remembered or 0 < self._first <= position < self._history_start

    def finish(self, positions: Iterable[int]) -> Callable[[], None]:
        """Marks matches as done, and returns a function to call once that is stored.

        Until then, the next messages of their keys wait. Otherwise a crash could bring a message back after
        the one that follows it.
        """
        keys, unread = [], 0
        for position in positions:
            if job := self.jobs.pop(position, None):
                if job.key:
                    keys.append(job.key)
            elif self._to_reread.pop(position, None):  # its key is not known, so all messages wait
                unread += 1
        self._unstored_acks += unread

        def stored() -> None:
            self._unstored_acks -= unread
            self._ready.extend(filter(None, map(self._keys.next_of, keys)))

        return stored

    # Inside

    @property
    def _rereading(self) -> bool:
        return bool(self._to_reread or self._keys.resuming)

    def _admit_new(self, job: Job) -> bool:
        """Moves the frontier past a job, and returns False if its key is parked."""
        if self._to_reread or self._keys.resuming:
            self._skip_to(job.position)
        self.frontier = job.position + 1
        self.passed += 1
        self._first = self._first or job.position
        if job.key and not self._keys.admits_new(job):
            return False
        self._history.append(job.position)
        if len(self._history) > 2 * HISTORY:
            del self._history[:HISTORY]
            self._history_start = max(self._history_start, self._history[0])
        return True

    def _admit_again(self, job: Job) -> bool:
        """Returns whether a job before the frontier, which has been read again, is still to be done."""
        if unfinished := self._to_reread.pop(job.position, None):
            job.attempt, job.failures = unfinished.attempt, unfinished.failures
        elif not self._keys.admits_again(job):
            return False
        insort(self._history, job.position)
        return True

    def _skip_to(self, position: int) -> None:
        """Notes that all before this position has been read. What was not found is evicted, or no match."""
        for missed in list(takewhile(lambda unread: unread < position, self._to_reread)):
            del self._to_reread[missed]
        if position >= self.frontier:
            self._keys.finish_resuming()
            self.frontier = position

    def _go_to(self, position: int) -> int:
        self._buffered.clear()
        self.read_ahead, self.next_read = 0, position
        return position
