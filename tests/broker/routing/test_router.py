import pytest

from seshat.broker.access.grants import UNLIMITED
from seshat.broker.config import Limits
from seshat.broker.log import MemoryLog
from seshat.broker.root import Root
from seshat.broker.routing.router import Router
from seshat.broker.routing.subscriber import Subscriber
from seshat.filters.batch import Batch
from seshat.filters.index import Index
from seshat.overlay.interest import EVERYTHING
from seshat.overlay.stream import Publication
from support.brokers import readings
from support.simulation import Clock


class Reader:
    def __init__(self, router):
        self.bodies, self.gaps = [], []
        self.subscriber = Subscriber(router, self, UNLIMITED, Limits())
        self.subscriber.subscribe("all", EVERYTHING, None, lambda _: None)

    def deliver(self, delivery):
        self.bodies += delivery.messages.batch

    def gap(self, name, first, last):
        self.gaps.append((first, last))


@pytest.fixture
def router():
    clock = Clock()
    clock.time = lambda: clock.now
    router, log = Router(clock, Index()), MemoryLog(1 << 20, 60)
    router.upstream = log._follower = root = Root(router, log, clock)
    root.announce()
    return router


def publish(router, number):
    receipts = []
    router.publish(Publication("t", Batch.of(readings([number]))), UNLIMITED, receipts.append)
    return receipts[0].position


def fail(*_):
    raise ZeroDivisionError


def test_a_consumer_that_fails_is_reported_and_costs_the_others_nothing(router):
    Reader(router).deliver = fail
    other = Reader(router)
    publish(router, 1), publish(router, 2)
    assert (other.bodies, other.gaps) == (readings([1, 2]), [])
    with pytest.raises(ZeroDivisionError):
        router.scheduler.run(0)


def test_a_batch_that_cannot_be_matched_is_reported_and_shows_as_a_gap(router):
    reader = Reader(router)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Index, "select", fail)
        lost = publish(router, 1)
    publish(router, 2)
    assert (reader.bodies, reader.gaps) == (readings([2]), [(lost, lost)])
    with pytest.raises(ZeroDivisionError):
        router.scheduler.run(0)
