import base64
import contextlib
import random
import resource
import shutil
import sqlite3
import threading
from types import SimpleNamespace

import pytest

from seshat.broker.log.sqlite.store import SqliteStore
from seshat.broker.log.stored import chain
from seshat.broker.storage import StorageError
from seshat.overlay.stream import BatchReceipt
from support.brokers import readings
from support.logs import in_loop, until


def size_of(folder):
    return sum(file.stat().st_size for file in folder.iterdir())


def flip_a_bit(file, text):
    data = bytearray(file.read_bytes())
    data[data.index(text)] ^= 1
    file.write_bytes(data)


def fail(monkeypatch, method, times):
    real, left = getattr(SqliteStore, method), iter(range(times))

    async def failing(*args):
        if next(left, None) is not None:
            raise StorageError("disk I/O error")
        return await real(*args)

    monkeypatch.setattr(SqliteStore, method, failing)


@in_loop
async def test_retention_gives_the_space_back(roots, tmp_path):
    root, batch, peak = await roots.start(retain="4MiB"), readings(range(100), size=10_000), 0
    for _ in range(80):
        await root.publish(batch)
        peak = max(peak, size_of(tmp_path / "state"))
    assert peak < 24 << 20
    await until(lambda: size_of(tmp_path / "state") < 6 << 20)
    await roots.restart(retain_for="1ms")
    await until(lambda: size_of(tmp_path / "state") < 1 << 19)


@in_loop
async def test_a_log_that_fills_its_disk_leaves_room_to_shrink(roots, tmp_path, monkeypatch):
    disk, batch = 8 << 20, readings([0], size=200_000)
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: SimpleNamespace(free=disk - size_of(folder)))
    root = await roots.start()
    while not (failure := (await root.publish(batch)).failure):
        assert size_of(tmp_path / "state") < disk
    assert failure == "log.sqlite: the disk is full" and len(root.delivered) > 25
    root = await roots.restart(retain="1MiB")
    await until(lambda: size_of(tmp_path / "state") < 2 << 20)
    assert (await root.publish(batch)).accepted == 1


@in_loop
async def test_a_restored_backup_reuses_no_position(roots, tmp_path):
    root = await roots.start()
    await root.publish([b"<saved/>"])
    (tmp_path / "backup").mkdir()
    with contextlib.closing(sqlite3.connect(tmp_path / "state/log.sqlite")) as live:
        live.execute("VACUUM INTO ?", [str(tmp_path / "backup/log.sqlite")])
    lost = (await root.publish([b"<lost/>"] * 100)).position
    await roots.close()
    shutil.rmtree(tmp_path / "state")
    (tmp_path / "backup").rename(tmp_path / "state")
    restored = await roots.start()
    assert (await restored.publish([b"<new/>"])).position > lost
    assert await restored.replay(lost + 1) == (restored.delivered, [])
    assert await restored.replay(root.log.first) == (root.delivered[:1] + restored.delivered, [])


@in_loop
async def test_a_damaged_record_is_a_gap_and_takes_no_other_with_it(roots, tmp_path, monkeypatch):
    monkeypatch.setattr(chain, "MAX_REPLAY", 3 * chain.RECORD_COST)
    root = await roots.start()
    for number in range(30):
        await root.publish(readings([number]))
    await roots.close()
    flip_a_bit(tmp_path / "state/log.sqlite", b'n="7"')
    lost = root.delivered.pop(7)[0]
    assert await (await roots.start()).replay(root.log.first) == (root.delivered, [(lost, lost)])


@in_loop
async def test_large_commits_are_compressed_if_that_pays_and_read_back_whole(roots, tmp_path):
    noise = [b"<a>%s</a>" % base64.b64encode(random.Random(n).randbytes(9000)) for n in range(100)]
    root = await roots.start()
    await root.publish(readings(range(20_000), size=100))
    await root.publish(noise)
    await roots.close()
    stored = (tmp_path / "state/log.sqlite").read_bytes()
    assert noise[0] in stored and len(stored) < 2 << 20 < sum(map(len, root.bodies))
    assert await (await roots.start()).replay(root.log.first) == (root.delivered, [])


