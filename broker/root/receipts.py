"""The receipts that the root has given for publications from below, so that none is stored twice."""

from collections import OrderedDict
from collections.abc import Iterator
from dataclasses import dataclass, field

from seshat.overlay.stream import Receipt, Ticket

MOST_ORIGINS = 100_000  # each start of a child is a new origin; the longest silent is forgotten first
MOST_RECEIPTS = 100_000  # of one origin; its intake lets a child have some 16,000 publications under way
FORGOTTEN = Receipt(failure="the root no longer knows whether it has stored these messages")


@dataclass(slots=True)
class Origin:
    settled: int = 0
    receipts: OrderedDict[int, Receipt] = field(default_factory=OrderedDict)


class Receipts:
    def __init__(self) -> None:
        self._origins: OrderedDict[str, Origin] = OrderedDict()

    def __iter__(self) -> Iterator[tuple[Ticket, Receipt]]:
        """Recording these in a new one makes it the same."""
        for name, origin in self._origins.items():
            for sequence, receipt in origin.receipts.items():
                yield Ticket(name, sequence, origin.settled), receipt

    def find(self, ticket: Ticket) -> Receipt | None:
        """None for a publication that is new."""
        if not (origin := self._origins.get(ticket.origin)):
            return None
        if ticket.sequence < origin.settled:
            return FORGOTTEN  # as a rule a late copy, by a way that its origin has left, and nobody waits
        return origin.receipts.get(ticket.sequence)

    def record(self, ticket: Ticket, receipt: Receipt) -> None:
        origin = self._origins.setdefault(ticket.origin, Origin())
        self._origins.move_to_end(ticket.origin)
        origin.receipts[ticket.sequence] = receipt
        origin.settled = max(origin.settled, ticket.settled)
        if len(origin.receipts) > MOST_RECEIPTS:  # the oldest counts as settled, so no copy of it is stored
            origin.settled = max(origin.settled, next(iter(origin.receipts)) + 1)
        while origin.receipts and next(iter(origin.receipts)) < origin.settled:
            origin.receipts.popitem(last=False)
        if len(self._origins) > MOST_ORIGINS:
            self._origins.popitem(last=False)
