import queue
import socket

import pytest
import stomp

from support.access import Authority, reload, token_of, users
from support.brokers import HOST, free_port, in_thread, readings, wait_for
from support.stomp import Stomp, frame, send, with_stomp


class Inbox(stomp.ConnectionListener):
    def __init__(self):
        self.frames = queue.Queue()
        self.on_connected = self.on_message = self.on_error = self.on_receipt = self.frames.put

    def next(self):
        return self.frames.get(timeout=30)


@pytest.mark.parametrize("kind", [stomp.Connection11, stomp.Connection12])
def test_stomp_py_signs_in_over_tls_selects_and_acknowledges(serve, tmp_path, kind):
    authority = Authority(tmp_path)
    accounts = '[users.ann]\ntoken_env = "TOKEN"\npublish = ["*"]\nsubscribe = ["*"]\n'
    config = 'data_dir = "state"\n' + authority.section("broker") + accounts
    hosts = [(HOST, with_stomp(serve, config=config, env={"TOKEN": "a:b\\c"}).stomp_port)]

    def subscribed():
        connection, inbox = kind(hosts, heartbeats=(1000, 1000)), Inbox()
        connection.set_ssl(hosts, ca_certs=authority.file)
        connection.set_listener("inbox", inbox)
        connection.connect("ann", "a:b\\c", headers={"client-id": "ID:desk"})
        assert inbox.next().cmd == "CONNECTED"
        headers = {"selector": "title INCLUDES 'café' AND at <> 'a:b'", "activemq.subscriptionName": "news"}
        connection.subscribe("/topic/news.>", "s:1", ack="client", headers=headers, receipt="r")
        assert inbox.next().cmd == "RECEIPT"
        return connection, inbox

    connection, inbox = subscribed()
    posts = [f"<post><title>{title}</title><at>x</at></post>" for title in ("tea", "Café shut", "A café")]
    for post in posts:
        connection.send("/topic/news.eu", post)
    first, second = inbox.next(), inbox.next()
    assert [first.body, second.body] == posts[1:]
    assert (first.headers["subscription"], first.headers["destination"]) == ("s:1", "/topic/news.eu")
    ids = [first.headers["message-id"], "s:1"] if kind is stomp.Connection11 else [first.headers["ack"]]
    connection.ack(*ids, receipt="a")
    assert inbox.next().cmd == "RECEIPT"
    again, new_inbox = subscribed()
    assert new_inbox.next().body == posts[2]
    assert "taken the durable subscription over" in inbox.next().body
    again.disconnect()


def test_the_highest_common_version_is_spoken(broker):
    assert Stomp(broker).connect("1.0,1.1,2.0").greeting.headers["version"] == "1.1"
    refusal = Stomp(broker).connect(None).greeting
    assert (refusal.command, refusal.headers["version"]) == ("ERROR", "1.1,1.2")


def test_each_matching_subscription_gets_its_own_frame_until_it_ends(broker):
    client = Stomp(broker).connect().subscribe("all").subscribe("o\\cdd", selector="@parity = 'odd'")
    position = broker.publish(readings(range(2)), "t")["position"]
    assert [(got.headers["subscription"], int(got.headers["message-id"])) for got in client.take(3)] == [
        ("all", position - 1),
        ("all", position),
        ("o\\cdd", position),
    ]
    client.ok("UNSUBSCRIBE", id="all")
    broker.publish(readings(range(2)), "t")
    assert client.bodies(1) == readings([1])
    assert client.ok("DISCONNECT").read() is None


def test_frames_sent_all_at_once_take_effect_in_order_at_a_child(serve, broker):
    child, messages = with_stomp(serve, "--parent", broker.address).connected(), readings(range(5000))
    client = Stomp(child)
    frames = [frame("STOMP", accept_version="1.2"), frame("SUBSCRIBE", id=1, destination="/topic/many")]
    frames += [
        send(message, "many", receipt=n if n % 100 == 99 else None) for n, message in enumerate(messages)
    ]
    in_thread(client.write, b"".join(frames))
    answers = client.take(1 + 5000 + 50)
    assert [got.body for got in answers if got.command == "MESSAGE"] == messages
    receipts = [got.headers["receipt-id"] for got in answers if got.command == "RECEIPT"]
    assert receipts == [str(n) for n in range(99, 5000, 100)]


