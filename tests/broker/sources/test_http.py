import gzip
import resource

import pytest

from support.brokers import SLOWLY, readings, wait_for
from support.sources import Site, everything, source, state_of

MONDAY = "Mon, 05 Jan 2026 10:00:00 GMT"
UNCHANGED = 304, {}, b""


def page(*numbers):
    return b"<rss><channel>%b</channel></rss>" % b"".join(map(item, numbers))


def item(number):
    return b"<item><guid>%d</guid></item>" % number


def test_a_page_is_fetched_again_only_if_it_has_changed(serve):
    first = 200, {"ETag": '"1"', "Last-Modified": MONDAY}, page(1, 2)
    second = 200, {"ETag": '"2"', "Content-Encoding": "gzip"}, gzip.compress(page(3))
    with Site(first, UNCHANGED, second, UNCHANGED) as site:
        broker = serve(config=source(f"http://{site.address}/news?page=1", interval="20ms", split="item"))
        assert everything(broker).bodies(3) == [item(1), item(2), item(3)]
        wait_for(lambda: len(site.requests) > 3)
    assert [(path, sent["If-None-Match"], sent["If-Modified-Since"]) for path, sent in site.requests[:4]] == [
        ("/news?page=1", None, None),
        ("/news?page=1", '"1"', MONDAY),
        ("/news?page=1", '"1"', MONDAY),
        ("/news?page=1", '"2"', None),
    ]


def test_failures_are_named_without_the_url_and_a_page_that_broke_off_is_fetched_again(serve):
    failure = 503, {"Retry-After": "0"}, b"<error/>"
    cut = 200, {"ETag": '"1"', "Content-Length": 1000}, b"<rss>"
    circle = [(302, {"Location": "/hush"}, b"")] * 10
    with Site(failure, cut, *circle, (200, {}, page(1)), UNCHANGED) as site:
        broker = serve(
            config=source(f"http://me:hush@{site.address}/hush?key=hush", interval="20ms", split="item")
        )
        assert everything(broker).bodies(1) == [item(1)]
        state_of(broker, state="up", name=f"http://{site.address}")
    assert site.requests[0][1]["Authorization"] == "Basic bWU6aHVzaA=="
    assert not any(sent["If-None-Match"] for _, sent in site.requests)
    assert all(reason in broker.log for reason in ("status 503", "broke off", "too many redirects"))
    assert "hush" not in broker.log


def test_a_server_that_never_answers_is_noticed(serve, upstream):
    broker = serve(config=source(f"http://{upstream.address}/", idle_timeout="100ms"))
    assert "nothing came" in state_of(broker, state="down")["reason"]


def test_https_is_verified_and_the_path_gives_the_format(serve, authority, certified):
    with Site((200, {}, b"city,price\nOslo,3\n"), context=certified()) as site:
        url = f"https://{site.address}/prices.csv"
        broker = serve(config=source(url) + source(url, ca=authority.file))
        assert everything(broker).bodies(1) == [b"<record><city>Oslo</city><price>3</price></record>"]
        assert "certificate verify failed" in state_of(broker, state="down")["reason"]
        assert broker.stats()["sources"][1]["name"] == f"https://{site.address}#2"


@pytest.mark.parametrize("count", [1100, 2500])
def test_a_page_over_tls_is_whole_though_its_server_closed_long_before(serve, authority, certified, count):
    messages = readings(range(count), size=1000)
    with Site((200, {}, b"".join(messages)), context=certified()) as site:
        broker = serve(config=source(f"https://{site.address}/", ca=authority.file), env=SLOWLY)
        assert everything(broker).bodies(count) == messages
        assert len(site.requests) == 1


def test_a_packed_page_that_breaks_off_has_its_cut_message_counted(serve):
    packed = gzip.compress(b"<a>1</a><a>2")
    with Site((200, {"Content-Length": len(packed) + 9}, packed), (204, {}, b"")) as site:
        broker = serve(config=source(f"http://{site.address}/", interval="10ms"))
        wait_for(lambda: len(site.requests) > 1)
        report = state_of(broker)
    assert (report["accepted"], report["rejected"]) == (1, 1)


