"""format-2/ is a data directory as release 0.2.0 wrote it. support/format_2.py says what is in it."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from support import format_2 as written
from support import groups, saved
from support.access import publish_as, signed_in
from support.brokers import wait_for
from support.format_2 import BULK, HEADERS, JOBS, JSON_ALERT, QUOTES, XML_ALERT
from support.programs import cli
from support.state import Watcher, snapshot, track

FIXTURE = Path(__file__).with_name("format-2")
FORMATS = {"durable": 2, "groups": 1, "log": 2, "saved": 2, "sources": 1}
A, B, C = written.TRACKS_BEFORE_CHECKPOINT
NEW_B, _, D = written.TRACKS_AFTER_CHECKPOINT


def ask(file, statement):
    with closing(sqlite3.connect(file)) as sql:
        return [value for (value,) in sql.execute(statement)]


def formats_in(folder):
    return {file.stem: ask(file, "PRAGMA user_version")[0] for file in folder.glob("*.sqlite")}


@pytest.fixture
def state(tmp_path):
    return shutil.copytree(FIXTURE, tmp_path / "state")


@pytest.fixture
def broker(serve, state, tmp_path):
    (tmp_path / "ticker.xml").write_bytes(b"\n".join([*QUOTES, b""]))
    (tmp_path / "out").mkdir()
    return serve(config=written.CONFIG)


def test_it_is_undamaged_and_has_something_in_every_table(state):
    assert (cli("check", state).returncode, formats_in(state)) == (0, FORMATS)
    for file in state.glob("*.sqlite"):
        for table in ask(file, "SELECT name FROM sqlite_master WHERE type = 'table'"):
            assert ask(file, f"SELECT 1 FROM {table}"), (file, table)
    assert ask(state / "log.sqlite", "SELECT number FROM summary") > [1], "a checkpoint after the first"


def test_todays_formats_are_those_of_the_fixture(broker, state):
    broker.kill()
    assert formats_in(state) == FORMATS, "a new format needs a fixture of its own, and this test moves there"


def test_the_log_has_every_message_with_its_topic_and_headers(broker):
    reader = signed_in(broker, "ann", "--from earliest *")
    wanted = [
        *(("quotes", each) for each in QUOTES),
        ("alerts", XML_ALERT),
        *(("t", each) for each in written.TRACKS_BEFORE_CHECKPOINT),
        *(("bulk", each) for each in BULK),
        ("alerts", JSON_ALERT),
        *(("t", each) for each in written.TRACKS_AFTER_CHECKPOINT),
        *(("jobs", each) for each in JOBS),
    ]
    messages = reader.receive(len(wanted))
    assert [(each.topic, each.body) for each in messages] == wanted
    headers = {each.body: each.meta["headers"] for each in messages if "headers" in each.meta}
    assert (headers, reader.notices) == ({JSON_ALERT: HEADERS}, [])


def test_repeats_are_recognised_from_before_and_after_the_checkpoint(broker):
    totals = publish_as(broker, "ann", "alerts", [XML_ALERT, JSON_ALERT, b'{"id": 9}'])
    assert (totals["duplicates"], totals["accepted"]) == (2, 1)


def test_the_source_goes_on_after_what_it_had_read(broker, tmp_path):
    reader = signed_in(broker, "ann", "--from earliest --topic quotes *")
    with (tmp_path / "ticker.xml").open("ab") as ticker:
        ticker.write(b"<later/>\n")
    assert reader.bodies(4) == [*QUOTES, b"<later/>"]


def test_the_keyed_topic_has_the_latest_message_of_each_key(broker):
    assert snapshot(broker, user="ann") == [A, NEW_B, D]
    watcher = Watcher(broker, "--gone v = 1", "ann")
    publish_as(broker, "ann", "t", [track("a", 2)])
    assert watcher.event() == ("left", "a")


def test_durable_subscriptions_resume_after_their_last_acknowledgement(broker):
    assert signed_in(broker, "ann", "--durable --name audit price > 100").bodies(1) == QUOTES[2:]
    leaving = Watcher(broker, "--durable --name leaving --gone --topic t v = 1", "ann")
    assert leaving.take(6) == [A, B, C, ("left", "b"), ("removed", "c"), D]


def test_groups_hand_out_what_was_not_done_and_the_dead_message_is_kept(broker):
    worker = signed_in(broker, "ann", "--group g --topic jobs *")
    assert sorted(groups.attempts(worker.receive(2))) == [(JOBS[0], 2), (JOBS[3], 3)]
    counts = groups.listed(worker)["g"]
    assert (counts["unacknowledged"], counts["waiting"], counts["dead"]) == (2, 0, 1)
    assert groups.listed(worker)["numbers"].items() >= {"select": "n", "sql": True, "query": "n > 1"}.items()
    numbers = signed_in(broker, "ann", "--group numbers --topic jobs --select n --sql n > 1")
    assert [int(json.loads(body)["n"]) for body in numbers.bodies(2)] == [2, 3]

    (dead,) = signed_in(broker, "ann", "--from earliest --topic dead.g *").receive(1)
    assert (dead.body, dead.meta["headers"]["topic"]) == (JOBS[2], "jobs")


def test_saved_queries_keep_their_matches_and_send_what_was_waiting(broker, tmp_path):
    ann = signed_in(broker, "ann")
    changes = [(each["event"], each["message"].encode()) for each in saved.matches(ann, name="slow")]
    assert changes == [("match", A), ("match", B), ("match", C), ("left", B), ("removed", C), ("match", D)]
    assert saved.found(ann, "dear") == [QUOTES[0], QUOTES[2]]

    wait_for(lambda: not any(query["waiting"] for query in saved.listed(ann).values()))
    assert (tmp_path / "out/matches.xml").read_bytes().splitlines() == [QUOTES[0], QUOTES[2], JSON_ALERT]
    assert json.loads((tmp_path / "out/matches.jsonl").read_text())["headers"] == HEADERS

    written.publish(ann, "alerts", [later := b"<alert><id>9</id></alert>"], HEADERS)
    wait_for(lambda: saved.found(ann, "european") == [JSON_ALERT, later])