@in_loop
async def test_a_damaged_compressed_record_is_a_gap(roots, tmp_path):
    root = await roots.start()
    receipts = [await root.publish(readings(range(n, n + 200), size=10_000)) for n in (0, 200)]
    await roots.close()
    flip_a_bit(tmp_path / "state/log.sqlite", b'n="0"')
    gap = root.log.first, receipts[0].position
    assert await (await roots.start()).replay(root.log.first) == (root.delivered[200:], [gap])


def flip_in_every_row(file, table, column):
    """Yields once for each row, with one byte of it flipped for the while."""
    intact = file.read_bytes()
    with contextlib.closing(sqlite3.connect(file)) as sql:
        rows = sql.execute(f"SELECT number, {column} FROM {table} WHERE length({column}) > 1").fetchall()
    assert rows
    for number, value in rows:
        file.write_bytes(intact)
        with contextlib.closing(sqlite3.connect(file)) as sql, sql:
            flipped = value[:-1] + bytes([value[-1] ^ 0xFF])
            sql.execute(f"UPDATE {table} SET {column} = ? WHERE number = ?", [flipped, number])
        yield


@pytest.mark.parametrize("marker", ["kept", "missing"])
@pytest.mark.parametrize(
    ("table", "column"), [("records", "header"), ("records", "body"), ("summary", "body")]
)
@in_loop
async def test_damage_to_any_one_record_never_stops_a_start(
    roots, tmp_path, monkeypatch, table, column, marker
):
    monkeypatch.setattr(chain, "MAX_REPLAY", 4 * chain.RECORD_COST)
    unique = {"topics": {"default": {"unique": ["n"]}}}
    root, marker_file = await roots.start(**unique), tmp_path / "state/log.sqlite-marker"
    for number in range(7):
        await root.publish(readings([number]))
    await roots.close()
    marked = marker_file.read_bytes() if marker == "kept" else b""
    for _ in flip_in_every_row(tmp_path / "state/log.sqlite", table, column):
        marker_file.write_bytes(marked)
        for _ in ("the first start", "the next"):
            again = await roots.start(**unique)
            kept, gaps = await again.replay(again.log.first)
            lost = [position for position, body in root.delivered if (position, body) not in kept]
            assert len(kept) + len(lost) == 7 and len(lost) <= 1
            assert all(any(first <= position <= last for first, last in gaps) for position in lost)
            assert (await again.publish([kept[-1][1]])).duplicates == 1
            await roots.close()


@pytest.mark.parametrize("page", [4, 5, 12])
@in_loop
async def test_eviction_goes_on_past_a_damaged_page(roots, tmp_path, page, monkeypatch):
    monkeypatch.setattr(chain, "MAX_REPLAY", 20 * chain.RECORD_COST)
    root, file = await roots.start(), tmp_path / "state/log.sqlite"
    for number in range(60):
        await root.publish(readings([number], size=10_000))
    await roots.close()
    with file.open("r+b") as opened:
        opened.seek(page << 15)
        opened.write(bytes(1 << 15))
    root = await roots.start(retain="1MiB")
    for _ in range(60):
        assert (await root.publish(readings(range(20), size=10_000))).accepted == 20
    await until(lambda: size_of(tmp_path / "state") < 3 << 20)
    assert "log.sqlite" in root.data_dir.damage


@in_loop
async def test_a_read_that_fails_is_tried_again(roots, monkeypatch):
    before = await roots.start()
    await before.publish(readings(range(3)))
    root = await roots.restart()
    fail(monkeypatch, "read", times=1)
    assert await root.replay(root.log.first) == (before.delivered, [])


