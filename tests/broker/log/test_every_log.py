"""What every log does, and what every log does that outlives its root."""

import asyncio
import random
import time

import pytest

from seshat.broker.log.stored import chain
from seshat.overlay.envelope import Ticket
from seshat.overlay.stream import BatchReceipt, Fetch, Locate, Sample
from support.brokers import readings
from support.logs import in_loop, numbered, until

STORED = ["sqlite", "jetstream"]
every_log = pytest.mark.parametrize("roots", ["memory", *STORED], indirect=True)
stored_logs = pytest.mark.parametrize("roots", STORED, indirect=True)

UNIQUE = {"topics": {"default": {"unique": ["n"]}}}


async def flood(root, position):
    """Publishes until that position has been evicted."""
    while root.log.first <= position:
        await root.publish(readings(range(10), size=10_000), "other")
        await asyncio.sleep(0.002)


@every_log
@in_loop
async def test_messages_are_numbered_from_the_clock_and_delivered_before_their_receipt(roots):
    started, root = time.time_ns() // 1000, await roots.start()
    receipts = await asyncio.gather(*(root.publish(readings(range(n, n + 3))) for n in range(0, 300, 3)))
    positions = [position for position, _ in root.delivered]
    assert root.bodies == readings(range(300))
    assert started <= root.log.info.start <= positions[0] and positions == sorted(set(positions))
    assert receipts == [BatchReceipt(3, position=last) for last in positions[2::3]]
    assert (await root.ask(Locate())).first == positions[-1] + 1 and not root.gaps


@every_log
@in_loop
async def test_a_replay_from_any_position_gives_what_was_delivered(roots, monkeypatch):
    monkeypatch.setattr(chain, "TAIL_SIZE", 200_000)
    chance, root = random.Random(1), await roots.start()
    for size in [0] * 60 + [3 << 20] + [chance.choice([0, 300, 30_000]) for _ in range(30)]:
        await root.publish(readings(range(1 if size > 1e6 else chance.randint(1, 9)), size))
    for at in [0, *chance.sample(range(len(root.delivered)), 6), len(root.delivered) - 1]:
        assert await root.replay(root.delivered[at][0]) == (root.delivered[at:], [])


@every_log
@in_loop
async def test_a_time_leads_to_the_first_message_since(roots):
    root, times = await roots.start(), []
    for number in range(20):
        times.append(time.time())
        await root.publish(readings([number]))
    for at, moment in [(0, 0.0), *enumerate(times), (20, time.time())]:
        assert await root.replay((await root.ask(Locate(moment))).first) == (root.delivered[at:], [])


@every_log
@in_loop
async def test_what_is_evicted_for_size_shows_as_a_gap(roots):
    root = await roots.start(retain="1MiB")
    await flood(root, (await root.publish(readings([0]))).position + 100)
    await until(lambda: root.log.report().bytes < 1.3 * 2**20)
    start = root.delivered[0][0]
    kept, gaps = await root.replay(start)
    while kept[0][0] < root.log.first:  # it was still evicting, behind the first page
        kept, gaps = await root.replay(start)
    assert gaps == [(start, kept[0][0] - 1)] and kept == root.delivered[-len(kept) :]
    assert 90 <= len(kept) <= 130
    assert (await root.ask(Locate(0.0))).first == root.log.first - 1


@every_log
@in_loop
async def test_an_idle_log_evicts_old_messages(roots):
    root = await roots.start(retain_for="200ms")
    last = (await root.publish(readings(range(5)))).position
    await until(lambda: root.log.report().bytes == 0)
    assert await root.replay(last - 4) == ([], [(last - 4, last)])
    await root.publish(readings([5]))
    assert await root.replay(last + 1) == (root.delivered[5:], [])


@every_log
@in_loop
async def test_publishers_wait_for_a_link_that_needs_what_they_would_evict(roots):
    root = await roots.start(retain="1MiB")
    root.needed = [(await root.publish(readings([0]))).position]
    receipts = [root.publish(readings(range(10), size=10_000)) for _ in range(20)]
    await receipts[8]
    assert not (await asyncio.wait(receipts[11:], timeout=0.1))[0]
    assert root.log.first <= root.needed.pop()
    await receipts[-1]


