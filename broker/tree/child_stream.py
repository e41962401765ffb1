"""The pages that a parent sends to one child."""

from seshat.overlay.changes import FORMER, published, revealing
from seshat.overlay.envelope import Envelope
from seshat.overlay.stream import Downstream, Page

from ..routing.cursor import Cursor
from ..routing.delivery import Delivery


class ChildStream:
    """The consumer of a child's cursor. Each page begins where the last has ended, except after a gap."""

    def __init__(self, link: Downstream, position: int) -> None:
        self.sent = position  # the pages so far end here
        self._link = link

    def deliver(self, delivery: Delivery) -> None:
        self._send(delivery.last_position, (envelope_of(delivery),))

    def advance(self, position: int) -> None:
        """Tells the child that the stream has reached a position with nothing more for it."""
        if position > self.sent:
            self._send(position, ())

    def gap(self, cursor: Cursor, first: int, last: int) -> None:
        if first <= last:
            self.advance(first - 1)  # or the gap would seem to include what merely did not match
        self.sent = last
        self._send(last, ())

    def caught_up(self, cursor: Cursor) -> None:
        pass

    def _send(self, last: int, envelopes: tuple[Envelope, ...]) -> None:
        first, self.sent = self.sent + 1, last
        self._link.receive(Page(first, last, envelopes))


def envelope_of(delivery: Delivery) -> Envelope:
    """Returns what crosses the link. Of a change, that is only the side which the child has asked for."""
    batch = delivery.batch
    if FORMER not in batch.envelope.columns:
        return delivery.compact()
    if batch.changes.keys().isdisjoint([serial for serial, _, _ in delivery.hits]):
        return published(batch.envelope, delivery.indices)
    messages, formers = set[int](), set[int]()
    for serial, _, indices in delivery.hits:
        if rows := batch.changes.get(serial):
            messages.update(rows.kept)
            formers.update(set(indices).difference(rows.entering))
        else:
            messages.update(indices)
    return revealing(batch.envelope, messages, formers)
