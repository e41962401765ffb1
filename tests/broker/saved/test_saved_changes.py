"""Saved queries and durable subscriptions that follow keys."""

import json
import sqlite3
import subprocess
from contextlib import closing

from support.brokers import wait_for
from support.saved import call, destinations, listed, matches, save
from support.state import TRACKS, Watcher, track


def events(peer, name):
    return [(match["event"], match["message"].encode()) for match in matches(peer, name=name)]


def test_a_notice_is_the_last_message_that_matched_with_the_reason_also_after_a_restart(keeper):
    broker = keeper(config=TRACKS)
    peer = broker.connect()
    save(peer, "crossing", "v > 9", entering=True, gone=True)
    save(peer, "leaving", "v > 9", gone=True)
    save(peer, "low", "v < 9")
    broker.publish([track("a", 10), track("a", 11), track("b", 12)], "t")
    broker.kill()
    peer = broker.start().connect()
    broker.publish([track("a", 1), track("c", 1, replaces="b")], "t")
    gone = [("left", track("a", 11)), ("removed", track("b", 12))]
    wait_for(lambda: len(events(peer, "leaving")) == 5)
    assert events(peer, "crossing") == [("match", track("a", 10)), ("match", track("b", 12)), *gone]
    assert events(peer, "leaving")[1:] == [("match", track("a", 11)), ("match", track("b", 12)), *gone]
    assert events(peer, "low") == [("match", track("a", 1)), ("match", track("c", 1, replaces="b"))]
    assert call(peer, "queries.optimize")["items"] == []


def test_every_destination_can_tell_a_notice_from_a_match(keeper, tmp_path):
    urls = {"lines": f"file:{tmp_path}/out.jsonl", "rows": f"sqlite:///{tmp_path}/out.db"}
    broker = keeper(config=TRACKS + destinations(**urls))
    (file := tmp_path / "queries.toml").write_text(
        '[queries.q]\nquery = "v > 9"\ngone = true\nto = ["lines", "rows"]'
    )
    apply = ["seshat-broker", "queries", "apply", "--broker", broker.address, file]
    assert [subprocess.check_output(apply, text=True) for _ in range(2)] == [
        "added q\n",
        "nothing to change\n",
    ]
    peer = broker.connect()
    for count, v in enumerate((10, 1), 1):
        broker.publish([track("a", v)], "t")
        wait_for(lambda count=count: listed(peer)["q"]["delivered"] == count)
    assert [json.loads(line)["event"] for line in (tmp_path / "out.jsonl").read_text().splitlines()] == [
        "match",
        "left",
    ]
    with closing(sqlite3.connect(tmp_path / "out.db")) as sql:
        assert sql.execute("SELECT event FROM seshat_matches ORDER BY position").fetchall() == [
            ("match",),
            ("left",),
        ]


def test_the_options_need_a_keyed_topic(keeper):
    refusal = keeper().connect().ask('CALL queries.add {"name": "q", "query": "*", "entering": true}')
    assert refusal.startswith("-ERR not-found no topic has a key")


def test_an_offline_durable_name_does_not_pass_a_key_that_has_gone(keeper):
    broker = keeper(config=TRACKS)
    broker.publish([track("a", 1)], "t")
    for name, query in (("d", "--gone v = 1"), ("other", "v = 1")):
        Watcher(broker, f"--durable --name {name} {query}")
    broker.kill()
    peer = broker.start().connect()
    position = broker.publish([track("a", 2)], "t")["position"]
    wait_for(lambda: max(name["position"] for name in call(peer, "durable.list")["items"]) >= position)
    assert Watcher(broker, "--durable --name d --gone v = 1").event() == ("left", "a")
