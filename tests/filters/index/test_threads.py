import itertools
import threading

import pytest

from seshat.filters.index import index as dividing


def parts(monkeypatch, seconds_for_the_probe, count, threads):
    clock = itertools.count(step=seconds_for_the_probe)
    monkeypatch.setattr(dividing, "perf_counter", lambda: next(clock))
    done = dividing.in_threads(lambda *bounds: (range(*bounds), threading.get_ident()), count, threads)
    assert [index for part, _ in done for index in part] == list(range(count))
    return {thread for _, thread in done}


@pytest.mark.parametrize("count", [3, 10, 1000])
def test_a_few_costly_messages_are_shared(monkeypatch, count):
    assert len(parts(monkeypatch, 0.01, count, threads=2)) == 2


@pytest.mark.parametrize("count", [0, 1, 100_000])
def test_cheap_work_starts_no_thread(monkeypatch, count):
    assert parts(monkeypatch, 1e-6, count, threads=8) == {threading.get_ident()}