@in_loop
async def test_a_failed_append_marks_no_key_as_seen(roots, monkeypatch):
    root = await roots.start(topics={"default": {"unique": ["n"]}})
    root.root.pause()  # so that the two are one append
    receipts = [root.publish(readings([1])) for _ in "12"]
    fail(monkeypatch, "write", times=1)
    root.root.resume()
    assert [await receipt for receipt in receipts] == [BatchReceipt(failure="disk I/O error")] * 2
    assert not root.delivered
    assert (await root.publish(readings([1]))).accepted == 1


def test_a_full_disk_acknowledges_nothing_and_room_mends_it(serve, tmp_path):
    broker = serve("--data-dir", tmp_path / "state")
    subscriber, publisher, acknowledged = broker.subscriber("*"), broker.connect(), []
    resource.prlimit(broker.process.pid, resource.RLIMIT_FSIZE, (2 << 20, resource.RLIM_INFINITY))
    refusals = []
    for message in readings(range(60), size=100_000):
        reply = publisher.ask(f"PUB {len(message)}\n{message.decode()}\nSYNC")
        (acknowledged if reply.startswith("+OK") else refusals).append(message)
        assert reply.startswith(("+OK", "-ERR storage log.sqlite: "))
    assert acknowledged and refusals
    resource.prlimit(broker.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    assert broker.publish(refusals)["accepted"] == len(refusals)
    assert subscriber.bodies(60) == acknowledged + refusals
    broker.kill()
    assert broker.start().subscriber("--from earliest *").bodies(60) == acknowledged + refusals


def test_kills_under_load_lose_nothing_that_was_acknowledged_or_delivered(serve, tmp_path):
    chance, broker = random.Random(6), serve("--data-dir", tmp_path / "state")
    acknowledged, delivered, sent = [], [], 0
    for _ in range(4):
        publisher, subscriber = broker.connect(), broker.subscriber("n LIKE '%00'")
        acknowledged += (batch := readings(range(sent, sent := sent + 101)))
        broker.publish(batch)
        delivered += subscriber.receive(1)
        (killer := threading.Timer(chance.uniform(0.02, 0.2), broker.kill)).start()
        with contextlib.suppress(OSError, AssertionError):
            while True:
                batch = readings(range(sent, sent := sent + chance.choice([1, 20, 600])), size=400)
                publisher.send(b"".join(batch))
                publisher.sync()
                acknowledged += batch
        killer.join()
        with contextlib.suppress(OSError, AssertionError):
            subscriber.until(lambda: False)
        delivered += subscriber.messages
        broker.start()
    assert "parity" in broker.connect().ok("CALL fields")
    broker.publish([b"<end/>"])
    reader = broker.subscriber("--from earliest *")
    reader.until(lambda: reader.messages and reader.messages[-1].body == b"<end/>")
    found = {message.body: message.position for message in reader.messages}
    assert len(found) == len(reader.messages) and not reader.notices
    positions = [found[body] for body in acknowledged]
    assert positions and positions == sorted(positions)
    assert delivered and all(found[message.body] == message.position for message in delivered)


@pytest.mark.slow
def test_a_child_publishes_exactly_once_through_kills_of_the_root(serve, tmp_path):
    root = serve("--data-dir", tmp_path / "state")
    child = serve("--parent", root.address).connected()
    subscriber, publisher, messages = (
        child.subscriber("*"),
        child.connect(),
        readings(range(30_000), size=200),
    )
    for start in range(0, 30_000, 10_000):
        publisher.send(b"".join(messages[start : start + 10_000]))
        subscriber.until(lambda start=start: len(subscriber.messages) > start)
        root.kill()
        root.start()
    assert publisher.sync()["accepted"] == 30_000
    child.publish([b"<end/>"])
    assert subscriber.bodies(30_001) == [*messages, b"<end/>"]
    assert not subscriber.warnings("gap")
