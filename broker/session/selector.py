"""Selects fields on the way to one client, for its subscriptions with `--select`.

A costly selection runs in a thread. What follows it for the same client waits here, to keep the order.
"""

from collections import deque
from collections.abc import Callable
from functools import partial

from msgspec.structs import replace

from seshat.filters.selection import Selection
from seshat.overlay.envelope import MAX_NUMBER

from ..common.scheduler import Scheduler, report_failure
from ..routing.changes import Changes, ChangeSink
from ..routing.delivery import Delivery
from ..routing.match_queue import IN_THREAD, MatchQueue
from ..routing.selecting import is_selected, selected_from, with_selected_fields
from .memberships import MemberSink

MAX_WAITING = 16 << 20  # bytes, beyond which the client falls behind and later reads from the log
DELIVERY_COST = 2048  # the objects around one delivery


class Selector:
    """A `MemberSink` that stands before the client's own.

    `find` returns the subscription that has a name now. What waits for one that has ended is dropped.
    `on_change` is called when `full` has changed.
    """

    def __init__(
        self,
        sink: MemberSink,
        scheduler: Scheduler,
        find: Callable[[str], object],
        on_change: Callable[[], None],
    ) -> None:
        self._selections: dict[str, Selection] = {}  # by the subscription's name
        self.full = False
        self._sink = sink
        self._scheduler = scheduler
        self.find = find
        self._on_change = on_change
        self._queue = MatchQueue(scheduler)
        self._first_positions: deque[int] = deque()  # of each delivery and gap that is waiting
        self._size = 0

    @property
    def busy(self) -> bool:
        return bool(self._first_positions)

    def begin(
        self, name: str, selection: Selection | None, then: Callable[[bool], None], confirmed: bool
    ) -> None:
        """Notes a new subscription's selection before its first message, and passes on its confirmation."""
        self.forget(name)
        if selection:
            self._selections[name] = selection
        then(confirmed)

    def forget(self, name: str) -> None:
        self._selections.pop(name, None)

    def limit(self, position: int) -> int:
        """Lowers a position to one up to which nothing is waiting here."""
        return min(position, min(self._first_positions) - 1) if self.busy else position

    def close(self) -> None:
        self._queue.close()

    def deliver(self, delivery: Delivery) -> None:
        if self._first_positions or not is_selected(delivery, self._selections):
            self._select_and_deliver(delivery)
        else:
            self._sink.deliver(with_selected_fields(delivery, self._selections))

    def gap(self, name: str, first: int, last: int) -> None:
        self.in_turn(name, partial(self._sink.gap, name, first, last), first)

    def subscription_lost(self, name: str, code: str, text: str) -> None:
        self.forget(name)
        self._sink.subscription_lost(name, code, text)

    def select(
        self,
        delivery: Delivery,
        selections: dict[str, Selection],
        send: Callable[[Delivery], None],
        lose: Callable[[], None],
    ) -> None:
        """Selects the fields of a delivery and passes it to `send`. If either fails, it calls `lose`."""

        def selected(outcome: Delivery | Exception) -> None:
            self._first_positions.popleft()
            self._size -= size + DELIVERY_COST
            try:
                if isinstance(outcome, Exception):
                    raise outcome
                send(outcome)
            except Exception as error:
                report_failure(self._scheduler, error)
                lose()
            if self.full and not self._size:
                self._set_full(False)

        envelope, too_slow = delivery.batch.envelope, selected_from(delivery.batch).too_slow
        size, is_next = envelope.batch.size, not self._first_positions
        self._first_positions.append(envelope.positions[delivery.indices[0]])
        self._size += size + DELIVERY_COST
        # A crowd with the same costly selection tries it on the event loop only once.
        is_slow = too_slow and not too_slow.isdisjoint(selections.values())
        self._queue.run(
            partial(with_selected_fields, delivery, selections), IN_THREAD if is_slow else size, selected
        )
        if is_next and self._size:
            too_slow.update(selections.values())
        if self._size > MAX_WAITING and not self.full:
            self._set_full(True)

    def in_turn(self, name: str, send: Callable[[], None], position: int = MAX_NUMBER) -> None:
        """Calls `send` after all that is waiting, unless the subscription has ended by then."""

        def reached(_: object) -> None:
            self._first_positions.popleft()
            if self.find(name) is owner:
                send()

        owner = self.find(name)
        self._first_positions.append(position)
        self._queue.run(lambda meter: None, 0, reached)

    def _select_and_deliver(self, delivery: Delivery) -> None:
        names = [name for _, name, _ in delivery.hits]
        owners = list(map(self.find, names))

        def send(selected: Delivery) -> None:
            ended = [name for name, owner in zip(names, owners, strict=True) if self.find(name) is not owner]
            if not ended:
                self._sink.deliver(selected)
            elif hits := [hit for hit in selected.hits if hit[1] not in ended]:
                self._sink.deliver(Delivery(selected.batch, hits))

        def lose() -> None:
            for (name, first, last), owner in zip(delivery.spans(), owners, strict=True):
                if self.find(name) is owner:
                    self._sink.gap(name, first, last)

        selections = {name: self._selections[name] for name in names if name in self._selections}
        self.select(delivery, selections, send, lose)

    def _set_full(self, full: bool) -> None:
        self.full = full
        self._on_change()


class SelectedChanges:
    """The `ChangeSink` of one subscription with `--select`, which stands before the client's own.

    If a selection fails, `lose` is to end the subscription, as its client would hold a wrong state.
    """

    def __init__(
        self, sink: ChangeSink, selection: Selection, selector: Selector, lose: Callable[[], None]
    ) -> None:
        self._sink = sink
        self._selections = {"messages": selection}
        self._selector = selector
        self._lose = lose

    def deliver_changes(self, changes: Changes) -> None:
        def send(selected: Delivery) -> None:
            if find(changes.name) is owner:
                self._sink.deliver_changes(replace(changes, batch=selected.batch, **selected.matches))

        owner = (find := self._selector.find)(changes.name)
        hits = [(0, "messages", changes.messages), (1, "gone", changes.gone)]
        delivery = Delivery(changes.batch, [hit for hit in hits if hit[2]])
        self._selector.select(delivery, self._selections, send, self._lose)

    def live(self, name: str, position: int) -> None:
        self._selector.in_turn(name, partial(self._sink.live, name, position))

    def reset(self, name: str) -> None:
        self._selector.in_turn(name, partial(self._sink.reset, name))

    def subscription_lost(self, name: str, code: str, text: str) -> None:
        self._sink.subscription_lost(name, code, text)
