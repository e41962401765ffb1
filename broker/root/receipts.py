"""The receipts that the root has given for batches from children, so that none is stored twice."""

from collections import OrderedDict
from collections.abc import Iterator
from dataclasses import dataclass, field

from seshat.overlay.changes import message_count
from seshat.overlay.envelope import Envelope, Ticket
from seshat.overlay.stream import BatchReceipt

MAX_ORIGINS = 100_000  # each start of a child is a new origin; the least recently heard is forgotten first
MAX_RECEIPTS = 100_000  # of one origin; a child has at most some 16,000 batches in flight
FORGOTTEN = BatchReceipt(failure="the root no longer knows whether it has stored these messages")


@dataclass(slots=True)
class OriginReceipts:
    """The receipts of one child, from the first sequence that it has not confirmed."""

    settled: int = 0
    receipts: OrderedDict[int, BatchReceipt] = field(default_factory=OrderedDict)


class Receipts:
    def __init__(self) -> None:
        self._origins: OrderedDict[str, OriginReceipts] = OrderedDict()

    def __iter__(self) -> Iterator[tuple[Ticket, BatchReceipt]]:
        """Yields the arguments of `record` that would rebuild this object."""
        for name, origin in self._origins.items():
            for sequence, receipt in origin.receipts.items():
                yield Ticket(name, sequence, origin.settled), receipt

    def find(self, ticket: Ticket) -> BatchReceipt | None:
        """Returns the receipt for a ticket, or None if the ticket is new."""
        if not (origin := self._origins.get(ticket.origin)):
            return None
        if ticket.sequence < origin.settled:
            return FORGOTTEN  # usually a late copy, from a link that has ended, and nobody waits for it
        return origin.receipts.get(ticket.sequence)

    def record(self, ticket: Ticket, receipt: BatchReceipt) -> None:
        origin = self._origins.setdefault(ticket.origin, OriginReceipts())
        self._origins.move_to_end(ticket.origin)
        origin.receipts[ticket.sequence] = receipt
        origin.settled = max(origin.settled, ticket.settled)
        if len(origin.receipts) > MAX_RECEIPTS:  # the oldest counts as settled, so no copy of it is stored
            origin.settled = max(origin.settled, next(iter(origin.receipts)) + 1)
        while origin.receipts and next(iter(origin.receipts)) < origin.settled:
            origin.receipts.popitem(last=False)
        if len(self._origins) > MAX_ORIGINS:
            self._origins.popitem(last=False)


def receipt_for(envelope: Envelope) -> BatchReceipt:
    """Returns the receipt for an envelope that the log has stored."""
    accepted = message_count(envelope)
    refusal, last = envelope.refusal, envelope.last if envelope else 0
    if refusal:
        return BatchReceipt(accepted, refusal.count, envelope.duplicates, last, reason=refusal.reason)
    return BatchReceipt(accepted, 0, envelope.duplicates, last)
