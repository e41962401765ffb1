"""What the root keeps, and what it does with bad input and at its limits."""

import json
import subprocess
import time
import tomllib

import pytest

from support.state import LIVE, TRACKS, Watcher, in_seconds, snapshot, track


def test_the_latest_message_of_each_key_is_kept_in_the_order_of_positions(serve):
    broker = serve(config=TRACKS + '[topics.other]\nkey = ["id", "v"]')
    broker.publish([track("a", 1), track("b", 1), track("a", 2)], "t")
    broker.publish([track("a", 1), track("a", 2), track("a", 1, n=2)], "other")
    broker.publish([track("c", 1), b'{"id": "q\\"uote", "v": 5}'], "t")
    broker.publish([track("unkeyed", 1)], "third")
    watcher = Watcher(broker, "--current *")
    assert watcher.snapshot()[:5] == [
        track("b", 1),
        track("a", 2),
        track("a", 2),
        track("a", 1, n=2),
        track("c", 1),
    ]
    assert [meta["key"] for meta in watcher.metas] == [
        ["b"],
        ["a"],
        ["a", "2"],
        ["a", "1"],
        ["c"],
        ['q"uote'],
    ]
    assert watcher.positions == sorted(watcher.positions)


def test_ordinary_subscribers_get_every_published_message_and_nothing_else(serve):
    broker = serve(config=TRACKS)
    ordinary = broker.subscriber("*")
    sent = [
        track("a", 1),
        track("b", 1, replaces="a"),
        b"<u/>",
        track("b", 1, op="drop"),
        track("c", 1, stale="2001-01-01"),
    ]
    assert broker.publish(sent, "t")["accepted"] == 5
    broker.publish([b"<end/>"], "t")
    assert ordinary.bodies(6) == broker.subscriber("--from earliest *").bodies(6) == [*sent, b"<end/>"]
    assert snapshot(broker) == []


def test_each_removal_has_its_own_position_before_the_message_that_causes_it(serve):
    broker = serve(config=TRACKS)
    watcher = Watcher(broker, "--gone *")
    sent = [
        track("a", 1),
        track("b,1", 1),
        track("c", 1, replaces="b,1 nobody a a"),
        track("c", 2, replaces="c"),
    ]
    receipt = broker.publish(sent, "t")
    assert watcher.take(7) == [
        *sent[:2],
        ("removed", "b,1"),
        ("removed", "a"),
        sent[2],
        ("removed", "c"),
        sent[3],
    ]
    assert watcher.positions == list(range(receipt["position"] - 6, receipt["position"] + 1))


def test_the_earlier_of_expires_and_keep_for_counts_and_the_latest_of_several_times(serve):
    broker = serve(config='[topics.t]\nkey = ["id"]\nexpires = "stale"\nkeep_for = "2s"')
    watcher, began = Watcher(broker, "--gone *"), time.time()
    twice = f"<u id='twice'><stale>{in_seconds(1)}</stale><stale>2001-01-01</stale></u>".encode()
    broker.publish([track("late", 1, stale=in_seconds(3600)), twice], "t")
    assert watcher.take(3)[1:] == [twice, ("expired", "twice")] and time.time() >= began + 1
    assert watcher.event() == ("expired", "late") and time.time() >= began + 2


def test_a_message_that_has_expired_already_removes_its_key(serve):
    broker = serve(config=TRACKS)
    watcher = Watcher(broker, "--gone *")
    broker.publish([track("a", 1), track("a", 2, stale="2001-01-01T00:00:00Z")], "t")
    assert watcher.take(2) == [track("a", 1), ("expired", "a")]


def test_missing_keys_and_unreadable_expiries_are_counted_where_status_shows_them(serve):
    broker = serve(config=TRACKS)
    broker.publish([b"<u/>", track("", 1), kept := track("a", 1, stale="soon")], "t")
    assert snapshot(broker) == [kept]
    report = broker.stats()["state"]["t"]
    assert (report["keys"], report["without_key"], report["unreadable_expiry"]) == (1, 2, 1)
    shown = subprocess.check_output(["seshat-broker", "status", "--broker", broker.address], text=True)
    assert "t: 1 keys" in shown and "2 messages without their key, 1 with an unreadable expiry" in shown
    [warning] = [json.loads(line) for line in broker.log.splitlines() if "lacks a field" in line]
    assert (warning["topic"], warning["key"]) == ("t", tomllib.loads(TRACKS)["topics"]["t"]["key"])


@pytest.mark.parametrize("limit", ["keys = 2", 'state_size = "400"'])
def test_past_a_limit_a_new_key_is_refused_with_the_reason_and_the_others_still_update(serve, limit):
    root = serve(config=f'{TRACKS}unique = ["*"]\n[limits]\n{limit}')
    publisher = serve("--parent", root.address).connected().connect()
    ordinary = root.subscriber("*")
    publisher.ok("TOPIC t")
    publisher.send(track("a", 1) + track("b", 1) + track("c", 1) + track("a", 2))
    totals = publisher.sync()
    assert (totals["accepted"], totals["refused"]) == (3, 1)
    assert f"limits.{limit.split()[0]}" in publisher.warnings("refused")[0]
    assert ordinary.bodies(3) == [track("a", 1), track("b", 1), track("a", 2)]
    root.publish([track("b", 1, op="drop"), track("c", 1)], "t")
    assert snapshot(root) == [track("a", 2), track("c", 1)]


def test_a_kept_message_has_its_headers(serve):
    broker = serve(config=TRACKS)
    publisher, body = broker.connect(), track("a", 1)
    publisher.ok("TOPIC t")
    publisher.send(b'PUB %d {"region": "EU"}\n%b' % (len(body), body))
    publisher.sync()
    watcher = Watcher(serve("--parent", broker.address).connected(), "--current ^region = EU")
    assert watcher.take(2) == [body, LIVE]
    assert watcher.metas == [{"key": ["a"], "headers": {"region": "EU"}}]
    broker.publish([body], "t")
    assert watcher.event() == ("left", "a")


@pytest.mark.parametrize(
    ("settings", "error"),
    [
        ({"expires": "stale"}, "expires needs key"),
        ({"key": ["a b"]}, "topics.t.key: expected a field"),
        ({"key": ["a"], "delete": "a ="}, "topics.t.delete: column"),
    ],
)
def test_a_bad_setting_is_named(tmp_path, settings, error):
    (config := tmp_path / "broker.toml").write_text(
        "[topics.t]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in settings.items())
    )
    done = subprocess.run(
        ["seshat-broker", "serve", "--config", config], capture_output=True, text=True, timeout=30
    )
    assert done.returncode == 2 and error in done.stderr