@every_log
@in_loop
async def test_a_publication_that_comes_twice_is_stored_once(roots):
    root = await roots.start()
    first, second = await asyncio.gather(*(root.publish([b"<a/>"], ticket=Ticket("o", 1, 1)) for _ in "12"))
    assert first == second and root.bodies == [b"<a/>"]


@every_log
@in_loop
async def test_a_copy_that_comes_after_its_receipt_was_forgotten_is_not_stored(roots):
    root = await roots.start()
    for body, sequence in [(b"<a/>", 1), (b"<b/>", 2), (b"<a/>", 1)]:
        await root.publish([body], ticket=Ticket("o", sequence, settled=sequence))
    assert root.bodies == [b"<a/>", b"<b/>"]


@every_log
@in_loop
async def test_repeats_are_dropped_within_and_across_batches(roots):
    root = await roots.start(**UNIQUE)
    batches = [[0], [1, 2, 1], [2, 3], [3, 0]]
    receipts = await asyncio.gather(*(root.publish(readings(numbers)) for numbers in batches))
    assert [(each.accepted, each.duplicates) for each in receipts] == [(1, 0), (2, 1), (1, 1), (0, 2)]
    assert await root.publish(readings([1])) == BatchReceipt(duplicates=1)
    await root.publish(readings([1, 1]), "other")
    assert root.bodies == readings([0, 1, 2, 3, 1, 1])


@stored_logs
@in_loop
async def test_a_restart_keeps_the_log_and_its_jump_is_no_gap(roots):
    delivered, infos = [], set()
    for number in range(4):
        started, root = time.time_ns() // 1000, await roots.restart()
        assert root.log.head >= started
        assert await root.replay(root.log.info.start) == (delivered, [])
        await root.publish(readings(range(number, number + 3)))
        delivered += root.delivered
        infos.add(root.log.info)
    assert len(infos) == 1 and len(delivered) == 12 and infos.pop().on_disk
    assert await root.replay(delivered[2][0] + 1) == (delivered[3:], [])


@stored_logs
@in_loop
async def test_a_reader_that_has_every_evicted_message_meets_no_gap(roots):
    last = (await (await roots.start()).publish([b"<a/>"])).position
    await roots.restart()
    root = await roots.restart(retain_for="1ms")
    await until(lambda: root.log.first > last)
    root = await roots.restart()
    await root.publish([b"<b/>"])
    assert await root.replay(last + 1) == (root.delivered, [])


@stored_logs
@in_loop
async def test_positions_rise_even_if_the_clock_is_set_back(roots, monkeypatch):
    last = (await (await roots.start()).publish([b"<a/>"])).position
    monkeypatch.setattr(time, "time_ns", lambda: (last - 10**9) * 1000)
    assert (await (await roots.restart()).publish([b"<b/>"])).position == last + 1


@stored_logs
@pytest.mark.parametrize("evicted", [False, True])
@in_loop
async def test_tickets_and_keys_outlive_the_root_and_their_batches(roots, evicted):
    root = await roots.start(retain="256KiB", **UNIQUE)
    sent = [(readings([1, 2]), "default", Ticket("o", 1, 1)), (readings([2]), "default", Ticket("o", 2, 1))]
    receipts = [await root.publish(*each) for each in sent]
    if evicted:
        await flood(root, root.log.head + 1)
    root = await roots.restart(**UNIQUE)
    assert [await root.publish(*each) for each in sent] == receipts
    await root.publish(readings([2, 3, 1]))
    assert root.bodies == readings([3])
    # Without `unique` it would be new, so only its ticket can tell.
    assert await (await roots.restart()).publish(*sent[1]) == BatchReceipt(duplicates=1)


@stored_logs
@in_loop
async def test_a_start_replays_little_and_knows_the_fields_of_every_topic(roots, monkeypatch):
    monkeypatch.setattr(chain, "MAX_REPLAY", 10 * chain.RECORD_COST)
    root = await roots.start()
    await root.publish([b"<rare/>"], "rare")
    for number in range(200):
        await root.publish(readings([number]))
    taken, take = [], chain.Chain._take
    monkeypatch.setattr(chain.Chain, "_take", lambda self, record: (taken.append(record), take(self, record)))
    root = await roots.restart()
    assert len(taken) < 25
    assert {b"<rare/>", *readings([199])} <= {body for _, body in numbered(await root.ask(Sample(0)))}
    assert not root.delivered and numbered(await root.ask(Fetch(0)))[0][1] == b"<rare/>"
