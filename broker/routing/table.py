"""Every subscription at this broker, and which of them a batch has messages for.

The topic comes first. Each distinct glob has its own partition of the index, and only the partitions whose
glob fits a batch's topic are searched.
"""

import itertools
from collections.abc import Iterable, Iterator, Mapping

from seshat.filters.index import Index
from seshat.overlay.interest import Interest
from seshat.overlay.topics import TopicIndex

from .cursor import Cursor, RoutedSubscription
from .delivery import Delivery, RoutedBatch
from .fan_out import fan_out

# A replay with more subscriptions than this runs all queries of its topic: listing its own costs more.
MAX_LISTED = 1000


class SubscriptionTable:
    """Keeps the subscriptions in the index, and turns its matches into deliveries."""

    def __init__(self, index: Index) -> None:
        self._index = index
        self._topics = TopicIndex()
        self._by_handle: dict[int, dict[RoutedSubscription, None]] = {}
        self._serials = itertools.count()
        self._size = 0

    def __len__(self) -> int:
        return self._size

    def __iter__(self) -> Iterator[RoutedSubscription]:
        return itertools.chain.from_iterable(self._by_handle.values())

    def add(self, cursor: Cursor, name: str, requested: Interest) -> RoutedSubscription:
        subscription = RoutedSubscription(cursor, name, requested, requested, next(self._serials))
        self.insert(subscription)
        return subscription

    def insert(self, subscription: RoutedSubscription) -> None:
        """Enters a subscription in the index, within its user's present restriction."""
        interest = subscription.interest = subscription.cursor.grants.narrow(subscription.requested)
        subscription.handle = self._index.add(interest.query, interest.topics)
        self._topics.add(interest.topics)
        self._by_handle.setdefault(subscription.handle, {})[subscription] = None
        subscription.cursor.subscriptions.add(subscription)
        self._size += 1

    def remove(self, subscription: RoutedSubscription) -> None:
        alike = self._by_handle[subscription.handle]
        del alike[subscription]
        if not alike:
            del self._by_handle[subscription.handle]
        self._index.remove(subscription.handle, subscription.interest.topics)
        self._topics.remove(subscription.interest.topics)
        subscription.cursor.subscriptions.remove(subscription)
        self._size -= 1

    def move(self, subscription: RoutedSubscription, cursor: Cursor) -> None:
        """Moves a subscription to another cursor of the same user."""
        subscription.cursor.subscriptions.remove(subscription)
        subscription.cursor = cursor
        cursor.subscriptions.add(subscription)

    def route(self, batch: RoutedBatch, replaying: Cursor | None) -> list[tuple[Cursor, Delivery]]:
        """Returns what the batch holds for the live cursors, or else for one that is replaying."""
        envelope = batch.envelope
        if not (globs := self._topics.matching(envelope.topic)):
            return []
        candidates: Mapping[int, Iterable[RoutedSubscription]] = self._by_handle
        only = None
        if replaying and len(replaying.subscriptions) <= MAX_LISTED:
            candidates = only = _by_handle(replaying.subscriptions, globs)
        return fan_out(batch, self._index.select(envelope.batch, globs, only), candidates, replaying)


def _by_handle(
    subscriptions: Iterable[RoutedSubscription], globs: Iterable[str]
) -> dict[int, list[RoutedSubscription]]:
    fitting, found = set(globs), dict[int, list[RoutedSubscription]]()
    for subscription in subscriptions:
        if subscription.interest.topics in fitting:
            found.setdefault(subscription.handle, []).append(subscription)
    return found
