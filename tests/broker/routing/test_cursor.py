import itertools

import pytest

from seshat.broker.access.grants import UNLIMITED
from seshat.broker.config import Limits
from seshat.broker.routing.requests import MAX_OPEN_FETCHES
from seshat.broker.routing.router import Router
from seshat.broker.routing.subscriber import Since, Subscriber
from seshat.filters.index import Index
from seshat.filters.syntax import parse
from seshat.overlay.interest import EVERYTHING, Interest
from seshat.overlay.stream import Fetch, LogInfo, Page, RootStatus
from support.brokers import readings
from support.routing import Reader, publish
from support.simulation import Chain, Clock

HEAD = 100


class SlowRoot:
    def __init__(self):
        self.reads = []

    def register(self, interest):
        pass

    def request(self, request, then):
        self.reads.append(then) if isinstance(request, Fetch) else then(Page(HEAD + 1, HEAD))


def test_many_replays_read_few_pages_at_once_and_all_catch_up():
    clock = Clock()
    clock.time = lambda: clock.now
    router = Router(clock, Index())
    router.upstream = root = SlowRoot()
    router.root_changed(RootStatus(log=LogInfo("log", 1, on_disk=True), connected=True), HEAD)
    subscriber = Subscriber(router, None, UNLIMITED, Limits().subscriptions)
    for name in range(50):
        subscriber.subscribe(str(name), EVERYTHING, Since(position=1), lambda _: None)
    for left in range(50, 0, -1):
        clock.run(1)
        assert len(root.reads) == min(left, MAX_OPEN_FETCHES)
        root.reads.pop()(Page(1, HEAD))
    assert subscriber.position == HEAD


@pytest.fixture
def slow_chain():
    """Below the root, every slice of routing outlasts its turn. The log is one page of 20 batches."""
    chain = Chain(on_disk=False)
    root, log = chain.brokers[0], chain.logs[0]
    root.life.time = lambda: chain.clock.now
    for broker in chain.brokers[1:]:
        broker.life.time = itertools.count().__next__
    for number in range(20):
        publish(root.router, number)
    chain.clock.run(2)
    chain.reads, read = [], log.read
    log.read = lambda first, then: (chain.reads.append(first), read(first, then))
    return chain


@pytest.mark.parametrize("depth", [1, 2])
def test_a_page_that_takes_many_turns_is_fetched_from_the_root_once(slow_chain, depth):
    reader = Reader(slow_chain.brokers[depth].router, since=Since())
    slow_chain.clock.run(2)
    assert (reader.bodies, len(slow_chain.reads)) == (readings(range(20)), 1)


def test_the_rest_of_a_page_does_not_serve_a_query_that_came_after_it(slow_chain):
    router = slow_chain.brokers[1].router
    leaver = Reader(router, interest=Interest("*", parse("parity = even")), since=Since())
    leaver.deliver = lambda _: leaver.subscriber.close()
    slow_chain.clock.run(2)
    reader = Reader(router, since=Since(slow_chain.logs[0].first + 1))
    slow_chain.clock.run(2)
    assert reader.bodies == readings(range(1, 20))
