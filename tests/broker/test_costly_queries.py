"""Real brokers, and a query that is costly on one large message however it is indexed."""

import json

import pytest

from support.brokers import Relay, readings, wait_for
from support.state import LIVE, TRACKS, Watcher, track

COSTLY = "v MATCHES '^[a-z][0-9]$' | n >= 0"
MANY_VALUES = b"<m>" + b"".join(b"<v>%d</v>" % n for n in range(400_000)) + b"</m>"


def test_a_costly_subscriber_is_isolated_and_everybody_gets_everything_in_order(serve):
    broker = serve()
    heavy, light = broker.subscriber(COSTLY), broker.subscriber("n >= 0")
    broker.publish([*readings([1]), MANY_VALUES, *readings([2]), MANY_VALUES, *readings([3])])
    assert light.bodies(3) == heavy.bodies(3) == readings([1, 2, 3])
    assert broker.log.count("isolating a subscriber with costly queries") == 1


def test_a_costly_child_is_sent_more_and_filters_it_itself(serve):
    root = serve()
    child = serve("--parent", root.address).connected()
    heavy = child.subscriber(COSTLY)
    root.publish([MANY_VALUES, MANY_VALUES, b"<unwanted/>", *readings([1])])
    assert heavy.bodies(1) == readings([1])
    assert "sending a child more, in place of its costly queries" in root.log
    assert child.stats()["messages_in"] >= 2


def test_a_child_with_many_queries_resumes_with_everything_and_is_then_selective_again(serve):
    root = serve(config="[limits]\ninterests = 450\n")  # `*` stands in without counting
    with Relay(root.port) as relay:
        child = serve("--parent", relay.address).connected()
        reader, asker = child.subscriber(*(f"n = {n}" for n in range(450))), root.connect()
        relay.cut()
        child.connected(False)
        root.publish(readings([7, 1000]))
        relay.upward.clear()
        relay.mend()
        assert reader.bodies(1) == readings([7])
        assert relay.upward[: relay.upward.index(b"Resume")].count(b"Register") == 1
        wait_for(lambda: b"Withdraw" in relay.upward)
        reader.ok("n = 8 & m = 1")  # it is covered; once it is confirmed, the root has dealt with all before
        assert [node["link"]["queries"] for node in json.loads(asker.ok("CALL tree"))["children"]] == [450]
        before = child.stats()["messages_in"]
        root.publish(readings([1001, 8]))
        assert (reader.bodies(1), child.stats()["messages_in"]) == (readings([8]), before + 1)


def test_large_queries_cross_links_and_take_effect_in_their_order(serve):
    root = serve()
    child = serve("--parent", root.address).connected()
    large = " | ".join(f"a{n} = 1" for n in range(4000)) + " | n = 1"
    reader = child.subscriber(f"--name large {large}", "n = 2")
    root.publish(readings(range(4)))
    assert reader.bodies(2) == readings([1, 2])
    reader.ok("UNSUBSCRIBE large")
    reader.ok("n = 3")
    before = child.stats()["messages_in"]
    root.publish(readings(range(4)))
    assert (reader.bodies(2), child.stats()["messages_in"]) == (readings([2, 3]), before + 2)


def test_accept_snapshots_and_selections_keep_the_order_around_a_large_message(serve):
    accept = "accept = ['v < 5']\n"
    root = serve(config=accept + TRACKS)
    child = serve("--parent", root.address, config=accept).connected()
    large = track("b", 2)[:-2] + b">" + MANY_VALUES.replace(b"v>", b"w>") + b"</u>"
    selecting = "--select id,first=w[.>0] v > 0"
    live = child.subscriber(selecting)
    assert root.publish([track("a", 1), large, track("c", 9), track("d", 3)], "t")["refused"] == 1
    lines = [b'{"id":"a","first":null}', b'{"id":"b","first":"1"}', b'{"id":"d","first":null}']
    assert live.bodies(3) == child.subscriber(f"--from earliest {selecting}").bodies(3) == lines
    assert Watcher(child, f"--current {selecting}").take(4) == [*lines, LIVE]


@pytest.mark.parametrize("options", ["", "--select n"])
def test_a_broker_that_is_stopped_first_delivers_what_is_in_a_thread(serve, options):
    broker = serve()
    reader = broker.subscriber(f"{options} w = 7 | n = 2")
    large = b'<m n="1">' + b"<w>7</w>" * 300_000 + b"</m>"
    last = broker.publish([large, large] if options else [large])["position"]
    broker.process.terminate()
    reader.until(lambda: reader.warnings("shutdown"))
    assert [each.position for each in reader.messages[-1:]] == [last]
    assert not reader.warnings("gap")
