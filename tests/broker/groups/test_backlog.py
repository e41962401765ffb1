"""A backlog that reads a list in place of the log, against a plain record of what is done."""

import gc
import random
import tracemalloc
from array import array
from bisect import bisect_left

import msgspec
import pytest

from seshat.broker.groups import backlog as backlog_module
from seshat.broker.groups import key_order
from seshat.broker.groups.backlog import GroupBacklog
from seshat.broker.groups.progress import GroupProgress
from seshat.filters.batch import Batch
from seshat.overlay.envelope import Envelope


class Reading:
    """Steers through a log of keys by position, as a group's cursor does."""

    def __init__(self, keys, progress=None, page=5):
        self.keys, self.positions, self.page = keys, list(keys), page
        self.backlog = GroupBacklog(progress or GroupProgress(1))
        self.read = 0

    def take(self):
        backlog = self.backlog
        while not (job := backlog.take()):
            backlog.reach(backlog.next_read - 1)
            backlog.position_to_seek()
            start = bisect_left(self.positions, backlog.next_read)
            if not (positions := self.positions[start : start + self.page]):
                backlog.reach(self.positions[-1])
                if backlog.position_to_seek() is None:
                    return None
                continue
            self.read += len(positions)
            batch = Batch.of(b"<m>%d</m>" % position for position in positions)
            backlog.add(Envelope("t", batch, array("q", positions)), [self.keys[at] for at in positions])
        assert job.source.batch[job.index] == b"<m>%d</m>" % job.position
        job.attempt += 1
        return job

    def finish(self, *jobs):
        self.backlog.finish([job.position for job in jobs])()

    def stored(self):
        return msgspec.msgpack.decode(msgspec.msgpack.encode(self.backlog.progress()), type=GroupProgress)


@pytest.mark.parametrize("seed", range(60))
def test_every_match_is_done_once_and_in_its_keys_order_through_crashes(seed, monkeypatch):
    chance = random.Random(seed)
    monkeypatch.setattr(key_order, "MAX_QUEUE_SIZE", chance.choice([1, 600, 1 << 20]))
    monkeypatch.setattr(key_order, "MAX_TOTAL_SIZE", chance.choice([1, 2000, 1 << 20]))
    monkeypatch.setattr(backlog_module, "COMPACT_AFTER", 3000)
    choices = [b"", *(b"%d" % n for n in range(chance.choice([1, 3, 20])))]
    keys = {at: chance.choice(choices) for at in sorted(chance.sample(range(1, 900), 300))}
    reading, held, done, unstored = Reading(keys, page=chance.choice([1, 5, 50])), [], set(), {}
    stored = reading.stored()
    for _ in range(100_000):
        if (luck := chance.random()) < 0.01:
            reading, held, unstored = Reading(keys, stored, reading.page), [], {}
        elif luck < 0.2:
            stored = reading.stored()
            done.update(unstored)
            while unstored:
                unstored.popitem()[1]()
        elif luck < 0.5 and held:
            position = held.pop(chance.randrange(len(held))).position
            unstored[position] = reading.backlog.finish([position])
        elif job := reading.take():
            assert job.position not in done | unstored.keys() | {each.position for each in held}
            assert not job.key or all(at in done for at in keys if at < job.position and keys[at] == job.key)
            held.append(job)
        if len(done) == len(keys):
            break
    assert done == keys.keys()
    assert reading.take() is None
    assert reading.stored() == GroupProgress(max(keys) + 1, min(keys))


def test_after_a_restart_only_the_pages_of_unfinished_messages_are_read():
    keys = dict.fromkeys(range(1, 10_001), b"")
    reading = Reading(keys)
    reading.finish(*(job for job in iter(reading.take, None) if job.position not in (3, 5000)))
    again = Reading(keys, reading.stored())
    assert [(job.position, job.attempt) for job in iter(again.take, None)] == [(3, 2), (5000, 2)]
    assert again.read == 10


def test_an_ack_from_before_a_restart_holds_messages_back_until_it_is_stored():
    keys = {1: b"a", 2: b"a"}
    reading = Reading(keys)
    reading.take()
    backlog = GroupBacklog(reading.stored())
    stored = backlog.finish([1])
    backlog.add(Envelope("t", Batch.of([b"<a/>", b"<b/>"]), range(1, 3)), keys.values())
    assert backlog.take() is None
    stored()
    assert backlog.take().position == 2


def test_it_knows_which_positions_a_member_was_given():
    reading = Reading({10: b"", 12: b"a", 14: b"a", 16: b"", 18: b""})
    reading.finish(reading.take())
    reading.take(), reading.take()
    assert [at for at in range(30) if reading.backlog.was_handed_out(at)] == [10, 12, 16]


@pytest.mark.parametrize("stuck_key", [b"", b"stuck"])
def test_one_message_that_is_never_done_keeps_memory_flat(stuck_key, monkeypatch):
    monkeypatch.setattr(backlog_module, "HISTORY", 500)
    reading = Reading({at: stuck_key if at % 2 else b"" for at in range(1, 40_001)}, page=100)
    stuck, sizes = reading.take(), []
    tracemalloc.start()
    try:
        for count, job in enumerate(iter(reading.take, None)):
            reading.finish(job)
            if count in (4000, 19_000):
                gc.collect()
                sizes.append(tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
    assert sizes[1] < sizes[0] + 50_000
    assert reading.backlog.unfinished == (20_000 if stuck_key else 1)
    reading.finish(stuck)
    rest = [reading.finish(job) or job.position for job in iter(reading.take, None)]
    assert rest == (list(range(3, 40_000, 2)) if stuck_key else [])
