"""Several topics in one subscription, on every way in."""

from contextlib import closing

from support.access import child_as, signed_in, users
from support.brokers import HOST, Peer, free_port, wait_for
from support.http import Events, Web
from support.programs import cli
from support.saved import found, listed
from support.stomp import Stomp, with_stomp

MESSAGES = {topic: f"<m t='{topic}'/>".encode() for topic in ("a", "b", "c.1", "ab")}
WANTED = [MESSAGES[topic] for topic in ("a", "c.1", "ab")]


def publish(broker):
    for topic, message in MESSAGES.items():
        broker.publish([message], topic)


def test_each_message_comes_once_live_and_in_a_replay_and_only_they_cross_the_link(serve):
    root = serve()
    child = serve("--parent", root.address).connected()
    topics = "--topic a --topic c.* --topic a*,a"
    live = child.subscriber(f"{topics} *")
    publish(root)
    assert live.bodies(3) == WANTED
    assert root.stats()["children"][0]["link"]["messages"] == 3
    assert child.subscriber(f"{topics} --from earliest *").bodies(3) == WANTED
    child.hang_up()
    assert live.notices == []


def test_the_commands_a_feed_events_and_stomp_take_several(serve, tmp_path):
    web, port = Web(), free_port()
    feed = f'[[feeds]]\nlisten = "{HOST}:{port}"\ntopic = ["a*", "c.*"]'
    broker = with_stomp(serve, "--http", web.address, "--data-dir", tmp_path / "state", config=feed)
    flags = ("--broker", broker.address, "--topic", "c.*", "--topic", "a*")
    assert cli("queries", "add", *flags, "both", "*").stderr == b""
    stomp = Stomp(broker).connect()
    stomp.ok("SUBSCRIBE", id="s", destination="/topic/a*,/topic/c.>")
    with closing(Peer(port)) as reader:
        wait_for(lambda: broker.stats()["subscriptions"] == 2)
        publish(broker)
        assert [reader.line().encode() for _ in WANTED] == WANTED
    assert stomp.bodies(3) == WANTED
    stomp.close()
    with web.open("GET", "/events?query=*&topic=a*&topic=c.*&from=earliest") as response:
        assert Events(response).bodies(3) == WANTED
    assert cli("subscribe", *flags, "--from", "earliest", "--count", 3, "*").stdout.splitlines() == WANTED
    broker.kill()
    peer = broker.start().connect()
    assert (listed(peer)["both"]["topic"], found(peer)) == ("a*,c.*", WANTED)


def test_current_state_is_taken_from_several(serve):
    root = serve(config="".join(f'[topics."{topic}"]\nkey = "@t"\n' for topic in MESSAGES))
    publish(root)
    child = serve("--parent", root.address).connected()
    done = cli("current", "--broker", child.address, "--topic", "a*", "--topic", "c.*", "*")
    assert done.stdout.splitlines() == WANTED


def test_each_must_be_granted_and_their_number_is_limited(serve):
    root = serve(config=users(ann={"subscribe": ["a*"], "link": True}))
    peer = signed_in(root, "ann")
    assert peer.ask("SUBSCRIBE --topic b --topic a *") == "-ERR denied ann may not subscribe to b"
    assert "up to 100" in peer.ask("SUBSCRIBE " + "".join(f"--topic a{n} " for n in range(101)) + "*")
    below = child_as(serve, root, "ann").connected().subscriber("--topic b --topic a *")
    assert below.until(lambda: below.notices)[0].endswith("may not receive b")


def test_any_other_option_that_is_repeated_is_warned_of(serve):
    peer = serve().subscriber("--name a --name b --name c *")
    assert peer.until(lambda: peer.notices) == [
        "-WARN repeated name=c --name takes one value; only the last counts"
    ]
