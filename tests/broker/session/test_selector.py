"""A costly `--select` runs in a thread, and what follows it for the same client waits."""

from array import array

import pytest

from seshat.broker.routing.costs import MAX_ON_LOOP
from seshat.broker.routing.delivery import Delivery, RoutedBatch
from seshat.broker.session.selector import MAX_WAITING, Selector
from seshat.filters.batch import Batch
from seshat.filters.selection import Selection
from seshat.overlay.envelope import Envelope
from support.brokers import readings
from support.routing import root_router


class Client:
    def __init__(self):
        self.events, self.fullness, self.clock = [], [], root_router().scheduler
        self.subscriptions = {"fields": object(), "whole": object()}
        self.selector = Selector(self, self.clock, self.subscriptions.get, self.note_fullness)
        self.selector.begin("fields", Selection("n"), lambda confirmed: None, True)

    def note_fullness(self):
        self.fullness.append(self.selector.full)

    def give(self, position, *names, size=0):
        batch = RoutedBatch(Envelope("t", Batch.of(readings([position], size)), [position]), 0, True)
        self.selector.deliver(Delivery(batch, [(at, name, array("I", [0])) for at, name in enumerate(names)]))

    def deliver(self, delivery):
        self.events += delivery.envelope.batch

    def gap(self, name, first, last):
        self.events.append((name, first, last))


def test_later_messages_and_gaps_wait_and_the_position_does_not_pass_them():
    client = Client()
    client.give(1, "fields")
    client.give(2, "fields", size=MAX_ON_LOOP)
    client.give(3, "whole")
    client.selector.gap("whole", 4, 5)
    assert (client.events, client.selector.limit(5)) == ([b'{"n":"1"}'], 1)
    client.clock.run(1)
    assert client.events[1:] == [b'{"n":"2"}', *readings([3]), ("whole", 4, 5)]
    assert (client.selector.limit(5), client.fullness) == (5, [])


def test_what_waits_for_a_subscription_does_not_reach_the_next_one_of_that_name():
    client = Client()
    client.give(1, "fields", size=MAX_ON_LOOP)
    client.give(2, "fields", "whole")
    client.selector.gap("fields", 3, 3)
    client.subscriptions["fields"] = object()
    client.clock.run(1)
    assert client.events == readings([2])


def test_the_client_counts_as_full_while_too_much_is_waiting():
    client = Client()
    for position in range(1, 4):
        client.give(position, "fields", size=MAX_WAITING // 3)
    assert client.fullness == [True]
    client.clock.run(1)
    assert (client.fullness, len(client.events)) == ([True, False], 3)


def test_a_selection_that_fails_is_a_gap(monkeypatch):
    client = Client()
    monkeypatch.delattr(Selection, "apply")
    client.give(1, "fields")
    assert client.events == [("fields", 1, 1)]
    with pytest.raises(AttributeError):
        client.clock.run(0)
