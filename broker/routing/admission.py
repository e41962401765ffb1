"""The two filters that stand before any subscription: the broker's `accept`, and a user's `restrict`."""

from array import array
from collections.abc import Callable, Sequence

from seshat.filters.batch import Batch
from seshat.filters.index import Index
from seshat.filters.index.single import matching
from seshat.filters.tree import Query
from seshat.overlay.changes import FORMER, filled, formers_of, revealing
from seshat.overlay.envelope import Envelope
from seshat.overlay.stream import Page

from ..access.grants import Grants


class Counters:
    """The message counts of one broker, as `STATS` shows them."""

    def __init__(self) -> None:
        self.messages_in = self.messages_out = self.rejected = self.refused = self.duplicates = 0

    def as_dict(self) -> dict[str, int]:
        names = "messages_in", "messages_out", "rejected", "refused", "duplicates"
        return {name: getattr(self, name) for name in names}


class Admission:
    """Lets in only the messages that match one of the `accept` queries, if there are any.

    The queries have a partition in the broker's own index, so they share its scan of each batch.
    """

    def __init__(
        self,
        index: Index,
        accept: Sequence[Query],
        counters: Counters,
        quarantine: Callable[[Batch], None] | None,
    ) -> None:
        self._index = index
        self.accept = accept
        self._filters = bool(accept)
        self.counters = counters
        self._quarantine = quarantine
        for query in accept:
            index.add(query, partition=self)

    def admit(self, envelope: Envelope) -> Envelope:
        """Counts messages that are new to this broker, and returns those that it accepts."""
        self.counters.messages_in += len(envelope)
        if not self._filters:
            return envelope
        accepted = self._index.select_any(envelope.batch, self)
        if len(accepted) < len(envelope):
            refused = envelope.batch.without(accepted)
            refused = refused.take(filled(refused)) if FORMER in envelope.columns else refused
            self.counters.refused += len(refused)
            if self._quarantine and refused:
                self._quarantine(refused)
        return self._take(envelope, accepted)

    def admit_page(self, page: Page) -> Page:
        """Admits each envelope in a page of the stream from the parent."""
        page.envelopes = [self.admit(envelope) for envelope in page.envelopes]
        return page

    def filter(self, envelope: Envelope) -> Envelope:
        """Returns the accepted messages of an envelope from the log, which are not counted a second time."""
        return (
            self._take(envelope, self._index.select_any(envelope.batch, self)) if self._filters else envelope
        )

    def visible(self, sample: Sequence[Envelope], grants: Grants) -> list[Envelope]:
        """Returns the part of a sample or a snapshot that a user of this broker may see."""
        accepted = [self.filter(envelope) for envelope in sample if grants.may_receive(envelope.topic)]
        day_first = self._index.day_first
        visible = [each.take(matching(each.batch, grants.restrict, day_first)) for each in accepted]
        for envelope in sample:
            envelope.batch.scan = None  # the root keeps these for long
        return [envelope for envelope in visible if envelope]

    def _take(self, envelope: Envelope, accepted: "array[int]") -> Envelope:
        """Returns the accepted messages. A key whose new message is not accepted has left every query."""
        if FORMER not in envelope.columns:
            return envelope.take(accepted)
        return revealing(envelope, accepted, self._index.select_any(formers_of(envelope), self))
