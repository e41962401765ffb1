import gzip
import json
import socket

import pytest

from support.brokers import HOST, Peer, free_port, readings, wait_for


def posting(web, topic, framing):
    peer = Peer(web.port)
    peer.send(f"POST /topics/{topic}/messages HTTP/1.1\r\nHost: {HOST}\r\n{framing}\r\n\r\n")
    return peer


def answer_of(peer):
    head, _, body = peer.file.read().partition(b"\r\n\r\n")
    peer.close()
    return int(head.split()[1]), json.loads(body)


def test_a_post_answers_as_sync_does(web, topic):
    reader = web.broker.subscriber(f"--topic {topic} *")
    answer = web.publish(readings(range(3000), size=500), topic)
    received = reader.receive(3000)
    assert [message.body for message in received] == readings(range(3000), size=500)
    totals = {"accepted": 3000, "rejected": 0, "refused": 0, "duplicates": 0}
    assert (answer.status, answer.json) == (200, totals | {"position": received[-1].position})


def test_bad_messages_draw_400_with_their_reasons_and_the_good_are_published(web, topic):
    reader = web.broker.subscriber(f"--topic {topic} *")
    answer = web.publish([b"<a/>", b"<a><b></a>", b"<a>%b</a>" % (b"x" * 2**20), b"<a>last</a>"], topic)
    assert (answer.status, answer.json["accepted"], answer.json["rejected"]) == (400, 2, 2)
    rejections = answer.json["rejections"]
    assert [(each["line"], each["code"]) for each in rejections] == [(2, "bad-xml"), (3, "too-large")]
    assert answer.json["reason"] == f"line 2: {rejections[0]['reason']}"
    assert reader.bodies(2) == [b"<a/>", b"<a>last</a>"]


def test_the_reasons_are_bounded(web, topic):
    answer = web.publish([b"<a><b></a>"] * 300, topic).json
    assert (answer["rejected"], len(answer["rejections"])) == (300, 100)


LATIN = '<?xml version="1.0" encoding="ISO-8859-1"?><a>é</a>'.encode("latin-1")


@pytest.mark.parametrize(
    ("body", "headers", "published"),
    [
        (gzip.compress("<a>é</a>".encode()), {"Content-Encoding": "gzip"}, "<a>é</a>".encode()),
        ("<a>é</a>\r\n".encode("utf-8-sig"), {}, "<a>é</a>".encode()),
        ("<a>é</a>".encode("utf-16"), {}, "<a>é</a>".encode()),
        ("<a>é</a>".encode("latin-1"), {"Content-Type": "text/xml; charset=latin1"}, "<a>é</a>".encode()),
        (LATIN, {"Content-Type": "text/xml; charset=latin1"}, LATIN),
    ],
    ids=["gzip", "bom", "utf-16", "charset", "declared"],
)
def test_a_body_may_come_as_files_and_clients_have_it(web, topic, body, headers, published):
    reader = web.broker.subscriber(f"--topic {topic} a = é")
    assert web.publish(body, topic, headers).status == 200
    assert reader.bodies(1) == [published]


@pytest.mark.parametrize(
    ("body", "headers", "status", "words"),
    [
        (b"<a/>", {"Content-Encoding": "br"}, 415, "gzip"),
        (b"<a/>", {"Expect": "\xff"}, 417, "100-continue"),
        (b"<a/>", {"Content-Type": "text/xml; charset=klingon"}, 400, "klingon"),
        (gzip.compress(b"<a/>")[:-4], {}, 400, "cut off"),
        (b"a=1", {}, 400, "outside any message"),
        (b'{"a": 1,}', {}, 400, "column 9"),
    ],
    ids=["coding", "expect", "charset", "gzip", "form", "json"],
)
def test_a_body_that_cannot_be_read_is_told_why(web, topic, body, headers, status, words):
    answer = web.publish(body, topic, headers)
    assert answer.status == status
    assert words in answer.json["reason"]


def test_messages_are_published_while_the_body_is_still_coming(web, topic):
    reader, peer = web.broker.subscriber(f"--topic {topic} *"), posting(web, topic, "Content-Length: 99")
    peer.send("<a>1</a><a>2")
    assert reader.bodies(1) == [b"<a>1</a>"]
    peer.send("</a><a>3")
    peer.socket.shutdown(socket.SHUT_WR)
    status, answer = answer_of(peer)
    assert (status, answer["accepted"], answer["reason"]) == (400, 2, "the input ends before the body does")


def test_a_client_that_half_closes_gets_its_answer(web, topic):
    peer = posting(web, topic, "Content-Length: 4")
    peer.send("<a/>")
    peer.socket.shutdown(socket.SHUT_WR)
    assert answer_of(peer)[1]["accepted"] == 1


def test_a_malformed_chunk_ends_the_body_with_a_reason(web, topic):
    reader = web.broker.subscriber(f"--topic {topic} *")
    peer = posting(web, topic, "Transfer-Encoding: chunked")
    peer.send("4\r\n<a/>\r\n")
    assert reader.bodies(1) == [b"<a/>"]
    peer.send("nonsense\r\n")
    status, answer = answer_of(peer)
    assert (status, answer["accepted"], answer["code"]) == (400, 1, "syntax")


def test_half_sent_bodies_share_the_limit_on_half_sent_messages(serve_web):
    web = serve_web(config='[limits]\nmessage_size = "100KiB"\npartial_total = "100KiB"')
    large, small = (posting(web, "t", "Content-Length: 200000") for _ in range(2))
    large.send("<a>" + "x" * 70_000)
    small.send("<a>" + "x" * 40_000)
    assert large.file.peek(1)
    status, answer = answer_of(large)
    assert status == 413
    assert "limits.partial_total" in answer["reason"]
    small.close()


def test_a_shutdown_tells_a_publisher_how_far_it_got(serve_web):
    web = serve_web()
    peer = posting(web, "t", "Content-Length: 99")
    peer.send("<a/><a>")
    wait_for(lambda: web.broker.stats()["messages_in"])
    web.broker.process.terminate()
    status, answer = answer_of(peer)
    assert (status, answer["code"], answer["accepted"]) == (503, "shutdown", 1)
    assert web.broker.process.wait(5) == 0


def test_a_child_without_its_root_is_healthy_and_says_what_is_missing(serve_web):
    web = serve_web("--parent", f"{HOST}:{free_port()}")
    assert web.get("/healthz").json == {"status": "ok", "connected": False}
    assert web.events("*").notice("warning")["code"] == "no-parent"
    assert web.call("fields").status == 503


def test_a_flood_of_unclosed_tags_is_counted_in_a_body_and_on_a_connection(web, topic):
    flood = [b"<a>"] * 200_000 + [b"<?xml version='1.0'?><end/>"]
    for totals in (web.publish(flood, topic).json, web.broker.publish(flood, topic)):
        assert (totals["accepted"], totals["rejected"]) == (1, 200_000)
