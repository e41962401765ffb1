"""Costly queries delay only their own subscriber. Here a query is costly because the test says so."""

import asyncio
import math
import threading
from unittest.mock import Mock

import pytest

from seshat.broker.common.scheduler import RunningLoop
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


def replace_subscription(router, reader):
    """Subscribes anew from where the old subscription has got to, as a saved query does when it changes."""
    before = reader.subscriber.subscriptions["all"]
    router.subscribe(before.cursor, "all", before.requested).activate(before.start)
    router.unsubscribe([before])


def test_a_subscription_that_is_replaced_while_a_thread_has_the_shared_index_misses_nothing(costs):
    costs[COSTLY.query], router = 1, root_router()
    for _ in range(50):
        Reader(router, interest=COSTLY)
    reader = Reader(router, interest=CHEAP)
    publish(router, 2)
    router.scheduler.run(0.015)  # into the round that has no time limit
    replace_subscription(router, reader)
    router.scheduler.run(1)
    assert (reader.bodies, reader.gaps) == (readings([2]), [])


def test_a_message_that_needs_a_thread_gets_through_while_subscribers_come_and_go(costs):
    costs[COSTLY.query], router = 1, root_router()
    crowd = [Reader(router, interest=COSTLY) for _ in range(500)]
    publish(router, 1)
    for _ in range(10):
        Reader(router, interest=CHEAP)
        crowd.pop().subscriber.close()
        router.scheduler.run(0.01)
    assert [reader.bodies for reader in crowd] == [readings([1])] * len(crowd)


def test_the_stream_does_not_wait_for_the_costly_query_of_a_subscriber_that_has_left(costs):
    costs[COSTLY.query], router = 5, root_router()
    heavy, light = Reader(router, interest=COSTLY), Reader(router, interest=CHEAP)
    publish(router, 2)
    heavy.subscriber.close()
    router.scheduler.run(0.015)
    assert light.bodies == readings([2])


def isolated_reader(costs, router):
    costs[COSTLY.query], reader = 5, Reader(router, interest=COSTLY)
    publish(router, 1)
    router.scheduler.run(1)
    assert router.table.isolated
    return reader


def test_an_isolated_subscription_that_is_replaced_while_its_thread_runs_misses_nothing(costs):
    heavy = isolated_reader(costs, router := root_router())
    publish(router, 2)
    replace_subscription(router, heavy)
    router.scheduler.run(1)
    assert (heavy.bodies, heavy.gaps) == (readings([1, 2]), [])


def test_a_long_costly_past_does_not_prolong_isolation(costs):
    heavy = isolated_reader(costs, router := root_router())
    for number in range(2, 100):
        publish(router, number)
        router.scheduler.run(5)
    costs[COSTLY.query] = 0.001
    for number in range(100, 160):
        publish(router, number)
        router.scheduler.run(1)
    assert (heavy.bodies, router.table.isolated) == (readings(range(1, 160)), {})


def test_a_flush_does_not_let_the_index_change_under_a_thread(costs):
    costs[COSTLY.query], router, in_thread = 5, root_router(), []
    Reader(router, interest=COSTLY)
    publish(router, 1)
    router.change_index(lambda: in_thread.append(router.table.shared.in_thread))
    router.flush()
    router.scheduler.run(1)
    assert in_thread == [False]


def test_a_replay_with_many_subscriptions_is_not_isolated_for_the_query_of_another(costs, monkeypatch):
    monkeypatch.setattr("seshat.broker.routing.matching.MAX_LISTED", 0)
    first = publish(router := root_router(), 2)
    costs[COSTLY.query] = 5
    Reader(router, interest=COSTLY)
    light = Reader(router, since=Since(first), interest=CHEAP)
    router.scheduler.run(0)
    assert (light.bodies, router.table.isolated) == (readings([2]), {})


def test_a_round_that_fails_before_it_has_filed_the_queries_is_a_gap_and_no_more(costs):
    costs[COSTLY.query], router = 5, root_router()
    heavy = Reader(router, interest=COSTLY)
    first = publish(router, 1)
    router.scheduler.run(0.015)
    with pytest.MonkeyPatch.context() as patch, pytest.raises(MemoryError):
        patch.setattr(Index, "add", Mock(side_effect=MemoryError))
        router.scheduler.run(1)
    publish(router, 2)
    router.scheduler.run(1)
    assert (heavy.bodies, heavy.gaps) == (readings([2]), [(first, first)])


def test_a_thread_that_cannot_be_started_is_a_failure_of_its_work():
    async def outcome_of_work():
        outcome = asyncio.get_running_loop().create_future()
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(threading.Thread, "start", Mock(side_effect=error))
            RunningLoop().call_in_thread(int, outcome.set_result)
        return await outcome

    error = RuntimeError("can't start new thread")
    assert asyncio.run(outcome_of_work()) is error


def test_the_thread_of_an_isolated_subscriber_is_stopped_when_it_leaves(costs):
    costs[COSTLY.query], router = 5, root_router()
    heavy = Reader(router, interest=COSTLY)
    publish(router, 1)
    router.scheduler.run(0.015)
    [matcher] = router.table.isolated.values()
    assert matcher.index.in_thread
    heavy.subscriber.unsubscribe(["all"])
    assert matcher.index.meter.deadline == -math.inf
    heavy.subscriber.subscribe("next", CHEAP, None, lambda _: None)
    publish(router, 2)
    router.scheduler.run(1)
    assert (heavy.bodies, heavy.gaps) == (readings([2]), [])
