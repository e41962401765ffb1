"""Requests to the root: confirmations, and what is asked while a broker is not connected."""

import gc
from functools import partial

import pytest

from seshat.broker.access.grants import UNLIMITED
from seshat.broker.durable.name import DurableName, DurableRecord
from seshat.broker.durable.offline import OfflineCursor
from seshat.broker.routing.cursor import RoutedSubscription
from seshat.broker.routing.requests import RootRequests
from seshat.broker.routing.subscriber import Since
from seshat.filters.batch import Batch
from seshat.overlay.envelope import Envelope
from seshat.overlay.interest import EVERYTHING
from seshat.overlay.link.frames import Ask
from seshat.overlay.stream import Locate, Page
from support.brokers import readings
from support.routing import Reader, root_router
from support.simulation import Chain, Clock


@pytest.fixture
def orphans():
    """A chain of three whose root has died."""
    world = Chain(on_disk=True)
    world.clock.run(1)
    world.brokers[0].kill()
    world.clock.run(6)
    assert not any(broker.router.root_status.connected for broker in world.brokers[1:])
    return world


def subscriptions_in_memory(router):
    gc.collect()
    return sum(
        type(each) is RoutedSubscription and each.cursor._router is router for each in gc.get_objects()
    )


def replay_and_leave(router):
    Reader(router, since=Since()).subscriber.close()


def go_offline_and_remove(router):
    name = DurableName(
        DurableRecord("", "job", "*", False, "*", None, 1, None), router, on_move=None, on_release=None
    )
    name.interest, offline = EVERYTHING, OfflineCursor(router, UNLIMITED)
    offline.add(name)
    offline.remove("job")


@pytest.mark.parametrize("visit", [replay_and_leave, go_offline_and_remove])
@pytest.mark.parametrize("depth", [1, 2])
def test_a_request_goes_with_its_subscription_and_the_others_are_answered(orphans, depth, visit):
    router = orphans.brokers[depth].router
    patient = Reader(router, since=Since())
    for _ in range(50):
        visit(router)
    orphans.clock.run(1)
    assert subscriptions_in_memory(router) == 1 and not orphans.brokers[1].uplink.requests

    orphans.brokers[0].start()
    orphans.brokers[0].router.publish(Envelope("t", Batch.of(readings([1]))), UNLIMITED, lambda _: None)
    orphans.clock.run(5)
    assert patient.bodies == readings([1])


def test_a_child_that_keeps_asking_an_orphan_is_cut_off_and_leaves_nothing(orphans, monkeypatch):
    monkeypatch.setattr("seshat.broker.tree.child_broker.MAX_UNSENT_REQUESTS", 10)
    link = orphans.brokers[2].uplink.link
    for number in range(50):
        link.send(Ask(number, Locate()))
    orphans.clock.run(1)
    middle = orphans.brokers[1]
    assert link.ended and not (middle.uplink.requests or middle.router.requests._unsent)


class Confirmations:
    """The requests of a connected broker, which the test answers."""

    def __init__(self):
        self.unanswered, self.heard, self.clock = [], [], Clock()
        self.requests = RootRequests(self.clock, lambda _, then: self.unanswered.append(then), None)
        self.requests.set_connected(True)

    def ask(self, names):
        for name in names:
            self.requests.confirm(partial(self.hear, name))

    def hear(self, name, answer):
        self.heard.append((name, answer))

    def answer(self, position):
        self.unanswered.pop(0)(Page(position, position - 1))


def test_confirmations_that_come_during_a_round_trip_share_the_next():
    broker = Confirmations()
    broker.ask("abc")
    broker.answer(5)
    assert broker.heard == [("a", 5)]  # that request left before the others had registered
    broker.answer(7)
    assert (broker.heard, broker.unanswered) == ([("a", 5), ("b", 7), ("c", 7)], [])


def test_a_request_does_not_overtake_a_confirmation():
    broker = Confirmations()
    broker.ask("ab")
    broker.requests.request(Locate(), lambda page: broker.hear("replay", page.first))
    for position in (1, 2, 3):
        broker.answer(position)
    assert (broker.heard, broker.unanswered) == ([("a", 1), ("b", 2), ("replay", 3)], [])


def test_losing_the_root_answers_every_confirmation_once_and_holds_up_no_later_one():
    broker = Confirmations()
    broker.ask("ab")
    broker.requests.set_connected(False)
    broker.requests.set_connected(True)
    broker.ask("c")
    for position in (1, 2):
        broker.answer(position)
    assert broker.heard == [("a", None), ("b", None), ("c", 2)]


def test_a_callback_that_fails_is_reported_and_the_others_are_answered():
    broker = Confirmations()
    broker.ask("a")
    broker.requests.confirm(lambda _: 1 / 0)
    broker.ask("b")
    broker.answer(1)
    broker.ask("c")
    for position in (2, 3):
        broker.answer(position)
    assert broker.heard == [("a", 1), ("b", 2), ("c", 3)]
    with pytest.raises(ZeroDivisionError):
        broker.clock.run(0)


def test_confirming_leaves_no_work_for_the_garbage_collector():
    router, positions = root_router(), []
    gc.collect()
    for _ in range(50):
        router.requests.confirm(positions.append)
    assert len(positions) == 50 and gc.collect() < 50
