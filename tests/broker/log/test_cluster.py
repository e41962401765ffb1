"""Two roots and a leaf on three NATS servers. Elections make these slow."""

import contextlib
import itertools
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.brokers import Peer, readings, wait_for
from support.nats import Cluster

pytestmark = [pytest.mark.slow, pytest.mark.timeout(400)]


@pytest.fixture
def cluster(tmp_path):
    with Cluster(tmp_path, size=3) as cluster:
        yield cluster


def with_long_timeout(peer):
    peer.socket.settimeout(120)
    return peer


def is_healthy(cluster):
    raft = (cluster.info("feed") or {}).get("cluster", {})
    return raft.get("leader") and [each["current"] for each in raft["replicas"]] == [True, True]


class Load:
    """Publishes at one broker until told to stop, through whatever happens to it."""

    def __init__(self, broker, first):
        self.broker, self.acknowledged, self._numbers = broker, [], itertools.count(first)

    def run(self, stop, chance):
        while not stop.wait(0.05):
            with (
                contextlib.suppress(OSError, AssertionError),
                contextlib.closing(with_long_timeout(Peer(self.broker.port))) as peer,
            ):
                while not stop.wait(0.01):
                    count, size = chance.choice([(1, 0), (30, 100), (30, 100), (3, 20_000)])
                    batch = readings(itertools.islice(self._numbers, count), size)
                    peer.send(b"".join(batch))
                    peer.sync()
                    self.acknowledged += batch


def test_a_leaf_gets_every_acknowledged_message_once_while_roots_and_servers_die(serve, cluster):
    def progress():
        for load, before in [(load, len(load.acknowledged)) for load in loads]:
            wait_for(lambda load=load, before=before: len(load.acknowledged) > before + 100, seconds=90)

    def read(peer):
        peer.until(lambda: peer.messages and peer.messages[-1].body == b"<end/>")
        assert not peer.warnings("gap")
        return [(message.position, message.body) for message in peer.messages]

    chance, stop = random.Random(10), threading.Event()
    roots = [serve("--log", cluster.url("feed")) for _ in range(2)]
    leaf = serve("--parent", roots[0].address, "--parent", roots[1].address).connected()
    assert cluster.info("feed")["config"]["num_replicas"] == 3
    loads = [Load(broker, number * 10**9) for number, broker in enumerate([leaf, *roots])]
    with ThreadPoolExecutor() as pool:
        reading = pool.submit(read, with_long_timeout(leaf.subscriber("*")))
        publishing = [pool.submit(load.run, stop, random.Random(chance.random())) for load in loads]
        try:
            for round_ in range(4):
                progress()
                leader = int(
                    wait_for(lambda: is_healthy(cluster) and cluster.info("feed"), 60)["cluster"]["leader"]
                )
                server = chance.choice(
                    [each for each in cluster.servers if round_ % 2 or each.port == leader]
                )
                victims = chance.sample([server, roots[round_ % 2]], 2)
                for victim in victims:
                    stop.wait(chance.uniform(0, 0.3))
                    victim.kill()
                stop.wait(chance.uniform(0, 2))
                server.start()
                roots[round_ % 2].start()
            progress()
        finally:
            stop.set()
            for each in publishing:
                each.result()
            leaf.publish([b"<end/>"])
        live = reading.result()
    indexes = {body: at for at, (_, body) in enumerate(live)}
    assert len(indexes) == len(live) and live == sorted(live)
    for load in loads:
        order = [indexes[body] for body in load.acknowledged]
        assert order == sorted(order)
    for root in roots:
        assert read(with_long_timeout(root.subscriber("--from earliest *"))) == live


def test_without_a_quorum_a_publisher_is_told_after_a_minute_and_the_root_carries_on(serve, cluster):
    root = serve("--log", cluster.url("feed"))
    subscriber, publisher = with_long_timeout(root.subscriber("*")), with_long_timeout(root.connect())
    for server in cluster.servers[:2]:
        server.kill()
    assert publisher.ask("<doubtful/>\nSYNC").startswith("-ERR storage")
    for server in cluster.servers[:2]:
        server.start()
    publisher.send("<after/>")
    assert publisher.sync()["accepted"] == 1
    subscriber.until(lambda: subscriber.messages and subscriber.messages[-1].body == b"<after/>")
    assert len(subscriber.messages) <= 2
