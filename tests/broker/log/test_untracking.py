"""What the log keeps is no work for the garbage collector, and is freed all the same."""

import gc
import sys

import pytest

from seshat.broker.log.memory import Tail
from seshat.filters.batch import Batch
from seshat.overlay.envelope import Envelope

pytest.importorskip("seshat.broker.log.untracking")


def envelope_at(position):
    batch = Batch.of([b"<a/>"], [b'{"h":"1"}'])
    return Envelope("t", batch, range(position, position + 1), 1.0, {"key": Batch.of([b"k"])})


def test_the_collector_sees_nothing_of_a_kept_envelope():
    Tail(0, 1 << 20).add(kept := envelope_at(1))
    batches = [kept.batch, kept.batch.headers, kept.columns["key"]]
    assert not any(map(gc.is_tracked, [kept, *batches, *(batch.bounds for batch in batches)]))


def test_an_evicted_envelope_is_freed():
    tail, first = Tail(0, 1), envelope_at(1)
    bounds = first.batch.bounds
    tail.add(first)
    del first
    references = sys.getrefcount(bounds)
    tail.add(envelope_at(2))
    assert sys.getrefcount(bounds) == references - 1
