"""The receipts that the root has given for publications from below, so that none is stored twice."""

from collections import OrderedDict
from collections.abc import Iterator
from dataclasses import dataclass, field

from seshat.overlay.stream import Receipt, Ticket

MOST_ORIGINS = 100_000  # each start of a child is a new origin; the longest silent is forgotten first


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
            return Receipt()  # a late copy, by a way that its origin has left: nobody waits for this
        return origin.receipts.get(ticket.sequence)

    def record(self, ticket: Ticket, receipt: Receipt) -> None:
        origin = self._origins.setdefault(ticket.origin, Origin())
        self._origins.move_to_end(ticket.origin)
        origin.receipts[ticket.sequence] = receipt
        origin.settled = max(origin.settled, ticket.settled)
        while origin.receipts and next(iter(origin.receipts)) < origin.settled:
            origin.receipts.popitem(last=False)
        if len(self._origins) > MOST_ORIGINS:
            self._origins.popitem(last=False)
