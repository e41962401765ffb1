"""A session's places in groups."""

from __future__ import annotations

from array import array
from collections.abc import Iterable
from itertools import islice, takewhile
from typing import Protocol

from seshat.overlay.envelope import Envelope

from ..groups import MemberOptions, WorkGroup
from ..routing.delivery import PIECE_SIZE, Delivery, RoutedBatch
from ..routing.subscriber import Sink

RENDER_AT_ONCE = 4 * PIECE_SIZE


class MemberSink(Sink, Protocol):
    def subscription_lost(self, name: str, code: str, text: str) -> None:
        """Reports that a subscription has ended, as its name was removed or taken over."""


class Membership:
    """A subscription that is a member of a group. It is in `registry` for as long as it is one."""

    def __init__(
        self,
        name: str,
        group: WorkGroup,
        terms: MemberOptions,
        sink: MemberSink,
        registry: dict[str, Membership],
    ) -> None:
        self.name = name
        self.group = group
        self.member = group.join(terms, self)
        self.active = True
        self.welcomed = False  # the client has been told that it has joined
        self._sink = sink
        self._registry = registry
        registry[name] = self

    def welcome(self, *, full: bool) -> None:
        self.welcomed = True
        self.group.welcome(self.member)
        self.set_full(full)

    def set_full(self, full: bool) -> None:
        if self.active and self.welcomed:
            self.group.set_full(self.member, full)

    def held_up_to(self, position: int) -> list[int]:
        """Returns a position, after those that the member was sent before it and still holds."""
        held = self.member.held
        return [*takewhile(position.__ne__, held), position] if position in held else [position]

    def leave(self, failed: Iterable[int] = ()) -> None:
        """Leaves the group. What the member holds goes to the others."""
        if self.active:
            self.active = False
            del self._registry[self.name]
            self.group.leave(self.member, failed)

    def break_off(self) -> None:
        """Leaves because the client can no longer answer, which may be the fault of a message."""
        self.leave(list(islice(self.member.held, self.member.terms.failed_on_disconnect)))

    # As the group's MemberClient

    def send(self, envelope: Envelope, indices: array[int], attempt: int) -> None:
        if self.active:
            batch = RoutedBatch(envelope, RENDER_AT_ONCE, True, attempt)
            self._sink.deliver(Delivery(batch, [(0, self.name, indices)]))

    def gap(self, first: int, last: int) -> None:
        if self.active and self.welcomed:
            self._sink.gap(self.name, first, last)

    def removed(self) -> None:
        self.leave()
        if self.welcomed:
            self._sink.subscription_lost(self.name, "not-found", "the group was removed")
