"""When deliveries are written, on a clock that the test moves."""

import asyncio
from unittest.mock import Mock

import pytest

from seshat.broker.config import Limits
from seshat.broker.network import gathering, output
from seshat.broker.network.output import OutputBudget, OutputQueue
from seshat.broker.routing.delivery import PIECE_SIZE
from support.logs import in_loop
from support.routing import root_router


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    clock = Mock(return_value=1.0)
    monkeypatch.setattr(gathering, "perf_counter", clock)
    monkeypatch.setattr(output, "perf_counter", clock)
    return clock


def readers(count, **limits):
    """Returns output queues, and for each the list of its writes."""
    budget, written = OutputBudget(root_router(), Limits(**limits)), [[] for _ in range(count)]
    transports = [Mock(is_closing=lambda: False, write=each.append) for each in written]
    return [OutputQueue(transport, Mock(), budget) for transport in transports], written


async def give(queues, data):
    for queue in queues:
        queue.write(data)
    await asyncio.sleep(0)


@in_loop
async def test_a_lone_delivery_is_written_at_once(clock):
    [queue], [written] = readers(1)
    queue.write(b"a")
    clock.return_value += 0.001
    queue.write(b"b")
    assert written == [b"a", b"b"]


@in_loop
async def test_deliveries_are_gathered_until_a_turn_of_the_loop_brings_none():
    queues, written = readers(3)
    for data in (b"a", b"b", b"c"):
        await give(queues, data)
    assert written == [[b"a"], [], []]
    await asyncio.sleep(0)
    assert written == [[b"a", b"bc"], [b"abc"], [b"abc"]]


@in_loop
async def test_a_stream_that_never_pauses_is_written_within_the_longest_wait(clock):
    queues, written = readers(2000)
    await give(queues, b"a")
    clock.return_value += gathering.MAX_WAIT
    await give(queues, b"b")
    assert written[-1] == [b"ab"]


@in_loop
async def test_a_reply_and_a_close_come_after_what_was_gathered():
    queues, written = readers(3)
    await give(queues, b"a")
    queues[1].reply(b"+OK")
    queues[2].close()
    assert written[1:] == [[b"a", b"+OK"], [b"a"]]


@in_loop
async def test_what_is_gathered_stays_within_a_quarter_of_the_limit_on_pending_output():
    queues, written = readers(100, pending_total=16 * PIECE_SIZE, pending=PIECE_SIZE)
    await give(queues, bytes(PIECE_SIZE))
    assert written.count([]) == 4
