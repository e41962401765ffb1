"""Sources and destinations for Kafka and MQTT, beside bare loops of the client libraries that they use."""

import asyncio
import secrets
import shutil
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from importlib.metadata import version
from itertools import count, islice
from typing import Any

from confluent_kafka import Consumer, Message, Producer, TopicPartition
from paho.mqtt.client import Client as MqttClient
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from seshat.broker import BlockingClient
from seshat.broker.bridges.mqtt import WINDOW
from seshat.broker.config import DestinationSettings, Url
from seshat.broker.destinations import Match, make_destination
from seshat.broker.sources.kafka import DEFAULTS

from ..data.quotes import quotes
from ..figures import Target
from ..measuring import Bench, BenchError, Side, expect
from ..rig.processes import until
from ..rig.servers import HOST, Server, serving, seshat

CONFIG = "bridge.toml"
SESSION = "bench"
SMALL_LOG = "--retain=8MiB"  # it is soon full, as that of a broker which has run for a while
PARTITIONS = 4  # of every topic in the mock cluster
COMPRESSED = {"compression.type": "lz4"}  # the mock cluster keeps only 5 MB of each partition


def run(bench: Bench) -> None:
    bench.findings.versions |= {f"{name} {version(name)}" for name in ("confluent-kafka", "paho-mqtt")}
    cluster = Producer({"test.mock.num.brokers": 1, "log_level": 0, "linger.ms": 50, **COMPRESSED})
    _kafka_source(bench, cluster, quotes() * bench.size(320, quick=40))
    _kafka_destination(bench, cluster, quotes() * bench.size(100, quick=4))
    if mosquitto := shutil.which("mosquitto") or shutil.which("mosquitto", path="/usr/sbin"):
        _mqtt_source(bench, mosquitto, quotes() * bench.size(40, quick=4))
    else:
        bench.findings.notes.append("`mosquitto` is not installed, so MQTT is left out.")


@contextmanager
def _broker(bench: Bench, config: str, *options: str) -> Iterator[tuple[Server, BlockingClient]]:
    (file := bench.scratch / CONFIG).write_text(config)
    with seshat(bench, f"--config={file}", *options) as server, BlockingClient(server.address) as client:
        yield server, client


def _rate_of(progress: Callable[[], int], total: int) -> float:
    """Returns the rate of a count from the last time that it was seen at 0, which leaves connecting out."""
    start = time.perf_counter()

    def finished() -> bool:
        nonlocal start
        asked = time.perf_counter()
        if not (done := progress()):
            start = asked
        return done >= total

    until(finished, "all the messages")
    elapsed = time.perf_counter() - start
    expect("the messages counted", progress(), total)
    return total / elapsed


def _accepted(client: BlockingClient) -> int:
    return sum(source["accepted"] for source in client.stats()["sources"])


def _address(cluster: Producer) -> str:
    [server] = cluster.list_topics(timeout=10).brokers.values()
    return f"{server.host}:{server.port}"


def _kafka_source(bench: Bench, cluster: Producer, messages: list[bytes]) -> None:
    def ours() -> float:
        source = f'url = "kafka://{address}/{topic}"\nstart = "earliest"\ngroup = "{secrets.token_hex(4)}"'
        with _broker(bench, f"[[sources]]\n{source}", SMALL_LOG) as (_, client):
            return _rate_of(lambda: _accepted(client), len(messages))

    def bare(receive: Callable[[Consumer], Iterator[Message]]) -> float:
        with closing(Consumer(DEFAULTS | {"bootstrap.servers": address, "group.id": "bare"})) as consumer:
            consumer.assign([TopicPartition(topic, number, 0) for number in range(PARTITIONS)])
            records = receive(consumer)
            size = len(next(records).value() or b"")
            start = time.perf_counter()
            for record in islice(records, len(messages) - 1):
                if not record.error():
                    size += len(record.value() or b"")
            elapsed = time.perf_counter() - start
        expect("the bytes received", size, sum(map(len, messages)))
        return len(messages) / elapsed

    address, topic = _address(cluster), "quotes"
    for number, message in enumerate(messages):
        cluster.produce(topic, message, partition=number % PARTITIONS)
        if not number % 10_000:
            cluster.flush()
    cluster.flush()
    for name, receive in (("consume", _many), ("poll", _one)):
        beside = Side(f"a loop of `{name}`", partial(bare, receive))
        bench.measure("Kafka source", ours, beside, target=Target(least=0.8))


def _many(consumer: Consumer) -> Iterator[Message]:
    while True:
        yield from consumer.consume(1000, 0.01)


def _one(consumer: Consumer) -> Iterator[Message]:
    while True:
        if (record := consumer.poll(0.01)) is not None:
            yield record


