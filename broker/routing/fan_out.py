"""The step from the index's matches to each cursor's delivery. It runs for every subscription that matched.

Cython compiles this module, with the types in `fan_out.pxd`.
"""

from array import array
from bisect import bisect_left
from collections.abc import Iterable, Mapping

from .cursor import Cursor, CursorState, RoutedSubscription, SubscriptionState
from .delivery import Delivery, RoutedBatch
from .layout import Hit

ACTIVE, LIVE = SubscriptionState.ACTIVE, CursorState.LIVE


def fan_out(
    batch: RoutedBatch,
    matches: dict[int, "array[int]"],
    subscriptions: Mapping[int, Iterable[RoutedSubscription]],
    replaying: Cursor | None,
) -> list[tuple[Cursor, Delivery]]:
    """Returns the deliveries for the live cursors, or else for one that is replaying.

    `matches` has the indices of the messages that each query matched. Both mappings are by handle.
    """
    topic, positions = batch.envelope.topic, batch.envelope.positions
    earliest = positions[0] if matches else 0
    found: dict[Cursor, list[Hit]] = {}
    for handle, matched in matches.items():
        for subscription in subscriptions[handle]:
            cursor, start, indices = subscription.cursor, subscription.start, matched
            if subscription.state is not ACTIVE:
                continue
            if replaying is None and cursor.state is LIVE:
                start = max(start, cursor.floor)
            elif cursor is not replaying:
                continue
            if start > earliest and not (
                indices := matched[bisect_left(matched, bisect_left(positions, start)) :]
            ):
                continue
            if (hits := found.get(cursor)) is None:
                hits = found[cursor] = []
            hits.append((subscription.serial, subscription.name, indices))

    deliveries, grants, allowed = [], None, False
    for cursor, hits in found.items():
        if cursor.grants is not grants:  # neighbours mostly have the same user
            grants = cursor.grants
            allowed = grants.may_receive(topic)
        if allowed:
            deliveries.append((cursor, Delivery(batch, hits)))
    return deliveries
