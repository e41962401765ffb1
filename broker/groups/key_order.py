"""Keeps the order of each key: its next message waits until the one before is done.

Only so many messages may wait in memory. After those, the key is *parked*: its later messages are left in the
log, so that the group can read on for the other keys. When a parked key has run out of messages, the group
goes back and reads the log for it again.
"""

from collections import deque
from copy import copy

from .job import Job
from .progress import Parked

MAX_QUEUE_SIZE = 256 << 10  # the most bytes that may wait in memory for one key
MAX_TOTAL_SIZE = 32 << 20  # and for all keys together


class KeyQueue:
    """The messages that wait behind the one of their key that is being worked on."""

    __slots__ = ("jobs", "size")

    def __init__(self) -> None:
        self.jobs: deque[Job] = deque()
        self.size = 0


class KeyOrder:
    """Decides when the messages of each key may be handed out."""

    def __init__(self, parked: dict[bytes, Parked]) -> None:
        self._parked = {key: copy(each) for key, each in parked.items()}
        self._queues: dict[bytes, KeyQueue | None] = {}  # for each key that is being worked on
        self._size = 0
        self._starved = set(parked)  # the parked keys that have no message left in memory
        self.resuming: dict[bytes, Parked] = {}  # the parked keys for which the log is being read again

    @property
    def parked_count(self) -> int:
        return sum(each.count for each in self._parked.values())

    def parked(self) -> dict[bytes, Parked]:
        return {key: copy(each) for key, each in self._parked.items()}

    # Messages

    def admits_new(self, job: Job) -> bool:
        """Returns whether a message that is read for the first time may enter. If not, it is parked."""
        if parked := self._parked.get(job.key):
            parked.count += 1
        elif self._has_room(job.key):
            return True
        else:
            self._parked[job.key] = Parked(job.position, 1)
        return False

    def admits_again(self, job: Job) -> bool:
        """Returns whether a message that is read a second time was parked, and may enter now."""
        parked = self.resuming.get(job.key)
        if not parked or job.position < parked.position:
            return False
        if not self._has_room(job.key):
            parked.position = job.position
            del self.resuming[job.key]
            return False
        parked.position, parked.count = job.position + 1, max(0, parked.count - 1)
        return True

    def enter(self, job: Job) -> bool:
        """Returns whether it is the message's turn. If not, it waits."""
        if job.key not in self._queues:
            self._queues[job.key] = None
            self._starved.discard(job.key)
            return True
        queue = self._queues[job.key] = self._queues[job.key] or KeyQueue()
        queue.jobs.append(job)
        queue.size += job.size
        self._size += job.size
        return False

    def next_of(self, key: bytes) -> Job | None:
        """Notes that a key's message is done, and returns the one whose turn it is."""
        queue = self._queues[key]
        if queue and queue.jobs:
            job = queue.jobs.popleft()
            queue.size -= job.size
            self._size -= job.size
            return job
        del self._queues[key]
        if key in self._parked:
            self._starved.add(key)
        return None

    # Reading the log again

    def start_resuming(self) -> int | None:
        """Returns the position from which the log must be read again, if some parked key has run out."""
        if not self._starved:
            return None
        start = min(self._parked[key].position for key in self._starved)
        self.resuming = {
            key: parked
            for key, parked in self._parked.items()
            if parked.position >= start and self._has_room(key)
        }
        return start

    def finish_resuming(self) -> None:
        """Notes that the reading has reached the frontier, so the keys that kept up have nothing parked."""
        for key in self.resuming:
            del self._parked[key]
            self._starved.discard(key)
        self.resuming = {}

    def _has_room(self, key: bytes) -> bool:
        queue = self._queues.get(key)
        return not (queue and queue.jobs) or (queue.size < MAX_QUEUE_SIZE and self._size < MAX_TOTAL_SIZE)