def test_a_page_that_could_not_be_stored_is_fetched_whole_again(keeper):
    unlimited = resource.RLIM_INFINITY
    with Site((204, {}, b"")) as site:
        broker = keeper(config=source(f"http://{site.address}/", interval="20ms", split="item"))
        resource.prlimit(broker.process.pid, resource.RLIMIT_FSIZE, (10_000, unlimited))
        site.answers[:] = [(200, {"ETag": '"1"'}, page(*range(1000)))]
        asked = len(site.requests)
        wait_for(lambda: len(site.requests) > asked + 2)
        assert not any(sent["If-None-Match"] for _, sent in site.requests)
        resource.prlimit(broker.process.pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
        assert everything(broker).bodies(1) == [item(0)]


@pytest.mark.parametrize(("keys", "text"), [({}, "é"), ({"encoding": "cp1251"}, "й")])
def test_the_charset_of_an_answer_counts_unless_the_source_has_an_encoding(serve, keys, text):
    with Site((200, {"Content-Type": "text/xml; charset=iso-8859-1"}, b"<a>\xe9</a>")) as site:
        broker = serve(config=source(f"http://{site.address}/", **keys))
        assert everything(broker).bodies(1) == [f"<a>{text}</a>".encode()]


def charset(name, text, codec):
    return (200, {"Content-Type": f"text/xml; charset={name}"}, f"<a>{text}</a>".encode(codec)), text


ANSWERS = {
    "203": ((203, {}, b"<a>1</a>"), "1"),
    "a long header": ((200, {"Content-Security-Policy": "x" * 9000}, b"<a>2</a>"), "2"),
    "gzip twice": ((200, {"Content-Encoding": "gzip"}, gzip.compress(gzip.compress(b"<a>3</a>"))), "3"),
    "gzip in name only": ((200, {"Content-Encoding": "gzip"}, b"<a>4</a>"), "4"),
    "Windows-31J": charset("Windows-31J", "①表", "cp932"),
    "GBK": charset("csGBK", "中文", "gbk"),
    "ISO-2022-JP": charset("ISO-2022-JP", "日本漆", "iso-2022-jp"),
}


def test_every_valid_kind_of_answer_is_read(serve):
    declared = (200, {}, '<?xml version="1.0" encoding="ISO-2022-JP"?><a>日本</a>'.encode("iso-2022-jp"))
    with Site(declared, *(answer for answer, _ in ANSWERS.values()), UNCHANGED) as site:
        broker = serve(config=source(f"http://{site.address}/", interval="10ms"))
        bodies = everything(broker).bodies(len(ANSWERS))
        assert bodies == [f"<a>{text}</a>".encode() for _, text in ANSWERS.values()]
        assert state_of(broker)["rejected"] == 1


def test_a_url_and_its_redirect_are_sent_as_written(serve):
    signed = "/a%7Eb?cred=AK%2F2026&t=12%3A00"
    with Site((302, {"Location": f"/new page{signed}"}, b""), (200, {}, b"<a/>")) as site:
        everything(serve(config=source(f"http://{site.address}{signed}"))).bodies(1)
    assert [path for path, _ in site.requests] == [signed, f"/new%20page{signed}"]


@pytest.mark.parametrize(("etag", "returned"), [('"\xc3\xa9"', '"\xc3\xa9"'), ('"\xe9"', None)])
def test_an_etag_beyond_ascii_is_returned_exactly_or_not_at_all(serve, etag, returned):
    with Site((200, {"ETag": etag, "Last-Modified": MONDAY}, b"<a/>"), UNCHANGED) as site:
        serve(config=source(f"http://{site.address}/", interval="10ms"))
        wait_for(lambda: len(site.requests) > 1)
    sent = site.requests[1][1]
    assert (sent["If-None-Match"], sent["If-Modified-Since"]) == (returned, MONDAY)


@pytest.mark.parametrize(
    ("refusal", "least"),
    [((404, {}, b""), 1.5), ((429, {}, b""), 1.5), ((429, {"Retry-After": "3"}, b""), 3)],
)
def test_a_server_that_refuses_is_not_asked_sooner_than_one_that_answers(serve, refusal, least):
    with Site(refusal, (200, {}, b"<a/>")) as site:
        broker = serve(config=source(f"http://{site.address}/", interval="1.5s"))
        assert everything(broker).bodies(1) == [b"<a/>"]
    assert site.times[1] - site.times[0] >= least


def test_the_pause_doubles_while_a_page_is_missing(serve):
    with Site(*[(404, {}, b"")] * 4, (200, {}, b"<a/>")) as site:
        everything(serve(config=source(f"http://{site.address}/", interval="50ms"))).bodies(1)
    assert site.times[4] - site.times[3] >= 0.4
