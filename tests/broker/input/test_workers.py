import threading
from functools import partial

import pytest

from seshat.broker.input import InputError
from seshat.broker.input.workers import AHEAD, in_order


def test_results_keep_their_order_though_a_later_job_ends_first():
    second_done = threading.Event()
    assert list(in_order([partial(second_done.wait, 30), second_done.set], threads=2)) == [True, None]


def test_a_jobs_error_comes_after_the_results_before_it():
    results = in_order([lambda: 1, lambda: 1 / 0, lambda: 3], threads=2)
    assert next(results) == 1
    with pytest.raises(ZeroDivisionError):
        next(results)


def test_what_was_read_before_damage_is_kept():
    def jobs():
        yield lambda: 1
        raise InputError("damaged")

    results = in_order(jobs(), threads=2)
    assert next(results) == 1
    with pytest.raises(InputError):
        next(results)


def test_few_jobs_run_ahead_and_no_thread_outlives_a_reader_that_stops():
    done = []
    results = in_order((partial(done.append, number) for number in range(1000)), threads=2)
    next(results)
    results.close()
    assert len(done) == 2 * AHEAD + 1
    assert "seshat-input" not in [thread.name for thread in threading.enumerate()]
