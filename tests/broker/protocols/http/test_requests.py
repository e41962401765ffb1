import re
import subprocess
import sys

import pytest
from prometheus_client.parser import text_string_to_metric_families

from support.brokers import HOST, Peer, readings
from support.groups import ack, await_counts, nack

ROUTES = [
    ("POST", "/topics/foreign/messages"),
    ("GET", "/events?query=*"),
    ("GET", "/api/stats"),
    ("POST", "/api/stats"),
    ("OPTIONS", "/api/stats"),
    ("GET", "/metrics"),
]


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://elsewhere.example"},
        {"Origin": "null"},
        {"Origin": f"http://{HOST}:1"},
        {"Host": "elsewhere.example"},
        {"Host": "localhost.elsewhere.example", "Sec-Fetch-Site": "same-origin"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ],
    ids=str,
)
def test_another_site_can_neither_publish_nor_read(web, headers):
    before = web.broker.stats()["messages_in"]
    assert {web.ask(*route, b"<a/>", headers).status for route in ROUTES} == {403}
    assert web.broker.stats()["messages_in"] == before


def test_the_brokers_own_page_is_served_by_any_local_name(web, topic):
    for host in (web.address, f"LocalHost:{web.port}", "[::1]:8000"):
        assert web.publish(b"<a/>", topic, {"Host": host, "Origin": f"http://{host}"}).status == 200


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "words"),
    [
        ("GET", "/nowhere", None, 404, "/nowhere"),
        ("GET", "/console/..%2Fpages.py", None, 404, "pages.py"),
        ("GET", "/topics/a/messages", None, 405, "POST"),
        ("POST", "/topics/a%20b/messages", b"<a/>", 400, "letters"),
        ("GET", "/api/%ff", None, 404, "stats"),
        ("GET", "/api/check?query=a", None, 400, "POST"),
        ("POST", "/api/check", b"{", 400, "arguments of check"),
        ("POST", "/api/check", b"\xff", 400, "UTF-8"),
        ("POST", "/api/check", b'{"query": "*", "colour": 1}', 400, "colour"),
        ("POST", "/api/check", b" " * (3 << 20), 413, "longer"),
        ("POST", "/api/explain", b'{"query": "*", "message": "<a>"}', 400, "a"),
    ],
    ids=range(11),
)
def test_a_bad_request_gets_its_status_and_reason(web, method, path, body, status, words):
    answer = web.ask(method, path, body)
    assert answer.status == status
    assert words in answer.json["reason"]
    assert "default-src 'none'" in answer.headers["Content-Security-Policy"]


@pytest.mark.parametrize(
    "request_",
    [b"Symbol = TDDD\n", b"\x16\x03\x01\x02\x00", b"GET / HTTP/1.1\r\nHost: a\r\nX: " + b"x" * 9000],
    ids=["query", "tls", "long header"],
)
def test_what_is_not_http_draws_400_and_no_traceback(web, request_):
    peer = Peer(web.port)
    peer.send(request_)
    assert peer.line().split()[1] == "400"
    assert "Traceback" not in web.broker.log
    peer.close()


def test_a_slow_head_is_closed_and_connections_are_counted_with_the_others(serve_web):
    web = serve_web(config='[limits]\nhandshake_timeout = "500ms"\nconnections = 3')
    events, line, slow = web.events("*"), web.broker.connect(), Peer(web.port)
    slow.send("GET /healthz HTTP/1.1\r\nHo")
    full = web.get("/healthz")
    assert (full.status, full.json["code"]) == (503, "too-many")
    assert slow.file.read() == b""
    line.send("<a/>")
    assert events.bodies(1) == [b"<a/>"]
    slow.close()


def test_a_connection_serves_one_request_after_another(web, topic):
    connection = web.connect()
    for status, body in [(200, b"<a/>"), (400, b"<a>"), (200, b"<a/>")]:
        connection.request("POST", f"/topics/{topic}/messages", body)
        response = connection.getresponse()
        assert (response.status, response.will_close) == (status, False)
        response.read()
    connection.close()


def test_check_gives_the_column_of_a_mistake_and_the_fields_that_were_meant(web, topic):
    web.publish(readings([1]), topic)
    assert web.call("check", query="n > 1 & & b").json["error"]["column"] == 9
    assert web.call("check", query="n = 1", sql=True).json == {
        "error": None,
        "fields": ["n"],
        "unknown": [],
        "areas": [],
    }
    assert web.call("check", query="Parity = odd").json["unknown"] == [{"name": "Parity", "near": "parity"}]


def test_explain_is_the_same_call_on_both_protocols(web):
    answer = web.call("explain", query="n > 1 & b = 2", message='<a n="N/A"><b>2</b></a>')
    assert {part["text"]: part["verdict"] for part in answer.json["parts"]} == {"n > 1": None, "b = 2": True}
    arguments = r'{"query": "n > 1 & b = 2", "message": "<a n=\"N/A\"><b>2</b></a>"}'
    assert web.broker.connect().ok(f"CALL explain {arguments}") == answer.body.decode().strip()


def test_explain_refuses_more_work_than_a_moments(web):
    query = " | ".join(f"a{n} % x" for n in range(100))
    assert web.call("explain", query=query, message=f"<a>{'x' * 200_000}</a>").status == 413


def test_metrics_agree_with_stats_and_take_no_label_from_a_requested_path(web, topic):
    web.publish([b"<a/>", b"<a><b></a>"], topic)
    web.get(f"/{topic}")
    text = web.get("/metrics").body.decode()
    values = {
        each.name: each.value for family in text_string_to_metric_families(text) for each in family.samples
    }
    stats = web.get("/api/stats").json
    assert values["seshat_messages_in_total"] == stats["messages_in"] > 0
    assert values["seshat_messages_rejected_total"] == stats["rejected"] > 0
    assert values["seshat_position"] == stats["position"]
    assert 'seshat_http_requests_total{code="400",route="/topics/{topic}/messages"}' in text
    assert topic not in re.sub(r"(?m)^seshat_topic_.*", "", text)  # those series are bounded in number


def test_metrics_sum_up_the_groups(serve_web):
    web = serve_web()
    member = web.broker.subscriber("--group g --prefetch 3 --attempts 2 *")
    web.publish([b"<a/>"] * 9)
    good, bad, _ = member.receive(3)
    nack(member, [bad])
    nack(member, member.receive(1))
    ack(member, [good])
    await_counts(web.broker, dead=1, unacknowledged=3)
    text = web.get("/metrics").body.decode()
    assert dict(re.findall(r"^seshat_(?:group_|(?=groups))(\w+) (\d+)", text, re.MULTILINE)) == {
        "groups": "1",
        "members": "1",
        "waiting": "4",
        "unacknowledged": "3",
        "acknowledged_total": "1",
        "retried_total": "1",
        "dead_total": "1",
        "gaps_total": "0",
    }


def test_a_broker_without_http_does_not_import_aiohttp():
    code = "import sys, seshat.broker.server; sys.exit('aiohttp' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
