"""The step from the index's matches to each cursor's delivery. It runs for each matching subscription."""

from bisect import bisect_left

from seshat.overlay.changes import ChangedRows
from seshat.overlay.dead import asks_for_dead, original_topic

from .cursor import Cursor, CursorState, RoutedSubscription, SubscriptionState
from .delivery import Delivery, RoutedBatch
from .layout import Hit
from .subscription_index import BatchMatches

ACTIVE, LIVE = SubscriptionState.ACTIVE, CursorState.LIVE


def fan_out(
    batch: RoutedBatch, matches: BatchMatches, replaying: Cursor | None
) -> list[tuple[Cursor, Delivery]]:
    """Returns the deliveries for the live cursors, or else for one that is replaying."""
    envelope, subscriptions, changes = batch.envelope, matches.subscriptions, matches.changes
    if envelope.columns and (origin := original_topic(envelope)):
        subscriptions = _wanting_dead(matches, envelope.topic, origin)
    grants, allowed = None, False
    found: dict[Cursor, list[Hit]] = {}
    changed: dict[int, ChangedRows] = {}
    for handle, matched in matches.indices.items():
        for subscription in subscriptions.get(handle, ()):
            cursor, start, indices = subscription.cursor, subscription.start, matched
            if replaying is None and cursor.state is LIVE:
                start = max(start, cursor.floor)
            elif cursor is not replaying:
                continue
            if cursor.grants is not grants:  # neighbours mostly have the same user
                grants = cursor.grants
                allowed = grants.may_receive(envelope.topic)
            if start > envelope.first:
                indices = matched[bisect_left(matched, bisect_left(envelope.positions, start)) :]
            # A child may have replaced this interest by a wider one since a thread began to match.
            if allowed and indices and (subscription.state is ACTIVE or cursor.is_link):
                subscription.matches += len(indices)
                if (hits := found.get(cursor)) is None:
                    hits = found[cursor] = []
                hits.append((subscription.serial, subscription.name, indices))
                if changes and (rows := changes.get(handle)) is not None:
                    changed[subscription.serial] = rows.since(indices[0]) if start > envelope.first else rows
    if changes:
        batch.changes = changed
    return [(cursor, Delivery(batch, hits)) for cursor, hits in found.items()]


def _wanting_dead(matches: BatchMatches, topic: str, origin: str) -> dict[int, list[RoutedSubscription]]:
    """Returns the subscriptions that ask for dead messages, and whose users may receive the originals.

    A link need not ask, as its `*` may cover a subscription below that does.
    """
    by_handle, subscriptions = matches.indices, matches.subscriptions
    return {
        handle: [
            each
            for each in subscriptions.get(handle, ())
            if (each.cursor.is_link or asks_for_dead(each.interest.topics, topic))
            and each.cursor.grants.may_receive(origin)
        ]
        for handle in by_handle
    }
