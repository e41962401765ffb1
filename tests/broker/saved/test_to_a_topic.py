"""Saved queries whose destination is a topic of the broker itself."""

import json

from support.access import signed_in, users
from support.brokers import wait_for
from support.saved import destinations, listed, save

HITS = destinations(hits="topic:hits")


def settled(peer, name, count):
    wait_for(lambda: (query := listed(peer)[name])["delivered"] + query["refused"] == count)
    return listed(peer)[name]


def test_a_match_is_published_with_its_headers_and_the_name_of_its_query(keeper):
    broker = keeper(config=HITS)
    peer, reader = (
        broker.connect(),
        broker.subscriber("--topic hits ^Seshat-Query = big & ^by = ann"),
    )
    save(peer, "big", "v > 9", topic="default", to="hits")
    save(peer, "odd", "v = 11", topic="default", to="hits")
    for v in (1, 11, 12):
        peer.send(b'PUB 9 {"by":"ann","Seshat-Query":"forged"}\n{"v": %2d}' % v)
    assert reader.bodies(2) == [b'{"v": 11}', b'{"v": 12}']
    assert (settled(peer, "big", 2)["delivered"], settled(peer, "odd", 1)["delivered"]) == (2, 1)


def test_a_template_replaces_the_body_unless_that_is_too_large(keeper):
    template = 'json = { rule = "{@@query}", twice = "{v}{v}" }\n[limits]\nmessage_size = "1KiB"'
    broker = keeper(config=HITS + template)
    peer, reader = broker.connect(), broker.subscriber("--topic hits *")
    save(peer, "all", "*", topic="t", to="hits")
    broker.publish([b"<m><v>%b</v></m>" % text for text in (b"x" * 600, b"y")], "t")
    assert json.loads(reader.bodies(1)[0]) == {"rule": "all", "twice": "yy"}
    assert "larger than" in settled(peer, "all", 2)["last_refusal"]["reason"]


def test_matches_never_go_round_in_a_circle(keeper):
    broker = keeper(config=destinations(a="topic:a", b="topic:b"))
    peer = broker.connect()
    for name in "ab":
        save(peer, name, "*", to=name)
    broker.publish([b"<m/>"], "t")
    for name in "ab":
        query = settled(peer, name, 3)
        assert (query["matched"], query["delivered"]) == (3, 1)
        assert "to which a destination publishes" in query["last_refusal"]["reason"]


def test_the_user_of_the_query_needs_the_grant_to_publish(keeper):
    broker = keeper(config=HITS + users(ann={"publish": ["default"], "subscribe": ["*"]}))
    peer = signed_in(broker, "ann")
    save(peer, "all", "*", to="hits")
    peer.send(b"<m/>")
    query = settled(peer, "all", 1)
    assert (query["delivered"], query["last_refusal"]["reason"]) == (0, "ann may not publish to hits")


def test_a_child_sends_its_matches_up_to_the_root(serve, keeper):
    root = serve()
    child = keeper("--parent", root.address, config=HITS).connected()
    reader = root.subscriber("--topic hits *")
    save(child.connect(), "all", "*", topic="t", to="hits")
    root.publish([b"<m/>"], "t")
    assert reader.bodies(1) == [b"<m/>"]
