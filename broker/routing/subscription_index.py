"""Subscriptions, filed by topic and query.

The topic comes first. Each distinct glob has its own partition of the index, and only the partitions whose
glob fits a batch's topic are searched.
"""

from array import array
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from seshat.filters.index import Index, MatchMeter
from seshat.overlay.envelope import Envelope
from seshat.overlay.topics import TopicIndex

from .cursor import Cursor, RoutedSubscription

# A replay with more subscriptions than this runs all queries of its topic: listing its own costs more.
MAX_LISTED = 1000


class BatchMatches(NamedTuple):
    """What the queries found in a batch. Both mappings are by the handle of a query."""

    indices: dict[int, "array[int]"]
    subscriptions: Mapping[int, Iterable[RoutedSubscription]]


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
        self._places: dict[
            RoutedSubscription, tuple[int, int]
        ] = {}  # each one's handle, and place in its list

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

    def apply(self, subscription: RoutedSubscription, filed: bool) -> None:
        if subscription in self._places:
            self._remove(subscription)
        if filed:
            interest = subscription.interest
            handle = self._index.add(interest.query, interest.topics)
            self._topics.add(interest.topics)
            alike = self.by_handle.setdefault(handle, [])
            self._places[subscription] = handle, len(alike)
            alike.append(subscription)

    def match(
        self, envelope: Envelope, meter: MatchMeter | None, replaying: Cursor | None = None
    ) -> BatchMatches:
        """Runs all queries of the envelope's topic, or only those of one cursor. Raises OverBudgetError."""
        if not (globs := self._topics.matching(envelope.topic)):
            return NO_MATCHES
        subscriptions, only = self.by_handle, None
        if replaying and len(replaying.subscriptions) <= MAX_LISTED:
            subscriptions = only = self._listed(replaying.subscriptions, set(globs))
        return BatchMatches(self._index.select(envelope.batch, globs, only, meter), subscriptions)

    def _listed(
        self, subscriptions: Iterable[RoutedSubscription], globs: set[str]
    ) -> dict[int, list[RoutedSubscription]]:
        found: dict[int, list[RoutedSubscription]] = {}
        for subscription in subscriptions:
            if subscription.interest.topics in globs and subscription in self._places:
                found.setdefault(self._places[subscription][0], []).append(subscription)
        return found

    def _remove(self, subscription: RoutedSubscription) -> None:
        handle, place = self._places.pop(subscription)
        alike = self.by_handle[handle]
        if (last := alike.pop()) is not subscription:
            alike[place], self._places[last] = last, (handle, place)
        if not alike:
            del self.by_handle[handle]
            self.meter.spent.pop(handle, None)  # the next query with this handle must not pay for it
        self._index.remove(handle, subscription.interest.topics)
        self._topics.remove(subscription.interest.topics)
