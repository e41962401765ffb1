"""Headers, from each protocol to each, through a tree and through the logs."""

import json
from urllib.parse import urlencode

import pytest

from seshat.broker import BlockingClient, BrokerError
from support.access import token_of, users
from support.brokers import brokers
from support.http import Web
from support.nats import Cluster
from support.programs import cli
from support.stomp import Stomp, with_stomp

AWKWARD = {"region": "EU", "a:b\n": 'x\r\n\ndata: y\\ "é"\u2028'}
ESCAPED = {"region": "EU", "a\\cb\\n": 'x\\r\\n\\ndata\\c y\\\\ "é"\u2028'}


def pub(body, headers):
    return b"PUB %d %b\n%b" % (len(body), json.dumps(headers).encode(), body)


def headers_of(messages):
    return [(message.meta or {}).get("headers") for message in messages]


@pytest.fixture(scope="module")
def child(tmp_path_factory):
    with brokers(tmp_path_factory.mktemp("headers")) as serve:
        web = Web()
        broker = with_stomp(serve, "--http", web.address, "--parent", serve().address).connected()
        broker.web = web
        yield broker


def by_line(broker, topic):
    broker.publish([pub(b"{}", AWKWARD)], topic)


def by_stomp(broker, topic):
    Stomp(broker).connect().ok("SEND", b"{}", destination=f"/topic/{topic}", content_length=2, **ESCAPED)


def by_http(broker, topic):
    parameters = urlencode([("header", "region:EU"), ("header", "when:10:30\n")])
    assert broker.web.ask("POST", f"/topics/{topic}/messages?{parameters}", b"[{}]").status == 200
    return {"region": "EU", "when": "10:30\n"}, {"region": "EU", "when": "10\\c30\\n"}


def by_python(broker, topic):
    with BlockingClient(broker.address) as client:
        client.publish("{}", topic=topic, headers=AWKWARD)


def by_command(broker, topic):
    options = ["--message-header", "region=EU", "--message-header", "sum=1=1"]
    assert cli("publish", "--broker", broker.address, "--topic", topic, *options, stdin=b"{}").returncode == 0
    return ({"region": "EU", "sum": "1=1"},) * 2


@pytest.mark.parametrize("publish", [by_line, by_stomp, by_http, by_python, by_command])
def test_headers_reach_every_kind_of_reader_and_break_no_frame(child, publish):
    topic = publish.__name__
    line, events = (
        child.subscriber(f"--topic {topic} ^region = EU"),
        child.web.events("^region = EU", topic=topic),
    )
    stomp = Stomp(child).connect().subscribe(topic=topic, selector="region = 'EU'")
    child.publish([b'{"region": "US"}'], topic)
    headers, escaped = publish(child, topic) or (AWKWARD, ESCAPED)
    assert headers_of(line.receive(1)) == [headers]
    assert json.loads((event := events.next())["meta"]) == {"headers": headers} and event["data"] == "{}"
    assert stomp.read().headers.items() >= {**escaped, "content-type": "application/json"}.items()
    with BlockingClient(child.address) as client:
        replayed = client.subscribe("*", topic=topic, start="earliest")
        first, second = next(replayed), next(replayed)
    assert (first.headers, second.headers, len({first, second})) == ({}, headers, 2)


def test_a_header_cannot_pass_for_one_of_stomps_own_or_end_its_frame(child):
    reader = Stomp(child).connect().subscribe(topic="forged")
    forged = dict.fromkeys(["message-id", "Content-Length", "warning", "event", "redelivered", "ack"], "1")
    child.publish([pub(b"<m/>", forged | {"key": "a\0b"})], "forged")
    headers = reader.read().headers
    assert headers.keys() & forged.keys() == {"message-id"} and headers["message-id"] != "1"
    assert (headers["key"], headers["content-type"]) == ("a\ufffdb", "application/xml")


@pytest.mark.parametrize(
    ("written", "code"),
    [
        (b'{"n": 1}', "syntax"),
        (b'{"": "x"}', "syntax"),
        (b'{"a": "\xff"}', "syntax"),
        (b"region=EU", "syntax"),
        (b'{"a": "%b"}' % (b"x" * 65_536), "too-large"),
        (b'{"a": "%b"}' % (b"x" * 2_000_000), "too-large"),
    ],
    ids=lambda value: str(value)[:16],
)
def test_bad_headers_cost_their_own_message_and_its_body_is_no_command(child, written, code):
    peer, fullest = child.connect(), {"a": "\n" * 65_535}
    peer.send(pub(b"<a/>", {"n": "1"}) + b"PUB 5 %b\nQUIT\n" % written + pub(b"<b/>", fullest))
    totals = peer.sync()
    assert (totals["accepted"], totals["rejected"], len(peer.warnings(code))) == (2, 1, 1)


def test_the_limit_holds_on_stomp_and_in_python(child):
    refusal = Stomp(child).connect().ask("SEND", b"{}", destination="/topic/t", big="x" * 66_000)
    assert refusal.headers["code"] == "too-large"
    with BlockingClient(child.address) as client, pytest.raises(BrokerError, match="larger than 65,536"):
        client.publish("{}", headers={"big": "x" * 66_000})


def test_fields_lists_headers_and_a_hint_is_given_only_for_a_name_that_finds_nothing(serve):
    broker = serve()
    broker.publish([pub(b'{"user": {"name": "Ada"}, "side": 1}', {"size": "5", "region": "EU"})])
    peer = broker.subscriber(
        "--sql size > 1 AND user.name = 'Ada'", "^size > 1", "region = EU | user.nmae = x"
    )
    peer.ok("FIELDS")
    assert [item.split()[0] for item in peer.items] == ["/user", "/user/name", "/side", "^size", "^region"]
    hints = peer.until(lambda: len(peer.notices) >= 2 and peer.notices)
    assert [hint.split()[-1] for hint in hints] == ["^region?", "user.name?"]


def test_no_header_gets_a_message_past_accept_or_restrict(serve):
    config = users(ann={"publish": ["*"], "subscribe": ["*"], "restrict": "region = EU"})
    peer = serve("--accept", "kind = good", config=config).connect()
    peer.ok(f"AUTH ann {token_of('ann')}")
    peer.ok("MODE framed")
    peer.ok("SUBSCRIBE *")
    sent = [b'{"region": "EU"}', b'{"kind": "good"}', b'{"kind": "good", "region": "EU"}']
    peer.send(b"".join(pub(body, {"kind": "good", "region": "EU"}) for body in sent))
    assert (peer.sync()["refused"], peer.bodies(1)) == (1, sent[2:])


@pytest.mark.parametrize("log", ["sqlite", "jetstream"])
def test_json_and_headers_outlive_the_root(serve, tmp_path, log):
    with Cluster(tmp_path, size=log == "jetstream") as cluster:
        root = serve(*(["--log", cluster.url()] if cluster.servers else ["--data-dir", tmp_path / "data"]))
        root.publish([pub(b'{\n "n": 1}', AWKWARD), b'{"n": 2}', pub(b"<n>3</n>", {"region": "US"})])
        root.kill()
        replayed = root.start().subscriber("--from earliest n = 2 | EXISTS ^region").receive(3)
    assert [message.body for message in replayed] == [b'{\n "n": 1}', b'{"n": 2}', b"<n>3</n>"]
    assert headers_of(replayed) == [AWKWARD, None, {"region": "US"}]
