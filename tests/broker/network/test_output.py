"""The rule for slow readers, on a clock that the test moves."""

import asyncio
from unittest.mock import Mock

from seshat.broker.config import Limits
from seshat.broker.network.output import OutputBudget, OutputQueue
from support.logs import in_loop
from support.routing import root_router

MIB = 1 << 20


def blocked_queue(shared):
    owner = Mock()
    queue = OutputQueue(
        Mock(is_closing=lambda: False, get_write_buffer_size=int, get_extra_info=lambda _: None),
        owner,
        shared,
    )
    queue.pause_writing()
    return queue, owner


async def move_clock(to):
    asyncio.get_running_loop().time = lambda: to
    await asyncio.sleep(0)  # the timers that are due run in this turn,
    await asyncio.sleep(0)  # but after this task


@in_loop
async def test_a_reader_that_always_catches_up_just_in_time_is_cut_after_twenty_seconds_of_that():
    router = root_router()
    queue, owner = blocked_queue(OutputBudget(router, Limits(pending=MIB)))
    for pause in range(14):
        await move_clock(2 * pause)
        queue.write(bytes(MIB))
        assert router.upstream.paused
        await move_clock(2 * pause + 1.5)
        assert owner.too_slow.called == (pause == 13)
        queue.resume_writing()
        queue.pause_writing()
    owner.too_slow.assert_called_once_with("it paused the stream for 20 s within a minute")


@in_loop
async def test_pauses_of_more_than_a_minute_ago_are_forgiven():
    queue, owner = blocked_queue(OutputBudget(root_router(), Limits(pending=MIB)))
    for pause in range(30):
        await move_clock(10 * pause)
        queue.write(bytes(MIB))
        await move_clock(10 * pause + 1.5)
        queue.resume_writing()
        queue.pause_writing()
    assert not owner.too_slow.called


@in_loop
async def test_readers_that_are_behind_share_the_total():
    shared = OutputBudget(root_router(), Limits(pending=4 * MIB, pending_total=8 * MIB))
    first, _ = blocked_queue(shared)
    first.write(bytes(3 * MIB))
    others = [blocked_queue(shared)[0] for _ in range(3)]
    others[0].write(bytes(3 * MIB))
    assert (first.overdue, others[0].overdue) == (False, True)


@in_loop
async def test_a_large_delivery_counts_as_pending_only_if_the_transport_has_not_taken_it():
    shared, owner = OutputBudget(root_router(), Limits(pending=8 * MIB, pending_total=8 * MIB)), Mock()
    transport = Mock(is_closing=lambda: False, get_write_buffer_size=int, get_extra_info=lambda _: None)
    queue = OutputQueue(transport, owner, shared)
    queue.write(bytes(2 * MIB))
    assert (queue.pending, shared.backed_up, transport.write.call_count) == (0, set(), 1)
    transport.write.side_effect = lambda _: queue.pause_writing()
    queue.write(bytes(2 * MIB))
    assert queue.pending >= 2 * MIB and queue.full
    queue.resume_writing()
    assert (queue.pending, queue.full, shared.backed_up, transport.write.call_count) == (0, False, set(), 2)
