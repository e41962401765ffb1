import json
import socket
import subprocess

import pytest

from support.brokers import HOST, Relay, brokers, in_thread, readings, wait_for
from support.programs import require


@pytest.fixture(scope="module")
def shared_broker(tmp_path_factory):
    with brokers(tmp_path_factory.mktemp("line")) as serve:
        yield serve("--name", "depot", config='limits = { message_size = "1MiB" }')


@pytest.fixture
def broker(shared_broker):
    yield shared_broker
    while shared_broker.peers:
        shared_broker.peers.pop().close()


def test_a_typed_query_gets_its_messages_as_they_were_published(broker):
    person, spaced = broker.connect(), b"<reading\tn = '7' ><!-- kept --></reading >"
    assert person.ask("n > 5\r") == "+OK 1"
    broker.publish([*readings([5]), spaced, *readings([6])])
    assert [person.line().encode() for _ in range(2)] == [spaced, *readings([6])]


def test_netcat_publishes_and_subscribes(broker):
    netcat = [require("nc"), "-N", HOST, str(broker.port)]
    with subprocess.Popen(netcat, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as listener:
        try:
            listener.stdin.write(b"parity = odd")  # ended by the end of input
            listener.stdin.close()
            assert listener.stdout.readline() == b"+OK 1\n"
            sent = subprocess.run(netcat, input=b"".join(readings(range(4))), capture_output=True, timeout=30)
            assert sent.stdout == b""
            assert [listener.stdout.readline().strip() for _ in range(2)] == readings([1, 3])
        finally:
            listener.kill()


def test_a_message_arrives_once_with_the_names_that_it_matched(broker):
    peer = broker.subscriber("--name odd parity = odd", "--name=big n >= 2", "--name again parity = odd")
    last = broker.publish(readings(range(4)), topic="plant.7")["position"]
    assert peer.receive(3) == [
        (last - 2, "plant.7", ["odd", "again"], *readings([1])),
        (last - 1, "plant.7", ["big"], *readings([2])),
        (last, "plant.7", ["odd", "big", "again"], *readings([3])),
    ]


def test_a_topic_glob_narrows_a_subscription(broker):
    peer = broker.subscriber("--topic 'rail.*' *", "--topic sea n = 1")
    for topic in ("rail", "rail.north", "sea"):
        broker.publish(readings([0, 1]), topic)
    assert [(got.topic, got.names) for got in peer.receive(3)] == [
        *[("rail.north", ["1"])] * 2,
        ("sea", ["2"]),
    ]


def test_nothing_arrives_after_unsubscribe(broker):
    peer = broker.subscriber("n = 1", "--sql n + 1 = 3", "n = 3")
    assert peer.ok("unsubscribe 1") == "1"
    peer.ok("LIST")
    assert peer.items == ["2 --sql n + 1 = 3", "3 n = 3"]
    broker.publish(readings([1, 2]))
    assert peer.ok("UNSUBSCRIBE *") == "2"
    broker.publish(readings([3]))
    peer.ok("PING")
    assert [message.body for message in peer.messages] == readings([2])


@pytest.mark.parametrize(
    ("line", "reply"),
    [
        ("n >", "-ERR syntax column 4: "),
        ("SUBSCRIBE", "-ERR syntax column 1: "),
        ("SUBSCRIBE --fast n = 1", "-ERR syntax unknown option --fast"),
        ("SUBSCRIBE --sql=no n = 1", "-ERR syntax --sql takes no value"),
        ("SUBSCRIBE --name a,b *", "-ERR syntax --name"),
        ("SUBSCRIBE --topic a/b *", "-ERR syntax --topic"),
        ("SUBSCRIBE --from yesterday *", "-ERR syntax --from"),
        ("UNSUBSCRIBE \x1b[2J\u2028x", "-ERR not-found there is no subscription called \\x1b[2J\\u2028x"),
        ("TOPIC two words", "-ERR syntax TOPIC"),
        ("MODE fancy", "-ERR syntax expected MODE raw|framed"),
        ("FIELDS quotes", "-ERR syntax expected FIELDS"),
        ("QUIT smoking", "-ERR syntax expected QUIT"),
        ("PUB many", "-ERR syntax expected PUB BYTES"),
        ("CALL nothing", "-ERR not-found"),
        ("CALL tree {", "-ERR syntax"),
        ("SESHAT-LINK 99", "-ERR refused"),
        pytest.param("n = " + "9" * 66_000, "-ERR too-large", id="long query"),
        pytest.param("n = " + "9" * 900_000, "-ERR too-large", id="long line"),
    ],
)
def test_a_mistake_is_named_and_the_connection_stays_usable(broker, line, reply):
    peer = broker.connect()
    assert peer.ask(line).startswith(reply)
    assert peer.ask("n = 1") == "+OK 1"


def test_replies_keep_the_order_of_commands_sent_at_once(broker):
    peer = broker.connect()
    peer.send("--name 2 a = 1\nbad =\nb = 1\n--name 1 b = 2\nb = 3\nPING\n<x/>\nUNSUBSCRIBE *\nQUIT\nPING\n")
    replies = [line.split()[:2] for line in peer.file.read().decode().splitlines()]
    assert [" ".join(words) for words in replies if words[0] != "-WARN"] == [
        "+OK 2", "-ERR syntax", "+OK 1", "-ERR exists", "+OK 3", "+OK", "+OK 3", "+OK",
    ]  # fmt: skip


def test_sync_gives_the_connections_totals(broker):
    peer = broker.connect()
    assert peer.sync() == {"accepted": 0, "rejected": 0, "refused": 0, "duplicates": 0, "position": 0}
    peer.send(b"<a/>\n<a></b></a>\nPUB 4\n<b/><big>" + b"x" * (1 << 20) + b"</big>\n<c/>")
    totals = peer.sync()
    assert (totals["accepted"], totals["rejected"], totals["position"]) == (3, 2, broker.stats()["position"])
    assert [notice.split()[1] for notice in peer.notices] == ["bad-xml", "too-large"]


def test_a_plain_publisher_is_warned_only_when_its_input_ends(broker):
    watcher, publisher = broker.subscriber("*"), broker.connect()
    publisher.send(b"<a></b></a>\n" * 150 + b"<good/>")
    watcher.receive(1)
    publisher.socket.setblocking(False)
    with pytest.raises(BlockingIOError):
        publisher.socket.recv(1)
    publisher.socket.settimeout(30)
    publisher.socket.shutdown(socket.SHUT_WR)
    *first, last = publisher.file.read().decode().splitlines()
    assert (len(first), last) == (100, "-WARN bad-xml and 50 more")


def test_a_person_who_types_bad_xml_is_told(broker):
    person = broker.connect()
    person.send("<a></b>\n")
    assert person.line().startswith("-WARN bad-xml line 1: ")


def test_the_followers_of_a_cut_off_message_are_delivered_while_the_publisher_is_silent(broker):
    watcher = broker.subscriber("*")
    broker.connect().send(b"\n".join([b'<reading n="0">', *readings([1, 2]), b""]))
    assert watcher.bodies(2) == readings([1, 2])


def test_a_publisher_that_closes_at_once_loses_nothing(broker):
    watcher, messages = broker.subscriber("*"), readings(range(20_000), size=300)

    def publish():
        with socket.create_connection((HOST, broker.port)) as publisher:
            publisher.sendall(b"<a></b></a>" + b"".join(messages))

    in_thread(publish)
    assert watcher.bodies(len(messages)) == messages


def test_a_quiet_subscriber_is_told_the_position(broker):
    peer = broker.subscriber("n = 99")
    last = broker.publish(readings(range(3)))["position"]
    peer.until(lambda: last in peer.positions)


def test_no_position_is_told_ahead_of_a_replay(serve):
    root = serve()
    last = root.publish(readings(range(3)))["position"]
    with Relay(root.port) as relay:
        child = serve("--parent", relay.address).connected()
        relay.cut()
        replaying, live = child.connected(False).subscriber("--from earliest *"), child.subscriber("*")
        live.until(lambda: last in live.positions)
        replaying.ok("PING")
        assert replaying.positions == []
        relay.mend()
        assert replaying.bodies(3) == readings(range(3))


def test_telnets_interrupt_and_a_web_request_close_the_connection(broker):
    before = broker.stats()["messages_in"]
    for data in (b"\xff\xf4\xff\xfd\x06", b"\x04", b"POST /x HTTP/1.1\r\nHost: a\r\n\r\n<a/>"):
        (peer := broker.connect()).send(data)
        assert peer.file.read() == b""
    assert broker.stats()["messages_in"] == before


def test_a_broker_describes_itself(broker):
    peer = broker.connect()
    hello = dict(pair.split("=") for pair in peer.ok("HELLO 1").split())
    stats = json.loads(peer.ok("STATS"))
    assert (hello["protocol"], hello["name"], hello["log"]) == ("1", "depot", stats["log"]["id"])
    assert (stats["version"], stats["parent"], stats["children"]) == (hello["version"], None, [])
    peer.ok("help")
    assert any("UNSUBSCRIBE" in item for item in peer.items)
    peer.items.clear()
    peer.ok("help topic")
    assert peer.items == ["TOPIC NAME: publish to this topic from now on"]


def test_recent_fields_are_listed_and_a_near_miss_is_warned_of(serve):
    root = serve()
    peer = serve("--parent", root.address).connected().subscriber()
    root.publish([b"<tank><Pressure>4.25</Pressure></tank>"])
    peer.ok("Presure > 4 & Unheard = 1")
    peer.ok("FIELDS")
    (warning,) = peer.warnings("unknown-field")
    assert "Presure" in warning and "Pressure" in warning
    assert any("Pressure" in item and "4.25" in item for item in peer.items)


def test_a_subscriber_that_has_gone_is_forgotten(serve):
    broker = serve()
    broker.subscriber("*").close()
    wait_for(lambda: broker.publish(readings([1])) and broker.stats()["subscriptions"] == 0)


@pytest.mark.parametrize("command", ["TOPIC hr/salaries", "TOPIC", "topic a b", "TOPIC [hr]", "TOPIC %"])
def test_messages_after_a_failed_topic_are_refused_until_one_succeeds(serve, command):
    broker = serve()
    reader, publisher = broker.subscriber("*"), broker.connect()
    assert publisher.ask(command).startswith("-ERR syntax")
    publisher.send("<secret/>PUB 9\n<secret/>")
    assert publisher.sync()["refused"] == 2
    assert publisher.warnings("refused")[0].endswith("not published: the last TOPIC failed")
    publisher.ok("TOPIC hr.salaries")
    publisher.send("<next/>")
    assert reader.receive(1)[0][1:] == ("hr.salaries", ["1"], b"<next/>")


def test_a_bad_query_about_a_field_called_topic_leaves_the_topic_alone(serve):
    peer = serve().connect()
    assert peer.ask("SUBSCRIBE TOPIC = x &").startswith("-ERR syntax")
    peer.ok("TOPIC = x")
    peer.ok("UNSUBSCRIBE *")
    peer.send("<m/>")
    assert peer.sync()["accepted"] == 1


@pytest.mark.parametrize(
    ("user", "token"),
    [("like", "abc+def/=="), ("like", "a%"), ("matches", "'a b'"), ("is", "null"), ("in", "(1)")],
)
def test_a_token_is_never_taken_for_a_query(serve, user, token):
    peer = serve(config=f'[users.{user}]\ntoken_env = "T"\nsubscribe = ["*"]', env={"T": token}).connect()
    for _ in range(2):  # before it has signed in, and after
        assert peer.ask(f"AUTH {user} {token}") == "+OK"
