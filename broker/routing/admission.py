"""The two filters that stand before any subscription: the broker's `accept`, and a user's `restrict`."""

from array import array
from collections.abc import Callable, Sequence
from functools import partial

from seshat.filters.batch import Batch
from seshat.filters.index import Index, MatchMeter
from seshat.filters.index.single import matching
from seshat.filters.tree import ALWAYS, Query, any_of
from seshat.overlay.changes import FORMER, filled, formers_of, revealing
from seshat.overlay.envelope import Envelope
from seshat.overlay.stream import NO_SNAPSHOT, Page, RootRequest, Snapshot

from ..access.grants import Grants
from ..common.scheduler import Scheduler, report_failure
from .backlog import WAIT, Backlog, Work
from .match_queue import MatchQueue, size_of

# An envelope with only its accepted messages, and their indices in the whole.
Accepted = tuple[Envelope, "array[int]"]
EnvelopesTaker = Callable[[list[Envelope] | Exception], None]


class Counters:
    """The message counts of one broker, as `STATS` shows them."""

    def __init__(self) -> None:
        self.messages_in = self.messages_out = self.rejected = self.refused = self.duplicates = 0

    def as_dict(self) -> dict[str, int]:
        names = "messages_in", "messages_out", "rejected", "refused", "duplicates"
        return {name: getattr(self, name) for name in names}


class Admission:
    """Lets in only the messages that match one of the `accept` queries, if there are any.

    The queries have a partition in the broker's own index, so they share its scan of each batch. A costly
    match runs in a thread. New messages keep their order, and do not wait for old ones from the log.
    """

    def __init__(
        self,
        index: Index,
        accept: Sequence[Query],
        counters: Counters,
        quarantine: Callable[[Batch], None] | None,
        scheduler: Scheduler,
        backlog: Backlog,
    ) -> None:
        self.accept = accept
        self.counters = counters
        self._index = index
        self._quarantine = quarantine
        self._scheduler = scheduler
        self._backlog = backlog
        self._new, self._old = MatchQueue(scheduler), MatchQueue(scheduler)
        self._as_one = any_of(accept)
        for query in accept:
            index.add(query, partition=self)

    def admit(self, envelopes: Sequence[Envelope], then: EnvelopesTaker) -> None:
        """Counts messages that are new to this broker, and calls back with those that `accept` lets in."""

        def matched(outcome: list[Accepted] | Exception) -> None:
            if isinstance(outcome, Exception):
                then(outcome)
                return
            for envelope, (_, indices) in zip(envelopes, outcome, strict=True):
                self._count(envelope, indices)
            then([accepted for accepted, _ in outcome])

        self._match(self._new, envelopes, matched)

    def admit_page(self, page: Page) -> Page:
        """Admits a page of the stream from the parent. If that takes long, the router's backlog waits."""
        if self.accept:
            self._admit_in_place(page)
        else:
            for envelope in page.envelopes:
                self.counters.messages_in += envelope.batch.count
        return page

    def filter_answer(self, request: RootRequest, then: Callable[[Page], None], answer: Page) -> None:
        """Calls back with the accepted part of an answer from the root. It is not counted a second time."""

        def matched(outcome: list[Accepted] | Exception) -> None:
            for envelope in answer.envelopes:
                envelope.batch.scan = None  # the root keeps these for long
            if isinstance(outcome, Exception):
                report_failure(self._scheduler, outcome)
                then(failed_answer(request, answer))
            else:
                then(Page(answer.first, answer.last, [accepted for accepted, _ in outcome if accepted]))

        if answer.envelopes:
            self._match(self._old, answer.envelopes, matched)
        else:
            then(answer)

    def restrict(self, answer: Page, grants: Grants, then: EnvelopesTaker) -> None:
        """Calls back with the part of a sample or a snapshot that a user of this broker may see."""
        granted = [each for each in answer.envelopes if each and grants.may_receive(each.topic)]
        query, day_first = grants.restrict, self._index.day_first

        def match(meter: MatchMeter) -> list[Envelope]:
            visible = (
                each.take(matching(each.unscanned().batch, query, day_first, meter)) for each in granted
            )
            return list(filter(None, visible))

        if query == ALWAYS:
            then(granted)
        else:
            MatchQueue(self._scheduler).run(match, size_of(granted), then)

    def _admit_in_place(self, page: Page) -> None:
        """Until its messages have been admitted, the page is a gap. It stays one if a flush cannot wait."""
        first, envelopes, outcomes = page.first, page.envelopes, list[list[Envelope] | Exception]()
        page.first, page.envelopes, waiting = page.last + 1, (), False

        def admitted(outcome: list[Envelope] | Exception) -> None:
            outcomes.append(outcome)
            if isinstance(outcome, Exception):
                report_failure(self._scheduler, outcome)
            else:
                page.first, page.envelopes = first, outcome
            if waiting:
                self._backlog.wake()

        def wait() -> Work:
            while not (outcomes or self._backlog.hurried):
                yield WAIT

        self.admit(envelopes, admitted)
        if waiting := not outcomes:
            self._backlog.add(wait())

    def _match(
        self,
        queue: MatchQueue,
        envelopes: Sequence[Envelope],
        then: Callable[[list[Accepted] | Exception], None],
    ) -> None:
        def on_loop(meter: MatchMeter) -> list[Accepted]:
            select = self._index.select_any
            return [_accepted(envelope, lambda batch: select(batch, self, meter)) for envelope in envelopes]

        def in_thread(meter: MatchMeter) -> list[Accepted]:  # which cannot use an index that is changing
            select = partial(matching, query=self._as_one, day_first=self._index.day_first, meter=meter)
            return [_accepted(envelope.unscanned(), select) for envelope in envelopes]

        queue.run(on_loop, size_of(envelopes), then, in_thread)

    def _count(self, envelope: Envelope, accepted: "array[int]") -> None:
        self.counters.messages_in += len(envelope)
        if len(accepted) < len(envelope):
            refused = envelope.batch.without(accepted)
            refused = refused.take(filled(refused)) if FORMER in envelope.columns else refused
            self.counters.refused += len(refused)
            if self._quarantine and refused:
                self._quarantine(refused)


def failed_answer(request: RootRequest, answer: Page) -> Page:
    """Returns what stands for an answer that could not be filtered: a gap, or the end of its snapshot."""
    return NO_SNAPSHOT if isinstance(request, Snapshot) else Page(answer.last + 1, answer.last)


def _accepted(envelope: Envelope, select: Callable[[Batch], "array[int]"]) -> Accepted:
    """A key whose new message is not accepted has left every query, so its former message is still shown."""
    indices = select(envelope.batch)
    if FORMER not in envelope.columns:
        return envelope.take(indices), indices
    return revealing(envelope, indices, select(formers_of(envelope))), indices
