"""Costly queries delay only their own subscriber. Here a query is costly because the test says so."""

import math

import pytest

from seshat.broker.routing.subscriber import Since
from seshat.broker.routing.table import PROBATION
from seshat.filters.index import Index, OverBudgetError
from seshat.filters.syntax import parse
from seshat.overlay.interest import Interest
from support.brokers import readings
from support.routing import Reader, publish, root_router

COSTLY, CHEAP = Interest("*", parse("n > 0")), Interest("*", parse("n > 1"))


@pytest.fixture
def costs(monkeypatch):
    """The seconds that each query takes for one message, as the meter is told."""
    costs, handles, add, select = {}, {}, Index.add, Index.select

    def add_noting_handle(index, query, *partition):
        handles.setdefault(index, {})[handle := add(index, query, *partition)] = query
        return handle

    def select_at_a_cost(index, batch, partitions, only, meter, **more):
        due = {
            handle: costs[query] * len(batch)
            for handle, query in handles[index].items()
            if query in costs and query in set(index) and (only is None or handle in only)
        }
        for handle, seconds in due.items() if meter else ():
            meter.charge(handle, seconds)
        if meter and meter.deadline < math.inf and sum(due.values()) > 0.3:
            raise OverBudgetError
        return select(index, batch, partitions, only, meter, **more)

    monkeypatch.setattr(Index, "add", add_noting_handle)
    monkeypatch.setattr(Index, "select", select_at_a_cost)
    monkeypatch.setattr("seshat.broker.routing.matching.BOOKING_INTERVAL", -1)
    return costs


def publish_all(router, numbers):
    return [publish(router, number) for number in numbers]


def test_a_costly_subscriber_falls_behind_alone_and_loses_nothing(costs):
    costs[COSTLY.query], router = 0.04, root_router()
    heavy, light = Reader(router, interest=COSTLY), Reader(router, interest=CHEAP)
    publish_all(router, range(10))
    assert (heavy.bodies, light.bodies) == (readings([1, 2]), readings(range(2, 10)))
    router.scheduler.run(1)
    assert (heavy.bodies, heavy.gaps) == (readings(range(1, 10)), [])
    assert list(router.index) == [CHEAP.query]


def test_a_query_that_stays_within_its_share_of_the_clock_is_not_isolated(costs):
    costs[COSTLY.query], router = 0.04, root_router()
    heavy = Reader(router, interest=COSTLY)
    for number in range(1, 20):
        publish(router, number)
        router.scheduler.run(0.5)
    assert not router.table.isolated
    [subscription] = heavy.subscriber.subscriptions.values()
    assert (subscription.matches, round(subscription.seconds, 2)) == (19, 0.76)


def test_one_message_that_overruns_is_enough_to_be_isolated(costs):
    costs[COSTLY.query], router = 5, root_router()
    heavy, light = Reader(router, interest=COSTLY), Reader(router, interest=CHEAP)
    publish(router, 2)
    router.scheduler.run(0.015)  # one round in a thread, which finds who is to blame
    assert (heavy.bodies, light.bodies) == ([], readings([2]))
    router.scheduler.run(1)
    assert heavy.bodies == readings([2])


def test_a_costly_query_that_a_crowd_shares_runs_once_in_a_thread(costs):
    costs[COSTLY.query], router = 1, root_router()
    crowd = [Reader(router, interest=COSTLY) for _ in range(50)]
    publish(router, 1)
    late = Reader(router, interest=CHEAP)  # while the thread has the index
    assert list(router.index) == [COSTLY.query]
    router.scheduler.run(1)
    assert [reader.bodies for reader in crowd] == [readings([1])] * 50
    assert not router.table.isolated
    costs.clear()
    publish(router, 2)
    assert late.bodies == readings([2])


def test_a_costly_replay_is_isolated_and_then_joins_the_live_stream(costs):
    router = root_router()
    first, *_ = publish_all(router, [1, 2])
    costs[COSTLY.query] = 5
    heavy = Reader(router, since=Since(first), interest=COSTLY)
    router.scheduler.run(0)
    assert (heavy.bodies, list(router.index)) == ([], [COSTLY.query])
    assert router.table.isolated
    router.scheduler.run(1)
    publish(router, 3)
    router.scheduler.run(1)
    assert heavy.bodies == readings([1, 2, 3])


def test_a_subscriber_whose_queries_have_become_cheap_shares_the_index_again(costs):
    costs[COSTLY.query], router = 0.04, root_router()
    heavy = Reader(router, interest=COSTLY)
    publish_all(router, range(1, 5))
    router.scheduler.run(1)
    costs.clear()
    router.scheduler.run(PROBATION)
    publish(router, 5)
    router.scheduler.run(1)
    publish(router, 6)
    assert (heavy.bodies, router.table.isolated) == (readings(range(1, 7)), {})


def test_a_flush_does_not_wait_for_a_thread_and_reports_a_gap(costs):
    costs[COSTLY.query], router = 5, root_router()
    reader = Reader(router, interest=COSTLY)
    position = publish(router, 1)
    router.flush()
    costs.clear()
    router.scheduler.run(1)
    publish(router, 2)
    assert (reader.gaps, reader.bodies) == ([(position, position)], readings([2]))
