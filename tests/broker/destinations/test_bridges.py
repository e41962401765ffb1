"""Kafka, MQTT and NATS as destinations."""

import json
import re
from contextlib import ExitStack
from typing import NamedTuple

import pytest

from seshat.broker.common.errors import ConfigError
from seshat.broker.destinations import Match
from seshat.filters.headers import encode_headers
from support.brokers import HOST, free_port, readings, wait_for
from support.messaging import CoreNats, KafkaCluster, Mosquitto
from support.receivers import SECRET, Hook
from support.saved import destinations, listed, matches, save
from support.sources import source, state_of


class Receiver(NamedTuple):
    url: str
    take: object  # gives the next messages, each as its body and its headers
    server: object


def match(message=b"<a/>", headers=None):
    return Match("ann", "dear", "log", 7, 86_400.5, "quotes", message, encode_headers(headers or {}))


@pytest.fixture(params=["kafka", "mqtt", "nats"])
def receiver(request, tmp_path):
    """A server that takes messages of up to about a megabyte."""
    with ExitStack() as stack:
        if request.param == "kafka":
            server = KafkaCluster()

            def take(count):
                records = server.read("out", count)
                return [
                    (each.value(), {name: text.decode() for name, text in each.headers()}) for each in records
                ]

            yield Receiver(server.url("out"), take, server)
        else:
            server = (
                Mosquitto(tmp_path, "max_packet_size 1000000")
                if request.param == "mqtt"
                else CoreNats(tmp_path)
            )
            stack.enter_context(server.start())
            yield Receiver(f"{request.param}://{server.address}/out", server.subscribe("out"), server)


def test_matches_arrive_in_order_and_one_that_is_too_large_is_refused_alone(keeper, receiver):
    broker = keeper(config=destinations(out=receiver.url))
    save(peer := broker.connect(), "all", "*", to="out")
    broker.publish([*readings(range(1500)), *readings([0], size=1 << 20), *readings(range(1500, 3000))])
    assert [body for body, _ in receiver.take(3000)] == readings(range(3000))
    wait_for(lambda: (listed(peer)["all"]["delivered"], listed(peer)["all"]["refused"]) == (3000, 1))
    assert listed(peer)["all"]["failure"] is None


def test_a_message_brings_its_headers_and_they_can_forge_no_other(make, receiver):
    awkward = {"note": "é\r\nX: 1\0\uffff", "seshat-user": "root", "Nats-Rollup": "all", "a b:\r\nY": "2"}
    assert make(receiver.url)(match(headers={"region": "EU", **awkward})) == "sent"
    [(body, headers)] = receiver.take(1)
    assert (body, headers["region"], headers["note"][0]) == (b"<a/>", "EU", "é")
    assert (headers["Seshat-Key"], headers["Seshat-User"]) == ("log:7:ann/dear", "ann")
    assert not {"X", "Y", "seshat-user"} & set(headers)
    if receiver.url.startswith("nats"):
        assert (headers["Nats-Msg-Id"], headers.get("Nats-Rollup")) == ("log:7:ann/dear", None)


def test_a_template_writes_the_body(make, receiver):
    assert make(receiver.url, json={"says": "{a.b} {^h}"})(match(b'{"a": {"b": 1}}', {"h": "2"})) == "sent"
    assert json.loads(receiver.take(1)[0][0]) == {"says": "1 2"}


def test_on_kafka_each_saved_query_has_one_key(make):
    kafka = KafkaCluster()
    assert (
        make(kafka.url("out"))(match(), match()._replace(position=8), match()._replace(query="other"))
        == "sent"
    )
    assert sorted(each.key() for each in kafka.read("out", 3)) == [b"ann/dear", b"ann/dear", b"ann/other"]


def test_on_kafka_a_batch_may_be_longer_than_the_librarys_queue(make):
    kafka, sent = (
        KafkaCluster(),
        [match()._replace(position=at, message=b"<n>%d</n>" % at) for at in range(25)],
    )
    assert make(kafka.url("out"), options={"queue.buffering.max.messages": 10})(*sent) == "sent"
    assert [each.value() for each in kafka.read("out", 25)] == [each.message for each in sent]


@pytest.mark.parametrize("scheme", ["kafka", "mqtt", "nats"])
def test_a_server_that_is_down_is_a_failure_at_once(make, scheme):
    outcome = make(f"{scheme}://ann@{HOST}:{free_port()}/out", password_env="SECRET", timeout="1h")(match())
    assert outcome.startswith("failed: ") and "Connection refused" in outcome


@pytest.mark.parametrize("kind", [Mosquitto, CoreNats])
def test_what_was_matched_while_the_server_was_away_is_sent_when_it_is_back(keeper, tmp_path, kind):
    with kind(tmp_path).start() as server:
        broker = keeper(
            config=destinations(out=f"{'mqtt' if kind is Mosquitto else 'nats'}://{server.address}/out")
        )
        save(peer := broker.connect(), "all", "*", to="out")
        broker.publish(readings([0]))
        wait_for(lambda: listed(peer)["all"]["delivered"] == 1)
        server.kill()
        broker.publish(readings([1, 2]))
        wait_for(lambda: listed(peer)["all"]["failure"])
        broker.kill()
        take = server.start().subscribe("out")
        broker.start()
        assert [body for body, _ in take(2)] == readings([1, 2])


def test_a_wrong_password_or_a_missing_right_loses_nothing(make, tmp_path):
    (tmp_path / "rights").write_text("user ann\ntopic write out\n")
    ann = f'{{ user: ann, password: "{SECRET}", permissions: {{ publish: out }} }}'
    servers = {
        "mqtt": Mosquitto(tmp_path, f"acl_file {tmp_path / 'rights'}", password=SECRET),
        "nats": CoreNats(tmp_path, f"authorization {{ users = [{ann}] }}"),
    }
    for scheme, server in servers.items():
        with server.start():
            url = f"{scheme}://ann@{server.address}"
            assert make(f"{url}/out", password_env="SECRET")(match()) == "sent"
            for outcome in (
                make(f"{url}/other", password_env="SECRET"),
                make(f"{url}/out", password_env="PATH"),
            ):
                assert re.match("failed: .*(authoriz|permissions)", outcome(match()), re.IGNORECASE)


@pytest.mark.parametrize("url", ["kafka://HOST", "mqtt://HOST", "mqtt://HOST/a/#", "nats://HOST/a.*"])
def test_a_destination_needs_one_topic(make, url):
    with pytest.raises(ConfigError, match="url: expected"):
        make(url.replace("HOST", f"{HOST}:{free_port()}"))


def test_headers_and_json_go_from_a_source_through_the_store_to_a_webhook(keeper, tmp_path):
    with CoreNats(tmp_path).start() as nats, Hook() as hook:
        config = source(f"nats://{nats.address}/*") + destinations(raw=hook.url, subject=hook.url)
        broker = keeper(config=config + 'text = "{^nats-subject}"')
        save(peer := broker.connect(), "all", "*", destinations=["raw", "subject"])
        state_of(broker, state="up")
        nats.publish("wind", [b'{"a": 1}'])
        wait_for(lambda: len(hook.posts) == 2)
    sent = {post.body: post.headers["Content-Type"] for post in hook.posts}
    assert sent == {b'{"a": 1}': "application/json", b"wind": "text/plain; charset=utf-8"}
    assert matches(peer)[0]["headers"] == {"nats-subject": "wind"}
