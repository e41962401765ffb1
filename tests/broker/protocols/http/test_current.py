"""Current state as server-sent events, and `GET /current`."""

import json

import pytest

from support.state import TRACKS, track


def data(event, *names):
    return event.get("event"), *(json.loads(event["data"])[name] for name in names)


@pytest.fixture
def keyed(serve_web):
    web = serve_web(config=TRACKS)
    web.publish([track("a", 1), b'{"id": "b",\n"v": 2}', track("c", 9)], "t")
    return web


def test_a_snapshot_is_set_events_and_a_reconnection_starts_with_reset(keyed):
    events = keyed.events("v < 5", current="true")
    assert [data(events.next(), "key", "message") for _ in range(2)] == [
        ("set", ["a"], track("a", 1).decode()),
        ("set", ["b"], '{"id": "b",\n"v": 2}'),
    ]
    assert events.next()["event"] == "live"
    position = keyed.publish([track("a", 7)], "t").json["position"]
    assert data(events.next(), "position", "topic", "key", "reason") == ("gone", position, "t", ["a"], "left")
    again = keyed.events("v < 5", {"Last-Event-ID": events.last_id}, current="true")
    assert [again.next()["event"] for _ in range(3)] == ["reset", "set", "live"]


def test_without_current_messages_are_ordinary_events_and_resume_from_the_log(keyed):
    events = keyed.events("v > 5", entering="true", gone="true")
    events.block()
    keyed.publish([track("c", 10), track("a", 6), track("c", 1, op="drop")], "t")
    entered, gone = events.next(), events.next()
    assert (entered["data"].encode(), json.loads(entered["meta"])) == (track("a", 6), {"key": ["a"]})
    assert data(gone, "key", "reason") == ("gone", ["c"], "removed")
    assert keyed.events("v > 5", {"Last-Event-ID": entered["id"]}, gone="true").next() == gone


def test_a_paced_stream_cannot_resume_and_says_so(keyed):
    assert keyed.events("*", {"Last-Event-ID": "5"}, every="1s").notice("gap")["from"] == 6


def test_current_answers_once_with_json_lines(keyed):
    answer = keyed.get("/current?query=v%3E1")
    assert answer.headers["Content-Type"] == "application/x-ndjson"
    rows = [json.loads(line) for line in answer.body.splitlines()]
    assert [(row["topic"], row["key"]) for row in rows] == [("t", ["b"]), ("t", ["c"])]
    assert rows[1] == {
        "position": rows[0]["position"] + 1,
        "topic": "t",
        "key": ["c"],
        "message": track("c", 9).decode(),
    }
    assert keyed.get("/current?query=v%3D0")[::2] == (200, b"")
    paths = (
        "/current?query=*&topic=other",
        "/current?query=*&from=earliest",
        "/events?query=*&current=1&from=1m",
    )
    assert [keyed.get(path).status for path in paths] == [404, 400, 400]


def test_current_does_not_wait_for_a_root_that_is_away(serve, serve_web):
    (root := serve(config=TRACKS)).kill()
    answer = serve_web("--parent", root.address).get("/current?query=*")
    assert (answer.status, answer.json["code"]) == (503, "no-parent")