def test_a_publisher_that_leaves_at_once_loses_nothing_and_utf_16_is_converted(broker):
    subscriber, client, wide = (
        broker.subscriber("--topic brief *"),
        Stomp(broker),
        "<a>é</a>".encode("utf-16"),
    )
    client.write(frame("CONNECT", accept_version="1.1") + send(wide, "brief", content_length=len(wide)))
    client.write(send(b"<b/>", "brief") + b"SEND\ndestination:/topic/brief\n\n<c/>")
    client.socket.shutdown(socket.SHUT_WR)
    assert subscriber.bodies(2) == ["<a>é</a>".encode(), b"<b/>"]
    assert client.read().command == "CONNECTED"
    assert b"ends in the middle of a frame" in client.error().body


def test_a_bad_message_ends_the_connection_after_the_receipts_for_those_before_it(broker):
    subscriber, client = broker.subscriber("--topic mixed *"), Stomp(broker).connect()
    client.write(
        b"".join(send(body, "mixed", receipt=n) for n, body in enumerate([b"<a/>", b"<b>", b"<c/>"]))
    )
    assert client.read().headers == {"receipt-id": "0"}
    assert {"receipt-id": "1", "code": "bad-xml"}.items() <= client.error().headers.items()
    broker.publish([b"<end/>"], "mixed")
    assert subscriber.bodies(2) == [b"<a/>", b"<end/>"]


def subscription(**headers):
    return frame("SUBSCRIBE", **{"id": 1, "destination": "/topic/none", **headers})


