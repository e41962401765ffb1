"""One durable name, and how its place moves. It never passes a message that is not acknowledged.

It stays before a gap too, so that if its holder dies before reading the warning, the next is warned again.
"""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from seshat.overlay.interest import Interest

from ..routing.router import Router
from ..routing.subscriber import Since, Subscriber
from .store import Record

TIME_TO_READ = 60.0  # a holder that stays this long after the warning of a gap is taken to have read it


class Holder(NamedTuple):
    subscriber: Subscriber
    on_loss: Callable[[str, str], None]  # it is given the reason, as a code and a text


class Keeper(Protocol):
    def moved(self, name: "Name") -> None: ...

    def released(self, name: "Name") -> None: ...


class Name:
    """A `Watcher` of the subscription that holds it."""

    def __init__(self, record: Record, router: Router, keeper: Keeper) -> None:
        self.record = record
        self.interest: Interest | None = None  # None if the stored query can no longer be read
        self.holder: Holder | None = None
        self._router = router
        self._keeper = keeper
        self._delivered = 0  # the position of the last message that the holder was given
        self._missed = 0  # the end of the last gap, while the holder may not have read the warning
        self._warned_at = 0.0

    @property
    def since(self) -> Since:
        return Since(self.record.position, self.record.time, self.record.log)

    @property
    def settled(self) -> bool:
        return max(self._delivered, self._missed) < (self.record.position or 1)

    def advance(self, position: int) -> None:
        """Nothing before that position is wanted any more."""
        if position > (self.record.position or 0):
            self._place(position)

    def move_on(self) -> None:
        """Passes what did not match, or a quiet subscription would fall off the end of the log."""
        if self._missed and self._router.scheduler.time() - self._warned_at >= TIME_TO_READ:
            self._missed = 0  # with no message after it, nothing would ever be acknowledged
        if self.holder and self.settled:
            self.advance(self.holder.subscriber.position_of(self.record.name) + 1)

    def dismiss_holder(self, code: str, text: str) -> None:
        if holder := self.holder:
            holder.subscriber.unsubscribe([self.record.name])
            holder.on_loss(code, text)

    def delivered(self, first: int, last: int) -> None:
        if self.settled:
            self.advance(first)
        self._delivered = last

    def missed(self, first: int, last: int) -> None:
        if self.settled:
            self.advance(first)
        self._missed, self._warned_at = last, self._router.scheduler.time()

    def rewound(self, position: int) -> None:
        self._delivered = self._missed = 0
        self._place(position)

    def ended(self, position: int) -> None:
        if self.settled and self._router.idle:
            self.advance(position + 1)
        self.holder, self._delivered, self._missed = None, 0, 0
        self._keeper.released(self)

    def _place(self, position: int) -> None:
        if log := self._router.reach.log:
            self.record.log, self.record.position, self.record.time = log.id, position, None
            self._keeper.moved(self)
