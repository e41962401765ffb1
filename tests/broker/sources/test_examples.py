"""The examples in config/bridges/, as they stand but for their addresses, with the query that each shows."""

import gzip
import re
import shlex
from pathlib import Path

import pytest

from support.brokers import free_port
from support.sources import Site, multicast, state_of, websocket_server
from support.stomp import frame

EXAMPLES = Path(__file__).parents[3] / "config/bridges"


@pytest.fixture
def start(serve):
    """Starts an example on a local server. Returns the broker, and a subscriber with the example's query."""

    def run(name, server, **options):
        text = (EXAMPLES / f"{name}.toml").read_text()
        config, count = re.subn(r'^url = "[^/]*//[^/"]*', f'url = "{server}', text, flags=re.MULTILINE)
        assert count == config.count("[[sources]]") == 1
        broker = serve(config=config, **options)
        query = shlex.split(re.search("seshat-broker subscribe (.*)", text)[1])[0]
        return broker, broker.subscriber(f"--from earliest {query}")

    return run


def test_wikimedia(start):
    change = '{"meta": {"id": "%d", "domain": "%s"}, "wiki": "enwiki", "type": "edit", "bot": %s}'
    changes = [change % each for each in [(1, "canary", "false"), (2, "w", "true"), *[(3, "w", "false")] * 2]]
    stream = "".join(f"event: message\nid: [{{}}]\ndata: {each}\n\n" for each in changes).encode()
    kind = {"Content-Type": "text/event-stream"}
    with Site((200, kind, b":ok\n\n" + stream), (200, kind, b"")) as site:
        broker, reader = start("wikimedia", f"http://{site.address}")
        assert reader.bodies(1) == [changes[2].encode()]
        state_of(broker, accepted=2, refused=1, duplicates=1)


def test_ris_live(start):
    update = (
        '{"type": "ris_message", "data": {"path": [%d], "announcements": [{"prefixes": ["192.0.2.0/24"]}]}}'
    )

    def talk(connection):
        if "ris_subscribe" in connection.recv():
            connection.send(update % 64500)
            connection.send(update % 3333)

    with websocket_server(talk) as address:
        assert start("ris-live", f"ws://{address}")[1].bodies(1) == [(update % 3333).encode()]


def test_cursor_on_target(start):
    broker, reader = start("cursor-on-target", f"udp://239.2.3.1:{(port := free_port())}?interface=lo")
    state_of(broker, state="up")
    report = b'<?xml version="1.0"?>\n<event uid="%d" type="a-%b-G" time="2026-01-31T09:00:00Z"/>'
    for datagram in (b"\xbf\x01\xbf\x12\x02", report % (1, b"h"), *[report % (2, b"f")] * 2):
        multicast(datagram, "239.2.3.1", port)
    assert reader.bodies(1) == [report % (2, b"f")]
    state_of(broker, accepted=2, rejected=1, duplicates=1)


def test_rail(start, upstream):
    broker, reader = start("rail", f"stomp://USER@{upstream.address}", env={"DARWIN_PASSWORD": "word"})
    server = upstream.accept()
    assert {b"login:USER", b"passcode:word", b"client-id:USER-seshat"} <= set(server.recv(1000).split())
    server.sendall(frame("CONNECTED", version="1.2"))
    assert b"destination:/topic/darwin.pushport-v16" in server.recv(1000)
    status = b'<Pport><uR><TS><f:Location xmlns:f="urn:f" tpl="%b"/></TS></uR></Pport>'
    for body in map(gzip.compress, (status % b"CREWE", status % b"CREWE", status % b"EUSTON")):
        server.sendall(frame("MESSAGE", body, ack="1", content_length=len(body)))
    assert reader.bodies(1) == [status % b"EUSTON"]
    state_of(broker, accepted=2, duplicates=1)
