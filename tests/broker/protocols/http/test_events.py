import json

import pytest

from support.brokers import Peer, in_thread, readings, wait_for


def test_each_match_is_an_event_with_its_position_and_topic(web, topic):
    events = web.events("parity = 'odd' AND n * 2 > 2", topic=f"{topic}*", sql="true")
    web.publish(readings([3]), "elsewhere")
    position = web.publish(readings(range(4)), topic).json["position"]
    assert events.next() == {"id": str(position), "topic": topic, "data": readings([3])[0].decode()}
    assert events.response.headers.get_content_type() == "text/event-stream"


def test_line_ends_and_encodings_cannot_break_an_event(web, topic):
    events = web.events("*", topic=topic)
    latin = '<?xml version="1.0" encoding="%s"?>\n<a>é\x85</a>'
    web.publish([b"<a>\r\n  1\n\nid: 7\revent: x\n</a>", (latin % "ISO-8859-1").encode("latin-1")], topic)
    assert events.bodies(2) == [b"<a>\n  1\n\nid: 7\nevent: x\n</a>", (latin % "UTF-8").encode()]


def test_a_declaration_after_white_space_is_converted_too(web, topic):
    events, peer = web.events("*", topic=topic), web.broker.connect()
    text = '\n<?xml version="1.0" encoding="%s"?><a>é</a>'
    body = (text % "ISO-8859-1").encode("latin-1")
    peer.send(b"TOPIC %b\nPUB %d\n%b" % (topic.encode(), len(body), body))
    assert events.bodies(1) == [(text % "UTF-8").encode()]


def test_last_event_id_resumes_with_no_gap_and_no_repeat(web, topic):
    web.publish(readings(range(5)), topic)
    first = web.events("*", topic=topic, **{"from": "earliest"})
    assert first.bodies(2) == readings([0, 1])
    second = web.events("*", {"Last-Event-ID": first.last_id}, topic=topic, **{"from": "earliest"})
    web.publish(readings([5]), topic)
    assert second.bodies(4) == readings(range(2, 6))


def test_a_stream_that_is_cut_before_its_first_message_resumes_without_loss(web, topic):
    web.publish(readings([0]), topic)
    first = web.events("*", topic=topic)
    web.publish(readings([1, 2]), topic)
    assert list(first.block()) == ["id"]
    assert web.events("*", {"Last-Event-ID": first.last_id}, topic=topic).bodies(2) == readings([1, 2])


@pytest.mark.parametrize("start", ["earliest", "10m", "a position"])
def test_no_id_runs_ahead_of_a_replay(web, topic, start):
    first = web.publish(readings([0]), topic).json["position"]
    web.publish(readings([1]), topic)
    events = web.events("*", topic=topic, **{"from": first if start == "a position" else start})
    while "data" not in (fields := events.block()):
        assert int(fields["id"]) < first
    assert fields["id"] == str(first)


def test_what_the_log_no_longer_has_is_reported(web, topic):
    web.publish(readings([0]), topic)
    events = web.events("*", {"Last-Event-ID": "5"}, topic=topic)
    gap = events.next()
    assert (gap["event"], json.loads(gap["data"])["from"]) == ("gap", 6)
    assert events.bodies(1) == readings([0])


def test_a_quiet_stream_tells_its_position_and_a_misspelt_field(serve_web, topic):
    web = serve_web()  # a shared broker may still be using an earlier test's sample of fields
    web.publish(readings([0]), topic)
    events = web.events("party = odd", topic=topic)
    position = web.publish(readings([1]), topic).json["position"]
    while events.last_id != str(position):
        assert "data" not in events.block()
    assert events.comments == ["no recent message has party; did you mean parity?"]


