"""Bytes are flipped in the files of a data directory. Whatever happens then, no loss is silent."""

import json
import random
import re
import shutil
import sqlite3
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from typing import NamedTuple

import pytest

from support.brokers import HOST, brokers, free_port, readings, wait_for
from support.programs import cli
from support.saved import call, found, listed, matches, save

END = b'<end parity="odd"/>'
ODD = "parity = odd"
FILES = [f"{name}.sqlite{end}" for name in ("log", "durable", "saved", "sources") for end in ("", "-wal")]


class History(NamedTuple):
    """What a broker acknowledged in two runs. The first ended cleanly, and the second with `kill -9`."""

    folder: Path
    config: str
    messages: dict  # by position
    done: int  # the durable name has acknowledged all up to here

    def copy(self, tmp_path, without_wal=""):
        """`without_wal` names a file whose write-ahead log is folded into it, as by a clean stop."""
        state = shutil.copytree(self.folder, tmp_path / "state")
        if without_wal.endswith(".sqlite"):
            with closing(sqlite3.connect(state / without_wal)) as sql:
                sql.execute("PRAGMA wal_checkpoint")
        return state

    def odd(self, after=0):
        return {at: body for at, body in self.messages.items() if b'"odd"' in body and at > after}


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    base = tmp_path_factory.mktemp("history")
    config = f'[[sources]]\nurl = "file:{base}/feed.xml"\n[destinations.out]\nurl = "file:out/matches.xml"\n'
    (base / "feed.xml").touch()
    with brokers(base) as serve:
        broker, numbers = serve("--data-dir", base / "state", config=config), iter(range(1000))
        save(broker.connect(), "odd", ODD, to="out")
        for run in range(2):
            reader, durable = (
                broker.subscriber("--from earliest *"),
                broker.subscriber(f"--durable --name d {ODD}"),
            )
            for count, size in [(1, 0), (20, 100), (2, 20_000), (1, 0), (5, 2000), (3, 0)]:
                broker.publish(readings([next(numbers) for _ in range(count)], size))
            with (base / "feed.xml").open("a") as feed:
                feed.write(f'<fed run="{run}"/>\n')
            messages = {each.position: each.body for each in reader.receive(33 * (run + 1))}
            durable.ok(f"ACK d {(done := durable.receive(5)[-1].position)}")
            wait_for(lambda run=run: listed(broker.connect())["odd"]["matched"] == 16 * (run + 1))
            if not run:
                broker.process.terminate()
                broker.process.wait()
                broker.start()
        wait_for(lambda: (base / "state/sources.sqlite-wal").stat().st_size)
    return History(base / "state", config, messages, done)


def flip(file, where, mask=0xFF):
    """`where` is an offset, or text. Free space may hold old copies of that, so all are flipped."""
    data = bytearray(file.read_bytes())
    for offset in (
        [where] if isinstance(where, int) else [each.end() - 2 for each in re.finditer(where, data)]
    ):
        data[offset] ^= mask
    file.write_bytes(data)


def read_to_the_end(peer):
    peer.until(lambda: peer.messages and peer.messages[-1].body == END)
    return {message.position: message.body for message in peer.messages[:-1]}


def assert_all_or_gaps(peer, wanted, history):
    """Returns the positions that were lost."""
    got = read_to_the_end(peer)
    repeats = {at for at, body in got.items() if at > max(history.messages) and body.startswith(b"<fed")}
    assert all(history.messages.get(at) == body for at, body in got.items() if at not in repeats)
    gaps = [[*map(int, re.findall(r"\d{15,}", notice))] for notice in peer.warnings("gap")]
    lost = wanted.keys() - got.keys()
    assert all(any(first <= at <= last for first, last in gaps) for at in lost), (lost, gaps)
    return lost


