"""Server-sent events."""

import gzip
from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from seshat.broker.sources.server_sent_events import EventParser
from support.brokers import wait_for
from support.sources import Site, everything, source, state_of

STREAM = {"Content-Type": "text/event-stream; charset=utf-8"}
TEXT = (
    b"\xef\xbb\xbfdata: one\r\n\r\n"
    b": a comment\rid: 1\rdata:two\rdata\rdata:  three\r\r"
    b"event: add\nretry: 2500\nretry: soon\nother: x\ndata: 0123456789abcdefghij\n\n"
    b"data: 0123456789\ndata: abcdefghij\n\n"
    b"data: " + b"x" * 100 + b"\n\n"
    b"id: 2\ndata:\n\nid: \0\n\n"
    b"id: 3\ndata: cut off\n"
)


@given(st.sets(st.integers(1, len(TEXT) - 1)) | st.just(range(1, len(TEXT))))
def test_a_stream_is_read_as_the_standard_says_wherever_it_is_cut(cuts):
    parser, edges = EventParser(20), [0, *sorted(cuts), len(TEXT)]
    events = [event for start, stop in pairwise(edges) for event in parser.feed(TEXT[start:stop])]
    assert events == [
        ("", b"one"),
        ("", b"two\n\n three"),
        ("add", b"0123456789abcdefghij"),
        ("", None),
        ("", None),
    ]
    assert (parser.last_id, parser.retry) == (b"2", 2.5)


def test_a_stream_is_dialled_again_at_once_and_resumes_after_its_last_whole_event(serve):
    first = 200, STREAM, b'id: [7]\ndata: {"a":\ndata: 1}\n\ndata: <bad\n\nid: 8\ndata: {"cut'
    second = 200, STREAM | {"Content-Encoding": "gzip"}, gzip.compress(b"event: add\ndata: <b/>\n\n")
    with Site(first, (404, {}, b""), (200, {}, b"<busy/>"), second, (200, STREAM, b"")) as site:
        broker = serve(config=source(f"http://{site.address}/changes.txt", interval="1h"))
        assert everything(broker).bodies(2) == [b'{"a":\n1}', b"<b/>"]
        assert broker.subscriber("--from earliest ^sse-event = add").bodies(1) == [b"<b/>"]
        state_of(broker, accepted=2, rejected=1)
        wait_for(lambda: len(site.requests) >= 5)
    assert [headers["Last-Event-ID"] for _, headers in site.requests[:5]] == [None, *["[7]"] * 4]


def test_the_server_says_how_long_to_wait_before_dialling_again(serve):
    with Site((200, STREAM, b"retry: 700\n\n")) as site:
        serve(config=source(f"http://{site.address}"))
        wait_for(lambda: len(site.times) >= 2)
    assert site.times[1] - site.times[0] >= 0.7


def test_headers_and_the_token_go_to_the_named_server_alone(serve):
    with (
        Site((200, STREAM, b"data: <a/>\n\n")) as other,
        Site((302, {"Location": f"http://{other.address}/"}, b"")) as site,
    ):
        config = source(
            f"http://{site.address}", token_env="TOKEN", headers={"X-Key": "k", "User-Agent": "me"}
        )
        assert everything(serve(config=config, env={"TOKEN": "t"})).bodies(1) == [b"<a/>"]
    asked, redirected = site.requests[0][1], other.requests[0][1]
    assert (asked["Authorization"], asked["X-Key"], asked.get_all("User-Agent")) == ("Bearer t", "k", ["me"])
    assert (redirected["Authorization"], redirected["X-Key"]) == (None, None)
