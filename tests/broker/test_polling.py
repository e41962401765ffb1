"""When the event loop polls instead of sleeping, on clocks that the test moves."""

import os

import pytest

from seshat.broker import Broker, Client
from seshat.broker.common import polling
from seshat.broker.common.polling import LONG_WAIT, POLL_TIME, WAIT_ALLOWANCE, WAIT_SHARE, BusyPoller
from support.brokers import readings
from support.logs import in_loop


class Loop:
    """An event loop in which each turn takes ten microseconds."""

    def __init__(self):
        self.now = self.cpu = self.polled = 0.0
        self.due = []
        self.call_soon = self.due.append
        self.poller = BusyPoller(self, lambda: self.cpu)

    def time(self):
        return self.now

    def run(self, seconds):
        end = self.now + seconds
        while self.due and self.now < end:
            self.work(10e-6)
            self.polled += 10e-6
            self.due.pop()()
            assert len(self.due) <= 1
        self.now = max(self.now, end)

    def work(self, seconds):
        self.now += seconds
        self.cpu += seconds

    def receive(self, count, interval=POLL_TIME / 2):
        """Returns the share of the time that it has polled."""
        self.polled = 0.0
        for _ in range(count):
            self.poller.note_message()
            self.run(interval)
        return self.polled / (count * interval)


def test_it_polls_between_close_messages_and_stops_soon_after_the_last():
    loop = Loop()
    assert loop.receive(100) > 0.95
    loop.polled = 0.0
    loop.run(1)
    assert 0 < loop.polled <= POLL_TIME


def test_a_slower_stream_causes_no_polling():
    assert Loop().receive(100, interval=1.1 * POLL_TIME) == 0


def test_a_single_stall_and_long_work_of_its_own_do_not_suspend_polling():
    loop = Loop()
    loop.receive(3)
    loop.now += WAIT_ALLOWANCE / 2
    loop.receive(3)
    loop.work(10 * WAIT_ALLOWANCE)
    assert loop.receive(100) > 0.95


def test_on_a_busy_core_it_waits_for_only_its_share_of_the_time_and_polls_again_when_that_is_free():
    loop, waited = Loop(), 0.0
    while loop.now < 5:
        loop.receive(10)
        if loop.due:
            loop.now += 3 * LONG_WAIT  # another process has its turn
            waited += 3 * LONG_WAIT
    assert waited == pytest.approx(WAIT_ALLOWANCE + 5 * WAIT_SHARE, abs=6 * LONG_WAIT)
    loop.run(1)
    assert loop.receive(100) > 0.95


@in_loop
@pytest.mark.parametrize("busy_poll", [True, False])
async def test_the_setting_decides_whether_a_broker_polls(busy_poll, monkeypatch):
    polls = []
    monkeypatch.setattr(polling, "POLL_TIME", 60)
    monkeypatch.setattr(os, "sched_yield", lambda: polls.append(1))
    async with Broker(listen="127.0.0.1:0", busy_poll=busy_poll) as broker, Client(broker.address) as client:
        for message in readings(range(3)):
            await client.publish(message)
    assert bool(polls) == busy_poll
