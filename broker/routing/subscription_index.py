"""Subscriptions, filed by topic and query.

The topic comes first. Each distinct glob has its own partition of the index, and only the partitions whose
glob fits a batch's topic are searched. Interests in changes have partitions apart from the others.
"""

from array import array
from collections.abc import Hashable, Iterable, Mapping, Sequence

from seshat.filters.index import Index, MatchMeter
from seshat.overlay.changes import FORMER, ChangedRows, select_changes
from seshat.overlay.envelope import Envelope
from seshat.overlay.interest import Interest
from seshat.overlay.topics import TopicIndex

from .cursor import Cursor, RoutedSubscription


class BatchMatches:
    """What the queries found in a batch. All mappings are by the handle of a query."""

    def __init__(
        self,
        indices: dict[int, "array[int]"],
        subscriptions: dict[int, list[RoutedSubscription]],
        changes: Mapping[int, ChangedRows] | None = None,
    ) -> None:
        self.indices = indices
        self.subscriptions = subscriptions
        self.changes = changes  # of interests in changes; `indices` has their rows


NO_MATCHES = BatchMatches({}, {})


class SubscriptionIndex:
    """Finds the subscriptions that a batch has messages for.

    A thread may `match`, but nothing may be filed meanwhile. So while the index is `in_thread`, changes wait
    in `changes`, and its owner applies them before the next batch.
    """

    def __init__(self, index: Index) -> None:
        self.in_thread = False
        self.outdated = False  # a change has come that the running thread should have seen
        self.changes: dict[RoutedSubscription, bool] = {}  # whether each is to be filed, or taken out
        self.meter = MatchMeter()  # for matching on the event loop
        self.by_handle: dict[int, list[RoutedSubscription]] = {}
        self._index = index
        self._topics = TopicIndex()
        self._known_globs = self._topics.known  # which saves a lone message a call into Python
        self._topics_of_changes = TopicIndex()
        self._handles: dict[RoutedSubscription, int] = {}
        # Where a subscription is in its handle's list. Most are alone there, so the first needs no entry.
        self._places: dict[RoutedSubscription, int] = {}

    def change(self, subscription: RoutedSubscription, filed: bool) -> None:
        """Files a subscription under its present interest, or takes it out."""
        if self.in_thread:
            self.changes[subscription] = filed
        else:
            self.changes.pop(subscription, None)
            self.apply(subscription, filed)

    def change_later(self, subscriptions: Iterable[RoutedSubscription], filed: bool) -> None:
        """Notes changes that are too many to apply at once."""
        self.changes |= dict.fromkeys(subscriptions, filed)
        self.outdated = True

    def missed_change(self, position: int) -> bool:
        """Returns whether a thread that has matched up to this position must do so again.

        A child's new interest does not count: the one that it replaces is served until the thread is done.
        """
        return self.outdated or any(
            filed and each.wants(position) and not each.cursor.is_link for each, filed in self.changes.items()
        )

    def is_leaving(self, handle: int) -> bool:
        """Returns whether the changes that are waiting take a query out altogether."""
        return all(self.changes.get(each) is False for each in self.by_handle.get(handle, ()))

    def apply(self, subscription: RoutedSubscription, filed: bool) -> None:
        if subscription in self._handles:
            self._remove(subscription)
        if filed:
            interest = subscription.interest
            handle = self._index.add(interest.query, _partition_of(interest))
            (self._topics_of_changes if interest.changes else self._topics).add(interest.topics)
            self._handles[subscription] = handle
            if alike := self.by_handle.get(handle):
                self._places[subscription] = len(alike)
                alike.append(subscription)
            else:
                self.by_handle[handle] = [subscription]

    def match(
        self, envelope: Envelope, meter: MatchMeter | None, only_of: Cursor | None = None
    ) -> BatchMatches:
        """Runs all queries of the envelope's topic, or only those of one cursor. Raises OverBudgetError."""
        globs = self._known_globs.get(envelope.topic) or self._topics.matching(envelope.topic)
        if FORMER in envelope.columns and (keyed := self._topics_of_changes.matching(envelope.topic)):
            return self._match_changes(envelope, globs, [(FORMER, glob) for glob in keyed], meter, only_of)
        if not globs:
            return NO_MATCHES
        subscriptions, only = self.by_handle, None
        if only_of is not None:
            subscriptions = only = self._listed(only_of.subscriptions, set(globs))
        return BatchMatches(self._index.select(envelope.batch, globs, only, meter), subscriptions)

    def _match_changes(
        self,
        envelope: Envelope,
        globs: Sequence[str],
        partitions: Sequence[Hashable],
        meter: MatchMeter | None,
        only_of: Cursor | None,
    ) -> BatchMatches:
        subscriptions, plain, keyed = self.by_handle, None, None
        if only_of:
            plain, keyed = (self._listed(only_of.subscriptions, set(each)) for each in (globs, partitions))
            subscriptions = plain | keyed
        indices = self._index.select(envelope.batch, globs, plain, meter) if globs else {}
        changes = select_changes(self._index, envelope, partitions, keyed, meter)
        indices |= {handle: rows.concerned for handle, rows in changes.items()}
        return BatchMatches(indices, subscriptions, changes)

    def _listed(
        self, subscriptions: Iterable[RoutedSubscription], partitions: set[Hashable]
    ) -> dict[int, list[RoutedSubscription]]:
        found: dict[int, list[RoutedSubscription]] = {}
        for subscription in list(subscriptions):  # in a thread, the cursor's may change meanwhile
            if _partition_of(subscription.interest) in partitions and subscription in self._handles:
                found.setdefault(self._handles[subscription], []).append(subscription)
        return found

    def _remove(self, subscription: RoutedSubscription) -> None:
        handle, place = self._handles.pop(subscription), self._places.pop(subscription, 0)
        alike = self.by_handle[handle]
        if (last := alike.pop()) is not subscription:
            alike[place], self._places[last] = last, place
        if not alike:
            del self.by_handle[handle]
            self.meter.spent.pop(handle, None)  # the next query with this handle must not pay for it
        interest = subscription.interest
        self._index.remove(handle, _partition_of(interest))
        (self._topics_of_changes if interest.changes else self._topics).remove(interest.topics)


def _partition_of(interest: Interest) -> Hashable:
    return (FORMER, interest.topics) if interest.changes else interest.topics
