"""Large queries, large messages and `accept` leave the event loop, and the order is kept.

The clock is made up, and runs the work of a thread 10 ms after it was started.
"""

import itertools
from dataclasses import replace

import pytest

from seshat.broker.access.grants import UNLIMITED
from seshat.broker.routing.costs import MAX_DEBT, MAX_ON_LOOP
from seshat.broker.routing.cursor import Cursor
from seshat.broker.routing.large_queries import KEEP_TIME
from seshat.broker.routing.match_queue import IN_THREAD, MatchQueue
from seshat.broker.routing.subscriber import Since
from seshat.broker.tree.child_interests import FIRST_RETRY, MAX_WIDE, ChildInterests
from seshat.filters.batch import Batch
from seshat.filters.index import OverBudgetError
from seshat.filters.syntax import parse
from seshat.filters.tree import ALWAYS
from seshat.overlay.envelope import Envelope
from seshat.overlay.interest import Interest
from seshat.overlay.stream import Page
from support.brokers import readings
from support.routing import Reader, publish, root_router

WIDE = Interest("*", parse(" | ".join(f"a{n}[b = {n}]/c.d = 1" for n in range(200)) + " | n = 2"))
[LARGE] = readings([7], size=MAX_ON_LOOP)


def send(router, message, then=lambda receipt: None):
    router.publish(Envelope("t", Batch.of([message])), UNLIMITED, then)


def slow_down(clock):
    """Makes each look at the clock take a millisecond, so that work is cut into many slices."""
    looks = itertools.count()
    clock.time = lambda: clock.now + next(looks) / 1000


def test_a_large_query_is_compiled_between_messages_and_then_filed_without_planning(monkeypatch):
    router, ready = root_router(), []
    other, clock = Reader(router), router.scheduler
    slow_down(clock)
    sizes = set()

    def publish_until_ready():
        if not ready:
            sizes.add(router.index.size)
            publish(router, 1)
            clock.call_soon(publish_until_ready)

    router.prepare(UNLIMITED, WIDE, ready.append)
    clock.call_later(0.01, publish_until_ready)
    clock.run(0.02)
    assert ready and len(sizes) > 10 and len(other.bodies) >= len(sizes)
    monkeypatch.delattr("seshat.filters.index.index.routes_for")
    reader = Reader(router, interest=WIDE)
    clock.run(KEEP_TIME + 1)
    publish(router, 1), publish(router, 2)
    clock.run(1)
    assert reader.bodies == readings([2])


def test_a_large_query_that_nobody_subscribes_with_leaves_nothing_behind():
    router = root_router()
    router.prepare(UNLIMITED, WIDE, lambda _: None)
    router.scheduler.run(1)
    assert router.index.size > 200
    router.scheduler.run(KEEP_TIME)
    assert router.index.size == 0


def test_a_large_query_is_not_compiled_while_a_thread_has_the_index():
    router, ready = root_router(), []
    router.table.shared.in_thread = True
    router.prepare(UNLIMITED, WIDE, ready.append)
    router.scheduler.run(1)
    assert (ready, router.index.size) == ([], 0)
    router.table.shared.in_thread = False
    router._backlog.wake()  # as the end of a thread does
    router.scheduler.run(1)
    assert ready


def test_a_large_query_gets_its_turn_in_a_stream_of_large_messages():
    router, ready = root_router(), []
    reader = Reader(router)
    for _ in range(50):
        send(router, LARGE)
    router.scheduler.run(0.005)
    router.prepare(UNLIMITED, WIDE, ready.append)
    router.scheduler.run(0.1)
    assert ready and 0 < len(reader.bodies) < 50


@pytest.mark.parametrize("first", [LARGE, *readings([1])], ids=["in a thread", "delivered"])
def test_a_new_restriction_is_filed_in_slices_and_holds_for_all_that_is_not_delivered_yet(first):
    router, grants = root_router(), replace(UNLIMITED)
    readers = [Reader(router, grants=grants) for _ in range(100)]
    send(router, first)
    delivered = list(readers[0].bodies)
    slow_down(router.scheduler)
    grants.restrict = parse("n = 2")
    router.restrict_again({grants})
    assert 0 < sum(each.interest.query == ALWAYS for each in router.table) < 100
    readers.pop().subscriber.close()
    for message in readings([1, 2, 3]):
        send(router, message)
    router.scheduler.run(1)
    assert [reader.bodies for reader in readers] == [delivered + readings([2])] * 99
    for reader in readers:
        reader.subscriber.close()
    router.scheduler.run(1)
    assert router.index.size == 0