@pytest.mark.parametrize(
    ("data", "advice"),
    [
        (frame("SEND", b"<a/>", destination="orders"), "/topic/NAME"),
        (send(b"<a/>", "a*"), "/topic/NAME"),
        (frame("SEND", b"<a/>"), "SEND needs the header destination"),
        (send(b""), "one XML message"),
        (send(b"<a/><a/>"), "one XML message"),
        (send(b"<a>" * 300 + b"</a>" * 300), "256"),
        (send(b"<unwelcome a='1'/>", receipt=1), "1 of the messages since the last receipt"),
        (subscription(selector="XPATH '//a'"), "write Symbol = 'X' AND Price > 100"),
        (subscription(selector="a ="), "column"),
        (subscription(selector="a = 1 OR " * 8000 + "a = 2"), "limits.query_length"),
        (subscription(id=None), "SUBSCRIBE needs the header id"),
        (subscription(id="x" * 256), "255 characters"),
        (subscription() + subscription(), "with that id or name already"),
        (subscription(ack="never"), "auto, client, client-individual"),
        (subscription(**{"from": "x"}), "from expects a position"),
        (frame("UNSUBSCRIBE", id=9), "no subscription with the id 9"),
        (frame("ACK", id="5-9"), "no subscription with the id 9"),
        (frame("ACK", id="what"), "the ack header of a MESSAGE"),
        (subscription(ack="client") + frame("ACK", id="5-1"), "was sent no message 5"),
        (frame("BEGIN", transaction=1), "transactions are not supported"),
        (send(b"<a/>", transaction=1), "transactions are not supported"),
        (frame("send"), "expected one of SEND"),
        (frame("CONNECT", accept_version="1.2"), "has had its CONNECT"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_error_says_what_to_write(broker, data, advice):
    client = Stomp(broker).connect()
    client.write(data)
    assert advice in client.error().body.decode()


def test_a_web_page_cannot_publish(broker):
    client, before = Stomp(broker), broker.stats()["messages_in"]
    client.write(
        b"POST / HTTP/1.1\r\nHost: a\r\n\r\n\0" + frame("CONNECT", accept_version="1.2") + send(b"<a/>")
    )
    assert b"the first frame must be CONNECT" in client.error().body
    assert broker.stats()["messages_in"] == before


def test_heart_beats_go_both_ways(broker):
    client = Stomp(broker).connect(heart_beat="1,1")
    assert client.greeting.headers["heart-beat"] == "100,500"
    for _ in range(30):  # longer than the silence that is borne
        assert client.file.read(1) == b"\n"
        client.write(b"\n")
    assert client.error().body == b"no heart-beat came for 1 s"


def test_a_gap_is_told_in_the_stream_which_goes_on(broker):
    client = Stomp(broker).connect().subscribe(topic="gappy", ack="client", **{"from": 1})
    gap = client.read()
    assert (gap.command, gap.headers["warning"]) == ("MESSAGE", "gap")
    assert gap.body.startswith(b'<gap xmlns="urn:seshat-broker" from="1" to="')
    client.ok("ACK", id=gap.headers["ack"])
    broker.publish([b"<a/>"], "gappy")
    assert client.bodies(1) == [b"<a/>"]


def test_a_receipt_says_that_the_root_is_out_of_reach_and_an_error_that_the_broker_stops(serve):
    orphan = with_stomp(serve, "--parent", f"{HOST}:{free_port()}")
    client = Stomp(orphan).connect()
    assert client.ask("SUBSCRIBE", id=1, destination="/topic/t").headers["warning"] == "no-parent"
    refusal = Stomp(orphan).connect().ask("SUBSCRIBE", id=1, destination="/topic/t", durable="true")
    assert refusal.headers["code"] == "no-data-dir"
    orphan.process.terminate()
    assert client.error().headers["code"] == "shutdown"


def test_many_subscriptions_multiply_neither_memory_nor_the_wait_for_a_stuck_reader(serve):
    broker, messages = with_stomp(serve), readings(range(20), size=50_000)
    reader, stuck = Stomp(broker).connect(), Stomp(broker).connect()
    for client, count in ((reader, 9), (stuck, 1000)):
        client.write(b"".join(frame("SUBSCRIBE", id=n, destination="/topic/t") for n in range(count)))
        client.subscribe("last")
    before = broker.peak_memory()
    in_thread(broker.publish, messages, "t")
    assert reader.bodies(200) == [message for message in messages for _ in range(10)]
    wait_for(lambda: "cut off a slow reader" in broker.log)
    assert broker.peak_memory() - before < 50 << 20
    *frames, last = iter(stuck.read, None)
    assert {got.command for got in frames} == {"MESSAGE"}
    assert last.headers["code"] == "slow-consumer"


def test_users_and_limits_hold(serve):
    limits = '[limits]\nhandshake_timeout = "300ms"\nmessage_size = 1000\npartial_total = 1000\n'
    broker = with_stomp(serve, config=limits + users(ann={"subscribe": ["t"]}, bob={}))
    assert b"limits.handshake_timeout" in Stomp(broker).error().body
    assert b"login" in Stomp(broker).connect().greeting.body
    assert Stomp(broker).connect(login="ann", passcode="hush").greeting.headers["code"] == "denied"
    ann, bob = (Stomp(broker).connect(login=name, passcode=token_of(name)) for name in ("ann", "bob"))
    bob.write(b"SEND\na:" + b"x" * 2000)
    assert b"limits.partial_total" in bob.error().body
    reload(broker, limits + users(bob={}))
    assert ann.error().headers["code"] == "denied"
    assert "hush" not in broker.log


def test_each_send_is_read_in_its_own_charset(broker):
    reader = Stomp(broker).connect().subscribe(topic="charsets")
    body, declared = b"<a>\xe9</a>", b'<?xml version="1.0" encoding="cp850"?><a>\xe9</a>'
    sends = [(body, "latin1"), (body, "cp1251"), (declared, "cp1251"), (body, "klingon")]
    sender = Stomp(broker).connect()
    sender.write(
        b"".join(
            frame("SEND", data, destination="/topic/charsets", content_type=f"text/xml;charset={charset}")
            for data, charset in sends
        )
    )
    assert reader.bodies(3) == ["<a>é</a>".encode(), "<a>й</a>".encode(), declared]
    assert b"klingon is unknown" in sender.error().body