def test_a_sampled_stream_sends_few_and_counts_all(web, topic):
    events, matched, bodies = web.events("parity = odd", topic=topic, sample=5), 0, []
    web.publish(readings(range(20_000)), topic)
    sent = seconds = 0
    while matched < 10_000:
        if (event := events.next()).get("event") == "sample":
            report = json.loads(event["data"])
            matched, sent = matched + report["matched"], sent + report["sent"]
            seconds += report["seconds"]
        else:
            bodies.append(event["data"].encode())
    assert (matched, sent) == (10_000, len(bodies))
    assert 5 <= sent <= 5 + 5 * seconds
    assert set(bodies) < set(readings(range(1, 20_000, 2)))


def test_http_1_0_gets_the_events_without_chunks(web, topic):
    peer = Peer(web.port)
    peer.send(f"GET /events?query=*&topic={topic} HTTP/1.0\r\n\r\n")
    while peer.line() != "\r":
        pass
    position = web.publish(b"<a/>", topic).json["position"]
    assert peer.line().startswith("id: ") and peer.line() == ""
    assert [peer.line() for _ in range(4)] == [f"id: {position}", f"topic: {topic}", "data: <a/>", ""]
    peer.close()


def test_the_longest_query_fits_in_the_address(web, topic):
    events = web.events(f"a = '{'é' * 32_000}' | n = 1", topic=topic)
    web.publish(readings(range(2)), topic)
    assert events.bodies(1) == readings([1])


@pytest.mark.parametrize(
    ("parameters", "words"),
    [
        ("", "query=QUERY"),
        ("query=a+%3D", "column 4"),
        ("query=a=1&b=2", "%26"),
        ("query=a%3D%E9", "UTF-8"),
        ("query=*&query=*", "twice"),
        ("query=*&from=soon", "from expects"),
        ("query=*&topic=a/b", "topic expects"),
        ("query=*&sql=maybe", "sql expects"),
        ("query=*&sample=0", "sample expects"),
    ],
)
def test_a_bad_parameter_draws_400_with_the_reason(web, parameters, words):
    answer = web.get(f"/events?{parameters}")
    assert (answer.status, answer.json["code"]) == (400, "syntax")
    assert words in answer.json["reason"]


def test_a_stream_is_a_client_until_it_leaves_or_the_broker_stops(serve_web):
    web = serve_web()
    leaving, staying = web.events("*"), web.events("n = 0")
    assert web.broker.stats()["subscriptions"] == 2
    leaving.response.close()
    wait_for(lambda: web.broker.stats()["subscriptions"] == 1)
    position = web.publish(readings(range(3))).json["position"]
    web.broker.process.terminate()
    assert staying.bodies(1) == readings([0])
    assert (staying.notice("bye")["code"], staying.last_id) == ("shutdown", str(position))
    assert staying.response.read() == b""
    assert web.broker.process.wait(5) == 0


def test_a_stuck_reader_is_cut_off_after_a_whole_event_and_a_sampling_one_is_spared(serve_web):
    web, sent = serve_web(config='limits.pending = "1MiB"'), readings(range(300), size=100_000)
    stuck, sampling, quick = (web.events("n >= 0", **options) for options in ({}, {"sample": 1000}, {}))
    in_thread(web.publish, [message + b"<unwanted/>" for message in sent])
    assert quick.bodies(300) == sent
    received = []
    while "event" not in (event := stuck.next()):
        received.append(event["data"].encode())
        last_id = event["id"]
    assert stuck.last_id == last_id, "it must resume with what was dropped"
    assert json.loads(event["data"])["code"] == "slow-consumer"
    assert received == sent[: len(received)]
    assert sampling.notice("sample")
    assert web.broker.log.count("cut off a slow reader") == 1


@pytest.mark.parametrize("offset", [-2, -1, 0, 1])
def test_line_ends_in_a_large_message_are_kept_wherever_it_is_cut_into_pieces(web, topic, offset):
    events = web.events("*", topic=topic)
    message = b"<m>" + b"." * ((64 << 10) - 3 + offset) + b"\r\n\n\r" * 3 + b"." * 70_000 + b"\n</m>"
    web.publish(message, topic)
    assert events.bodies(1) == [b"\n".join(message.splitlines())]