def _kafka_destination(bench: Bench, cluster: Producer, messages: list[bytes]) -> None:
    def ours() -> float:
        config = f'[destinations.out]\nurl = "kafka://{address}/out"'
        with _broker(bench, config, f"--data-dir={bench.scratch / str(next(rounds))}") as (_, client):
            client.call("queries.add", name="all", query="*", to="out")
            client.publish_many(messages[:1])
            until(lambda: delivered(client), "the first match")
            start = time.perf_counter()
            client.publish_many(messages)
            until(lambda: delivered(client) > len(messages), "the matches")
            return len(messages) / (time.perf_counter() - start)

    def delivered(client: BlockingClient) -> int:
        return int(client.call("queries.list")["items"][0]["delivered"])

    def bare() -> float:
        producer = Producer({"bootstrap.servers": address, "enable.idempotence": True})
        headers: Any = first.description()
        producer.produce("out", messages[0], b"all")
        producer.flush()
        start = time.perf_counter()
        for message in messages:
            producer.produce("out", message, b"all", headers=headers)
        expect("the records left over", producer.flush(60), 0)
        return len(messages) / (time.perf_counter() - start)

    async def alone() -> float:
        settings = DestinationSettings(url=Url(f"kafka://{address}/out"))
        destination, _ = make_destination("out", settings)
        matches = [
            first._replace(position=first.position + at, message=each) for at, each in enumerate(messages)
        ]
        await destination.send([first])
        start, size = time.perf_counter(), destination.batch_size
        for at in range(0, len(matches), size):
            await destination.send(matches[at : at + size])
        elapsed = time.perf_counter() - start
        await destination.close()
        return len(messages) / elapsed

    address, rounds = _address(cluster), count()
    first = Match("", "all", secrets.token_hex(8), 1 << 50, time.time(), "default", messages[0])
    beside, target = Side("a loop of `produce`", bare), Target(least=0.5)
    bench.measure("Kafka destination, given its matches", lambda: asyncio.run(alone()), beside, target=target)
    bench.measure("Kafka destination, from the publisher on", ours, beside, target=target)


def _mqtt_source(bench: Bench, mosquitto: str, messages: list[bytes]) -> None:
    def command(port: int) -> list[str]:
        settings = f"listener {port} {HOST}\nallow_anonymous true\nmax_queued_messages 0\n"
        (file := bench.scratch / "mosquitto.conf").write_text(settings)
        return [mosquitto, "-c", str(file)]

    def ours() -> float:
        _fill_session(server, messages)
        with _broker(bench, "", SMALL_LOG) as (broker, client):
            source = f'[[sources]]\nurl = "mqtt://{server.address}/quotes"\ngroup = "{SESSION}"'
            (bench.scratch / CONFIG).write_text(source)
            broker.process.send_signal(signal.SIGHUP)  # so that it begins while we are watching
            return _rate_of(lambda: _accepted(client), len(messages))

    def bare() -> float:
        _fill_session(server, messages)
        received: list[bytes] = []
        client = _mqtt_client(server, clean=False)
        client.on_message = lambda _, __, message: received.append(bytes(message.payload))
        start = time.perf_counter()
        while len(received) < len(messages):
            if client.loop():
                raise BenchError("mosquitto closed the connection")
        elapsed = time.perf_counter() - start
        client.disconnect()
        expect("the messages received", received, messages)
        return len(messages) / elapsed

    with serving(bench, command) as server:
        bench.measure("MQTT source", ours, Side("paho-mqtt's loop", bare), target=Target(least=0.8))


def _mqtt_client(server: Server, *, clean: bool, name: str = SESSION) -> MqttClient:
    client = MqttClient(CallbackAPIVersion.VERSION2, name, protocol=MQTTProtocolVersion.MQTTv5)
    wishes = Properties(PacketTypes.CONNECT)
    wishes.SessionExpiryInterval, wishes.ReceiveMaximum = 3600, WINDOW
    client.connect(HOST, server.port, clean_start=clean, properties=wishes)
    return client


def _fill_session(server: Server, messages: list[bytes]) -> None:
    """Makes the session anew, and publishes while nobody is connected to it."""

    def leave(*answer: object) -> None:
        subscriber.disconnect()

    subscriber = _mqtt_client(server, clean=True)
    subscriber.on_subscribe = leave
    subscriber.subscribe("quotes", 1)
    subscriber.loop_forever()
    publisher = _mqtt_client(server, clean=True, name="publisher")
    for message in messages:
        sent = publisher.publish("quotes", message, 1)
        while not sent.is_published():
            publisher.loop()
    publisher.disconnect()
