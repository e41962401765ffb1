"""Which parent to try next, and when."""

from collections import deque
from collections.abc import Sequence
from typing import Generic, TypeVar

from ..backoff import Backoff

FIRST_DELAY = 0.05
MAX_DELAY = 2.0
STABLE_AFTER = 1.0  # a link that was connected to the root for this long was a success, whatever ended it
ORPHAN_TIMEOUT = 0.5  # a parent that has lost the root gets this long to connect again

A = TypeVar("A")


class Failover(Generic[A]):
    """Tries the addresses in order, for ever, and waits longer after each whole round that fails."""

    def __init__(self, addresses: Sequence[A]) -> None:
        self._addresses = addresses
        self._round = deque(addresses)  # those yet to fail in this round
        self._backoff = Backoff(FIRST_DELAY, MAX_DELAY)

    def next_address(self) -> A:
        return self._round[0]

    def should_leave(self, orphaned_for: float) -> bool:
        return len(self._addresses) > 1 and orphaned_for >= ORPHAN_TIMEOUT

    def delay_after(self, connected_for: float) -> float:
        """Ends an attempt that was connected to the root for so long, and returns how long to wait."""
        tried = self._round.popleft()
        if connected_for >= STABLE_AFTER:
            # The parent that was just lost comes last: if it hangs, trying it takes seconds.
            self._round = deque([*(each for each in self._addresses if each != tried), tried])
            self._backoff.reset()
        if self._round:
            return 0.0
        self._round.extend(self._addresses)
        return self._backoff.next_delay()
