"""`--select` on every kind of subscription."""

import json
from array import array

import pytest

from seshat.broker import BlockingClient
from seshat.broker.routing.delivery import Delivery, RoutedBatch
from seshat.broker.routing.selecting import with_selected_fields
from seshat.filters.batch import Batch
from seshat.filters.selection import Selection
from seshat.overlay.envelope import Envelope
from support.brokers import brokers, readings
from support.http import Web
from support.programs import cli
from support.state import LIVE, TRACKS, Watcher, track
from support.stomp import Stomp, with_stomp


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    folder, web = tmp_path_factory.mktemp("select"), Web()
    with brokers(folder) as serve:
        started = with_stomp(serve, "--http", web.address, "--data-dir", folder / "data", config=TRACKS)
        started.web = web
        yield started


def test_every_protocol_delivers_the_fields_with_the_headers(broker):
    readers = [
        broker.subscriber(f"--topic all {how} --select 'n, r = ^region' n > 0")
        for how in ("", "--group g", "--durable --name d")
    ]
    events = broker.web.events("n > 0", topic="all", select="n,r=^region")
    stomp = Stomp(broker).connect().subscribe(topic="all", selector="n > 0", select="n,r=^region")
    broker.publish([b'{"n": 0}', b'PUB 8 {"region": "EU"}\n<n>1</n>', b'{"n": 2}'], "all")
    lines = [b'{"n":"1","r":"EU"}', b'{"n":2,"r":null}']
    for reader in [*readers, broker.subscriber("--topic all --from earliest --select n,r=^region n > 0")]:
        first, second = reader.receive(2)
        assert ([first.body, second.body], first.meta) == (lines, {"headers": {"region": "EU"}})
    assert events.bodies(2) == lines
    assert [(each.body, each.headers["content-type"]) for each in stomp.take(2)] == [
        (line, "application/json") for line in lines
    ]


def test_a_connection_gets_a_message_once_in_each_form_and_all_in_order(broker):
    queries = ["--name whole n < 2", "--name odd --select n parity = odd", "--name late --select n n > 2"]
    reader = broker.subscriber(*(f"--topic forms {query}" for query in queries))
    broker.publish(sent := readings(range(5)), "forms")
    received = reader.receive(5)
    assert [(message.names, message.body) for message in received] == [
        (["whole"], sent[0]),
        (["whole"], sent[1]),
        (["odd"], b'{"n":"1"}'),
        (["odd", "late"], b'{"n":"3"}'),
        (["late"], b'{"n":"4"}'),
    ]
    assert [message.position - received[0].position for message in received] == [0, 1, 1, 3, 4]
    reader.ok("UNSUBSCRIBE late")
    reader.ok("SUBSCRIBE --topic forms --name late n = 4")
    broker.publish(sent[4:], "forms")
    assert reader.bodies(1) == sent[4:]


def test_current_state_is_selected_too(broker):
    broker.publish([track("a", 1), track("b", 2)], "t")
    watcher = Watcher(broker, "--current --select v v < 5")
    broker.publish([track("a", 9), track("b", 3)], "t")
    assert watcher.take(5) == [b'{"v":"1"}', b'{"v":"2"}', LIVE, ("left", "a"), b'{"v":"3"}']
    assert json.loads(broker.web.get("/current?query=v%3D9&select=id").body)["message"] == '{"id":"a"}'


def test_a_mistake_is_refused_and_so_is_a_member_with_other_fields(broker):
    assert "syntax select: column 3: expected a field" in broker.connect().ask("SUBSCRIBE --select a,,b *")
    broker.subscriber("--group strict --select a *")
    assert broker.connect().ask("SUBSCRIBE --group strict --select b *").startswith("-ERR exists")


def test_a_message_is_selected_once_for_all_who_ask_for_the_same_fields(monkeypatch):
    counts, apply = [], Selection.apply
    monkeypatch.setattr(
        Selection, "apply", lambda self, batch, meter: counts.append(len(batch)) or apply(self, batch, meter)
    )
    batch = RoutedBatch(Envelope("t", Batch.of(readings(range(4))), range(4)), 1 << 20, False)
    deliveries = [
        with_selected_fields(Delivery(batch, [(0, "s", array("I", indices))]), {"s": Selection("n")})
        for indices in ([0, 1, 2], [0, 1, 2], [1, 2, 3])
    ]
    assert counts == [3, 1] and deliveries[0].batch is deliveries[1].batch
    assert deliveries[2].lines() == b'{"n":"1"}\n{"n":"2"}\n{"n":"3"}\n'


def test_the_client_and_the_commands_select(broker):
    with BlockingClient(broker.address) as client:
        client.publish('{"Unit price": 1.50, "note": "=1+1"}', topic="own", headers={"a": "b"})
        subscription = client.subscribe("*", topic="own", start="earliest", select=["`Unit price`", "n=note"])
        assert next(subscription).body == b'{"`Unit price`":1.50,"n":"=1+1"}'
    options = ("--broker", broker.address, "--topic", "own", "--from", "earliest", "--count", 1)
    printed = json.loads(cli("subscribe", *options, "--select", "note", "--json", "*").stdout)
    assert printed.items() > {"topic": "own", "message": '{"note":"=1+1"}'}.items() and printed[
        "headers"
    ] == {"a": "b"}