def test_a_replay_matches_a_large_message_in_a_thread_and_is_not_isolated_for_it():
    router = root_router()
    router.upstream.log._tail._capacity = 1 << 30
    first = publish(router, 1)
    send(router, LARGE)
    send(router, *readings([2]))
    router.scheduler.run(1)
    reader = Reader(router, since=Since(first), interest=Interest("*", parse("n > 0")))
    router.scheduler.run(0)
    assert (reader.bodies, router.table.shared.in_thread) == (readings([1]), True)
    router.scheduler.run(1)
    assert (reader.bodies, router.table.isolated) == ([*readings([1]), LARGE, *readings([2])], {})


def test_messages_wait_behind_one_that_accept_matches_in_a_thread():
    router, receipts = root_router([parse("n > 1")]), []
    reader = Reader(router)
    for message in (LARGE, *readings([1, 2])):
        send(router, message, receipts.append)
    assert (receipts, router.counters.messages_in) == ([], 0)
    router.scheduler.run(1)
    assert [(each.accepted, each.refused) for each in receipts] == [(1, 0), (0, 1), (1, 0)]
    assert reader.bodies == [LARGE, *readings([2])]


@pytest.mark.parametrize("flushed", [False, True])
def test_the_stream_from_a_parent_waits_for_accept_or_else_is_a_gap(flushed):
    router = root_router([parse("n > 1")])
    reader, first = Reader(router), router.position + 1
    for position, message in enumerate([LARGE, *readings([1, 2])], first):
        envelope = Envelope("t", Batch.of([message]), [position])
        router.receive(router.admission.admit_page(Page(position, position, [envelope])))
    assert reader.bodies == []
    if flushed:
        router.flush()
    router.scheduler.run(1)
    assert reader.bodies == ([] if flushed else [LARGE, *readings([2])])
    assert reader.gaps == [(at, at) for at in range(first, first + 3 * flushed)]


def test_a_match_that_overruns_on_the_loop_runs_again_in_a_thread_before_those_after_it():
    def overrun(meter):
        raise OverBudgetError

    clock, results = root_router().scheduler, []
    queue = MatchQueue(clock)
    queue.run(lambda meter: 1, 10, results.append)
    queue.run(overrun, 10, results.append, in_thread=lambda meter: 2)
    queue.run(lambda meter: 3, 10, results.append)
    assert results == [1]
    clock.run(1)
    queue.run(lambda meter: 4, IN_THREAD, results.append)
    queue.close()
    clock.run(1)
    assert results == [1, 2, 3]


def test_an_owner_that_uses_more_than_its_share_of_the_loop_gets_a_thread_until_it_has_paid():
    def slow(meter):
        clock.now += MAX_DEBT / 5
        return "loop"

    clock, places = root_router().scheduler, []
    queue = MatchQueue(clock)
    for _ in range(7):
        queue.run(slow, 10, places.append, in_thread=lambda meter: "thread")
    clock.run(2)
    queue.run(slow, 10, places.append)
    assert places == ["loop"] * 6 + ["thread", "loop"]


@pytest.mark.parametrize("topics", [3, 2 * MAX_WIDE])
def test_widening_a_child_takes_few_subscriptions_and_cancels_the_others_in_slices(topics, monkeypatch):
    monkeypatch.setattr("seshat.broker.tree.child_interests.CANCELLED_AT_ONCE", 10)
    router = root_router()
    interests = ChildInterests(router, cursor := Cursor(router, None, UNLIMITED), 10_000)
    wanted = {Interest(f"t{n % topics}", parse(f"n = {n}")) for n in range(500)} | {WIDE}
    for interest in wanted:
        interests.register(interest)
    exact = list(cursor.subscriptions)
    assert router.table.set_aside(cursor)
    assert sum(not each.active for each in exact) == 10
    router.scheduler.run(1)
    wide = {each.interest for each in cursor.subscriptions}
    assert {each.query for each in wide} == {ALWAYS} and len(wide) <= MAX_WIDE + 1
    assert Interest("*", ALWAYS) in wide
    router.scheduler.run(2 * FIRST_RETRY)
    assert {each.interest for each in cursor.subscriptions} == wanted