def assert_no_silent_loss(broker, history, tmp_path, reported=""):
    """`reported` is what a salvage said it had lost."""
    reader, peer = broker.subscriber("--from earliest *"), broker.connect()
    has_name = bool(call(peer, "durable.list")["items"])
    durable = broker.subscriber(f"--durable --name d {ODD}")
    broker.publish([END])
    if assert_all_or_gaps(reader, history.messages, history) and not reported:
        assert "a file is damaged" in broker.log
    if has_name:
        assert_all_or_gaps(durable, history.odd(after=history.done), history)
    else:
        assert "durable.sqlite: salvaged in part" in reported
    if "odd" not in listed(peer):
        assert "saved.sqlite: salvaged in part" in reported
        return
    wait_for(lambda: END.decode() in [match["message"] for match in matches(peer)])
    stored = {match["position"]: match["message"].encode() for match in matches(peer)}
    assert stored.popitem()[1] == END and stored.items() <= history.odd().items()
    sent = tmp_path / "out/matches.xml"
    wait_for(lambda: sent.exists() and sent.read_bytes().endswith(END + b"\n"))
    assert set(sent.read_bytes().splitlines()) <= {END, *history.odd().values()}
    if len(stored) < len(history.odd()) or len(set(sent.read_bytes().splitlines())) <= len(history.odd()):
        assert listed(peer)["odd"]["gaps"] or "saved.sqlite: salvaged in part" in reported


@pytest.mark.parametrize(
    "seed", [*range(3), *(pytest.param(n, marks=pytest.mark.slow) for n in range(3, 24))]
)
@pytest.mark.parametrize("name", FILES)
def test_a_flipped_byte_is_harmless_or_a_gap_or_stops_the_start_with_the_remedy(
    history, tmp_path, name, seed
):
    chance, state = random.Random(f"{name} {seed}"), history.copy(tmp_path, name if seed % 2 else "")
    data = (state / name).read_bytes()
    # Most of each file is padding, so some flips aim at the rest, and some at the headers of its pages.
    offsets = [
        range(len(data)),
        [each.start() for each in re.finditer(rb"[^.\0]", data)],
        [
            page + offset
            for page in range(0, len(data) - 24, 4096)
            for offset in range(24)
            if any(data[page : page + 24])
        ],
    ]
    flip(state / name, chance.choice(offsets[seed % 3]), chance.choice([0xFF, 1 << chance.randrange(8)]))
    (tmp_path / "out").mkdir()
    with brokers(tmp_path) as serve:
        try:
            broker, reported = serve("--data-dir", state, config=history.config), ""
        except AssertionError:
            line = (tmp_path / "broker-0.log").read_text().splitlines()[-1]
            assert name.removesuffix("-wal") in line and "seshat-broker check" in line
            salvage = cli("check", state, "--salvage", tmp_path / "new")
            assert salvage.returncode == 0, salvage.stderr
            broker = serve("--data-dir", tmp_path / "new", config=history.config)
            reported = salvage.stdout.decode()
        assert_no_silent_loss(broker, history, tmp_path, reported)


@pytest.mark.parametrize(
    ("name", "at", "lost"),
    [
        ("log.sqlite", b' n="0"', 1),
        ("log.sqlite", b'n="10"', 20),
        ("log.sqlite-wal", b'n="54"', 12),
        ("log.sqlite-wal", 0, 33),
    ],
)
def test_lost_messages_stay_a_gap_through_restarts_and_a_salvage(history, serve, tmp_path, name, at, lost):
    state, config = history.copy(tmp_path, name), history.config.partition("[dest")[0]
    flip(state / name, at)
    before = {file.name: file.read_bytes() for file in state.iterdir() if not file.name.endswith("-shm")}
    check = cli("check", state)
    assert (
        check.returncode == 1
        and b"log.sqlite: DAMAGED" in check.stdout
        and b"saved.sqlite: ok" in check.stdout
    )
    assert b"lost the messages at positions" in cli("check", state, "--salvage", tmp_path / "new").stdout
    assert before.items() <= {file.name: file.read_bytes() for file in state.iterdir()}.items()
    assert cli("check", tmp_path / "new").returncode == 0
    for folder in ("state", "new"):
        broker = serve("--data-dir", tmp_path / folder, config=config)
        broker.kill()
        broker.start().publish([END])
        assert (
            len(assert_all_or_gaps(broker.subscriber("--from earliest *"), history.messages, history)) == lost
        )
        assert ("a file is damaged" in broker.log) == (folder == "state")


