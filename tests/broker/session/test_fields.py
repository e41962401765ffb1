import pytest

from support.access import child_as, publish_as, reload, signed_in, users
from support.brokers import readings
from support.programs import cli


def test_a_path_that_leads_nowhere_is_warned_of_with_where_its_name_is(serve):
    broker = serve()
    broker.publish([b"<tank id='1'><top><Pressure>4</Pressure></top></tank>", b"<pipe><Flow>2</Flow></pipe>"])
    peer = broker.subscriber("top/Pressure > 4 & /pipe/Flow > 1 & tank/@id = 1", "--name b /Pressure > 4")
    assert peer.until(lambda: peer.notices) == [
        "-WARN unknown-field name=b no recent message has /Pressure; did you mean /tank/top/Pressure?"
    ]


def test_large_messages_on_many_topics_make_no_sample_that_a_link_cannot_carry(serve):
    limits = '[limits]\nmessage_size = "2MiB"'
    root = serve(config=limits)
    child = serve("--parent", root.address, config=limits).connected()
    root.publish([b"<small/>"])
    for topic in range(24):
        root.publish(readings([topic], size=2_000_000), f"t{topic}")
    peer = child.connect()
    peer.ok("FIELDS")
    assert {item.split()[0] for item in peer.items} >= {"/small", "/reading/@parity"}
    assert "no link" not in child.log


def test_a_field_is_judged_by_the_messages_of_the_subscriptions_topics(serve):
    broker = serve()
    for topic, message in (("quotes", b"<q><Price>1</Price></q>"), ("awards", b"<a><Prize>1</Prize></a>")):
        broker.publish([message], topic)
    quiet = (
        "Prize = 1",
        "--topic awards Prize = 1",
        "--topic a* --topic q* Prize = 1",
        "--topic new Prise = 1",
    )
    peer = broker.subscriber(*quiet, "--name b --topic quotes Prize = 1")
    peer.ok("PING")
    assert peer.notices == ["-WARN unknown-field name=b no recent message has Prize; did you mean Price?"]


@pytest.mark.parametrize("at_child", [False, True])
def test_a_topic_that_is_close_to_a_known_one_gets_a_hint(serve, at_child):
    root = serve()
    for topic in ("quotes", "alerts.north", "sensor-1"):
        root.publish(readings([1]), topic)
    broker = serve("--parent", root.address).connected() if at_child else root
    globs = ("quotes", "alerts.*", "sensor-2", "elsewhere", "*.south", "qoutes,sensor-1", "alert.*")
    peer = broker.subscriber(*(f"--topic {glob} *" for glob in globs))
    peer.ok("PING")
    assert sorted(peer.notices) == [
        "-WARN unknown-topic name=6 no recent message has the topic qoutes; did you mean quotes?",
        "-WARN unknown-topic name=7 no recent message has the topic alert.*; did you mean alerts.*?",
    ]


def test_a_hint_names_no_topic_that_the_user_may_not_receive(serve):
    broker = serve(config=users(feed={"publish": ["*"]}, ann={"subscribe": ["secre?"]}))
    publish_as(broker, "feed", "secrets", readings([1]))
    peer = signed_in(broker, "ann", "--topic secret *")
    peer.ok("PING")
    assert peer.notices == []


def test_saving_a_query_warns_as_subscribing_does(keeper):
    broker = keeper()
    broker.publish(readings([1]), "wind")
    for topic, warning in (("wind", b"has pairty; did you mean parity?"), ("wnid", b"did you mean wind?")):
        done = cli("queries", "add", "--broker", broker.address, "--topic", topic, topic, "pairty = odd")
        assert done.returncode == 0 and warning in done.stderr


def test_a_subscriber_hears_when_a_link_above_may_not_receive_its_topic(serve):
    def granting(*topics):
        return users(edge={"link": True, "subscribe": topics})

    root = serve(config=granting("alerts.*", "quotes"))
    middle = child_as(serve, root, "edge").connected()
    leaf = serve("--parent", middle.address).connected()
    peer = leaf.subscriber(
        "*", "--topic alerts.north *", "--name q --topic quotes *", "--name w --topic wind *"
    )
    peer.ok("PING")
    text = "a link on the way to this broker, of the user edge, may not receive"
    assert peer.notices == [f"-WARN denied name=w {text} wind"]
    reload(root, granting("alerts.*"))
    assert peer.until(lambda: peer.notices[1:]) == [f"-WARN denied name=q {text} quotes"]
