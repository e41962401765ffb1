"""Every subscription at this broker, and which of them a batch has messages for."""

from __future__ import annotations

import itertools
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from seshat.filters.index import Index
from seshat.overlay.interest import Interest
from seshat.overlay.stream import Numbered
from seshat.overlay.topics import topic_matches

from .delivery import Deliveries, Delivery, Hit
from .slicer import Slicer

if TYPE_CHECKING:
    from .cursor import Cursor

NEVER = 1 << 62


@dataclass(eq=False, slots=True)
class Subscription:
    cursor: Cursor
    name: str
    asked: Interest
    interest: Interest  # what was asked, within the user's restriction
    handle: int  # of its query, in the index
    serial: int
    start: int  # the first position that it wants; NEVER before it is in force, and once it is cancelled


class Table:
    def __init__(self, index: Index) -> None:
        self.index = index
        self.slicer = Slicer()
        self._audiences: dict[int, dict[Subscription, None]] = {}
        self._serials = itertools.count()
        self._size = 0

    def __iter__(self) -> Iterator[Subscription]:
        return itertools.chain.from_iterable(self._audiences.values())

    def add(self, cursor: Cursor, name: str, asked: Interest, start: int) -> Subscription:
        subscription = Subscription(cursor, name, asked, asked, 0, next(self._serials), start)
        self.file(subscription)
        return subscription

    def file(self, subscription: Subscription) -> None:
        subscription.interest = subscription.cursor.grants.narrow(subscription.asked)
        subscription.handle = self.index.add(subscription.interest.query)
        self._audiences.setdefault(subscription.handle, {})[subscription] = None
        subscription.cursor.subscriptions.add(subscription)
        self._size += 1
        self.slicer.added(self._size)

    def remove(self, subscription: Subscription) -> None:
        audience = self._audiences[subscription.handle]
        del audience[subscription]
        if not audience:
            del self._audiences[subscription.handle]
        self.index.remove(subscription.handle)
        subscription.cursor.subscriptions.remove(subscription)
        self._size -= 1

    def move(self, subscription: Subscription, cursor: Cursor, start: int) -> None:
        """To another cursor of the same user."""
        subscription.cursor.subscriptions.remove(subscription)
        subscription.cursor, subscription.start = cursor, start
        cursor.subscriptions.add(subscription)

    def route(self, messages: Numbered, only: Cursor | None = None) -> list[tuple[Cursor, Delivery]]:
        """What the batch holds for each cursor that follows the live stream, or for `only`."""
        matches = self.index.select(messages.batch) if self._audiences and messages else {}
        topic, positions = messages.topic, messages.positions
        found: defaultdict[Cursor, list[tuple[int, Hit, str]]] = defaultdict(list)
        for handle, indices in matches.items():
            earliest, latest, whole = positions[indices[0]], positions[indices[-1]], Hit(handle, 0)
            for subscription in self._candidates(handle, only) if only else self._audiences[handle]:
                cursor = subscription.cursor
                if not (cursor is only if only else cursor.live):
                    continue
                start = subscription.start if only else max(subscription.start, cursor.floor)
                if start > latest or not topic_matches(subscription.interest.topics, topic):
                    continue
                skip = start > earliest and bisect_left(indices, bisect_left(positions, start))
                found[cursor].append(
                    (subscription.serial, Hit(handle, skip) if skip else whole, subscription.name)
                )

        deliveries, routes = Deliveries(messages, matches), []
        for cursor, matched in found.items():
            if cursor.grants.may_receive(topic):
                _, hits, names = zip(*sorted(matched), strict=True)
                routes.append((cursor, deliveries.of(hits, names)))
        return routes

    def _candidates(self, handle: int, cursor: Cursor) -> Iterable[Subscription]:
        """From the shorter list, or a crowd that replays one query would take quadratic time."""
        audience, own = self._audiences[handle], cursor.subscriptions
        return audience if len(audience) <= len(own) else [each for each in own if each.handle == handle]