def test_a_reader_at_a_child_is_told_that_the_earliest_messages_are_lost(history, serve, tmp_path):
    flip((state := history.copy(tmp_path, "log.sqlite")) / "log.sqlite", b' n="0"')
    (root := serve("--data-dir", state)).publish([END])
    reader = serve("--parent", root.address).connected().subscriber("--from earliest *")
    assert assert_all_or_gaps(reader, history.messages, history) == {min(history.messages)}


def test_status_and_the_health_check_name_the_file_and_the_remedy(history, serve, tmp_path):
    def health():
        with closing(HTTPConnection(HOST, port)) as connection:
            connection.request("GET", "/healthz")
            return json.load(connection.getresponse())

    state, port = history.copy(tmp_path, "log.sqlite"), free_port()
    broker = serve("--data-dir", state, "--http", f"{HOST}:{port}")
    assert health()["status"] == "ok" and b"DAMAGE" not in cli("status", "--broker", broker.address).stdout
    broker.process.terminate()
    broker.process.wait()
    flip(state / "log.sqlite", b'n="54"')
    broker.start()
    assert health()["status"] == "damaged"
    for said in (health()["damage"], cli("status", "--broker", broker.address).stdout.decode()):
        assert "log.sqlite" in said and "seshat-broker check" in said


def test_a_damaged_match_is_never_shown_or_sent(history, serve, tmp_path):
    state = history.copy(tmp_path, "saved.sqlite")
    flip(state / "saved.sqlite", b'n="21"', mask=2)
    assert b"fails its checksum" in cli("check", state).stdout
    (tmp_path / "out").mkdir()
    peer = serve("--data-dir", state, config=history.config).connect()
    wait_for(lambda: listed(peer)["odd"]["waiting"] == 0)
    intact = [body for body in history.odd().values() if b'n="21"' not in body]
    assert (tmp_path / "out/matches.xml").read_bytes().splitlines() == intact == found(peer)
    assert listed(peer)["odd"]["gaps"] == 1


@pytest.mark.parametrize("name", ["log", "durable", "saved", "sources"])
def test_a_file_whose_header_is_damaged_is_salvaged_whole(history, tmp_path, name):
    flip((state := history.copy(tmp_path, f"{name}.sqlite")) / f"{name}.sqlite", 3)
    salvage = cli("check", state, "--salvage", tmp_path / "new").stdout.decode()
    assert f"{name}.sqlite: DAMAGED" in salvage
    assert salvage.count("copied whole") == len(list(state.glob("*.sqlite")))


def test_a_directory_in_use_can_be_checked_but_not_salvaged(keeper, tmp_path):
    keeper().publish(readings(range(5)))
    assert cli("check", tmp_path / "state").returncode == 0
    salvage = cli("check", tmp_path / "state", "--salvage", tmp_path / "new")
    assert salvage.returncode == 2 and b"in use" in salvage.stderr
    assert b"is not empty" in cli("check", tmp_path / "state", "--salvage", tmp_path).stderr
    assert b"is not a data directory" in cli("check", tmp_path).stderr


def test_a_directory_of_the_first_release_passes_and_is_copied_whole(tmp_path):
    state = shutil.copytree(Path(__file__).with_name("format-1"), tmp_path / "state")
    output = cli("check", state, "--salvage", tmp_path / "new").stdout
    assert (output.count(b": ok"), output.count(b"copied whole")) == (4, 4)
