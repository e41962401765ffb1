"""Against the mock cluster inside librdkafka. Joining a group takes it three seconds."""

import gzip
import threading
from contextlib import suppress

import pytest

from support.access import reload
from support.brokers import HOST, free_port, in_thread, readings, wait_for
from support.messaging import QUICK_GROUP, KafkaCluster
from support.sources import everything, source, state_of


@pytest.fixture
def kafka():
    return KafkaCluster(brokers=2)


def test_unrelated_brokers_each_read_it_all_from_where_they_are_told(serve, kafka):
    url = kafka.url("feed")
    kafka.produce("feed", [b"<old/>"], partition=0)
    latest, earliest = serve(config=source(url)), serve(config=source(url, start="earliest", group="mine"))
    state_of(latest, state="up")
    kafka.produce("feed", [b"<cut", None, gzip.compress(b"<a/>"), b'{"b": 1}'], partition=0)
    kafka.produce("feed", [b"<big/>"], partition=0, headers={"h": b"x" * 70_000})
    kafka.produce("feed", [b"<c/>"], partition=0, key=b"k\xff", headers=[("h", "é"), ("none", None)])
    assert everything(latest).bodies(3) == [b"<a/>", b'{"b": 1}', b"<c/>"]
    assert everything(earliest).bodies(4) == [b"<old/>", b"<a/>", b'{"b": 1}', b"<c/>"]
    assert latest.subscriber(r"--from earliest ^h = é & ^kafka-key % xff & EXISTS ^none").bodies(1) == [
        b"<c/>"
    ]
    state_of(latest, accepted=3, rejected=3)
    earliest.process.terminate()
    assert (earliest.process.wait(), kafka.committed("feed", "mine")) == (0, 7)


@pytest.mark.slow
def test_a_kill_before_the_first_record_skips_nothing(keeper, kafka):
    broker = keeper(config=source(kafka.url("feed"), options=QUICK_GROUP))
    state_of(broker, state="up")
    broker.kill()
    kafka.produce("feed", readings(range(10)), key=b"k")
    assert everything(broker.start()).bodies(10) == readings(range(10))


@pytest.mark.slow
def test_without_a_root_it_commits_nothing_and_stays_in_its_group(serve, kafka):
    url, port, sent = kafka.url("feed"), free_port(), readings(range(1600), size=10_000)
    options = QUICK_GROUP | {
        "max.poll.interval.ms": 3000,
        "enable.auto.commit": True,
        "auto.commit.interval.ms": 100,
    }
    child = serve("--parent", f"{HOST}:{port}", config=source(url, group="g", options=options))
    state_of(child, state="up")
    for partition in range(4):
        kafka.produce("feed", sent[partition::4], partition=partition)
    wait_for(lambda: (state_of(child)["idle"] or 0) > 6)
    assert (state_of(child)["state"], kafka.committed("feed", "g")) == ("paused", 0)
    assert sorted(everything(serve(port=port)).bodies(1600)) == sorted(sent)
    wait_for(lambda: kafka.committed("feed", "g") == 1600, pause=0.1)
    state_of(child, state="up", accepted=1600)
    assert "is down" not in child.log


@pytest.mark.slow
def test_two_trees_share_a_group_and_their_subscribers_miss_nothing_when_one_is_killed(
    serve, kafka, tmp_path
):
    def follow(reader):
        with suppress(AssertionError, OSError, ValueError):  # at the end of the test
            reader.until(lambda: False)

    def produce():
        for start in range(0, 200_000, 200):
            if stop.wait(0.01):
                return
            for key in range(8):
                kafka.produce("feed", readings(range(start + key, start + 200, 8)), partition=key % 4)
            sent.update(readings(range(start, start + 200)))

    config = source(kafka.url("feed"), group="trees", start="earliest", options=QUICK_GROUP)
    roots = [serve("--data-dir", tmp_path / name, config=config) for name in "ab"]
    readers = [everything(serve("--parent", root.address).connected()) for root in roots]
    stop, sent = threading.Event(), set()
    for reader in readers:
        in_thread(follow, reader)
    producing = in_thread(produce)
    wait_for(lambda: all(len(reader.messages) > 2000 for reader in readers))
    roots[0].kill()
    before = len(sent)
    wait_for(lambda: len(sent) > before + 5000)
    stop.set()
    producing.join()

    # What the dead root had stored and not yet passed on is in its log, so it comes when that root is back.
    wait_for(lambda: kafka.committed("feed", "trees") == len(sent), pause=0.2)
    roots[0].start()
    wait_for(lambda: {each.body for reader in readers for each in reader.messages[:]} == sent, pause=0.2)
    assert sum(len(reader.messages) for reader in readers) < 1.5 * len(sent)
    assert not [reader.warnings("gap") for reader in readers if reader.warnings("gap")]


def test_a_missing_topic_is_named_and_read_from_its_start_once_it_is_there(serve, kafka):
    broker = serve(config=source(f"kafka://{kafka.address}/later"))
    assert "Unknown topic" in state_of(broker, state="down")["reason"]
    kafka.produce("later", [b"<first/>"])
    assert everything(broker).bodies(1) == [b"<first/>"]
    state_of(broker, state="up")


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        QUICK_GROUP,
        QUICK_GROUP | {"partition.assignment.strategy": "cooperative-sticky"},
        {"group.protocol": "consumer"},
    ],
    ids=["eager", "cooperative", "consumer protocol"],
)
def test_members_that_come_and_go_by_reloads_hand_over_without_loss_or_repeat(serve, kafka, options):
    config = source(kafka.url("feed"), group="trees", options=options)
    kafka.produce("feed", [b"<old/>"])
    first, second = serve(config=config), serve(config=config)

    def send(numbers):
        for partition in range(4):
            kafka.produce("feed", readings(numbers[partition::4]), partition=partition)
        wait_for(lambda: kafka.committed("feed", "trees") == 1 + numbers.stop, pause=0.1)

    for broker in (first, second):
        state_of(broker, state="up")
    send(range(100))
    reload(first, "")
    send(range(100, 200))
    reload(first, config)
    state_of(first, state="up")
    send(range(200, 300))
    counts = {broker: broker.stats()["messages_in"] for broker in (first, second)}
    received = [body for broker, count in counts.items() for body in everything(broker).bodies(count)]
    assert sorted(received) == sorted(readings(range(300)))


@pytest.mark.slow
def test_a_cluster_that_goes_away_is_one_line_and_does_not_delay_the_end(serve, kafka):
    broker = serve(config=source(kafka.url("feed")))
    state_of(broker, state="up")
    kafka.stop()
    state_of(broker, state="down")
    broker.process.terminate()
    assert (broker.process.wait(8), broker.log.count("a source is down")) == (0, 1)


@pytest.mark.slow
def test_records_that_kafka_evicts_before_they_are_read_are_reported(serve, kafka):
    broker = serve(config=source(kafka.url("feed"), options=QUICK_GROUP))
    state_of(broker, state="up")
    broker.kill()
    kafka.produce("feed", readings(range(20), size=500_000), partition=2)  # the mock cluster keeps 5 MB
    broker.start()
    wait_for(lambda: "evicted records" in broker.log)
    assert broker.subscriber("--from earliest n = 19").bodies(1) == readings([19], size=500_000)
