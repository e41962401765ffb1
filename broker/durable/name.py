"""One durable name, and how its position moves. It never passes a message that is not acknowledged.

It stays before a gap too. So if the client that holds it dies before reading the warning, the next is warned.
"""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from seshat.overlay.interest import Interest

from ..routing.router import Router
from ..routing.subscriber import Since, Subscriber
from .store import DurableRecord

GAP_READ_TIME = 60.0  # a holder that stays this long after the warning of a gap is taken to have read it


class NameHolder(NamedTuple):
    """The client that is subscribed under a name."""

    subscriber: Subscriber
    on_loss: Callable[[str, str], None]  # it is given the reason, as a code and a text


class NameRegistry(Protocol):
    def moved(self, name: "DurableName") -> None: ...

    def released(self, name: "DurableName") -> None: ...


class DurableName:
    """A durable subscription's stored position, and the `ProgressWatcher` that moves it."""

    def __init__(self, record: DurableRecord, router: Router, registry: NameRegistry) -> None:
        self.record = record
        self.interest: Interest | None = None  # None if the stored query can no longer be read
        self.holder: NameHolder | None = None
        self._router = router
        self._registry = registry
        self._delivered = 0  # the position of the last message that the holder was given
        self._missed = 0  # the end of the last gap, while the holder may not have read the warning
        self._warned_at = 0.0

    @property
    def since(self) -> Since:
        return Since(self.record.position, self.record.time, self.record.log)

    @property
    def settled(self) -> bool:
        """Whether every message and gap that the holder was given has been acknowledged."""
        return max(self._delivered, self._missed) < (self.record.position or 1)

    def advance(self, position: int) -> None:
        """Records that nothing before this position is wanted any more."""
        if position > (self.record.position or 0):
            self._move_to(position)

    def skip_unmatched(self) -> None:
        """Moves past what did not match. Otherwise the log would evict a quiet subscription's position."""
        if self._missed and self._router.scheduler.time() - self._warned_at >= GAP_READ_TIME:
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
        self._move_to(position)

    def ended(self, position: int) -> None:
        if self.settled and self._router.idle:
            self.advance(position + 1)
        self.holder, self._delivered, self._missed = None, 0, 0
        self._registry.released(self)

    def _move_to(self, position: int) -> None:
        if log := self._router.root_status.log:
            self.record.log, self.record.position, self.record.time = log.id, position, None
            self._registry.moved(self)
