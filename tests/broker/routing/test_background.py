"""Costly matches share a few threads, and a short one never waits for the long ones."""

from math import inf
from threading import Event, Semaphore

import pytest

from seshat.broker.routing.background import THREADS_PER_QUEUE, TIME_LIMITS, BackgroundRunner
from seshat.filters.index import MatchMeter, OverBudgetError
from support.brokers import TIMEOUT, in_thread


def test_a_short_match_runs_while_many_long_ones_take_turns():
    overran, may_end, running, results = Semaphore(0), Event(), [], []

    def long_match(meter):
        if meter.deadline < inf:
            overran.release()
            raise OverBudgetError
        running.append(meter)
        return may_end.wait(TIMEOUT)

    def run(match):
        return in_thread(lambda: results.append(BackgroundRunner(MatchMeter()).run(match)))

    long_ones = [run(long_match) for _ in range(10)]
    assert all(overran.acquire(timeout=TIMEOUT) for _ in range(10 * (len(TIME_LIMITS) - 1)))
    run(lambda meter: "short").join(TIMEOUT)
    assert results == ["short"] and len(running) <= THREADS_PER_QUEUE
    may_end.set()
    for thread in long_ones:
        thread.join(TIMEOUT)
    assert results == ["short"] + [True] * 10


def test_a_stopped_match_is_not_started_again():
    runner, starts = BackgroundRunner(MatchMeter()), []

    def match(meter):
        runner.stop()
        starts.append(meter.deadline)
        raise OverBudgetError

    with pytest.raises(OverBudgetError):
        runner.run(match)
    assert starts == [-inf]
