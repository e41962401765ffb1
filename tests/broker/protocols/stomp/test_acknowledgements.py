import json
import socket

import pytest

from support.brokers import readings, wait_for
from support.saved import call
from support.stomp import Stomp, frame, with_stomp

MESSAGES = readings(range(4))


def durable(broker, name, ack):
    return Stomp(broker).connect().subscribe(topic=name, ack=ack, durable_subscription_name=name)


def comes_again(broker, name, ack):
    client = durable(broker, name, ack)
    broker.publish([b"<end/>"], name)
    return [MESSAGES.index(body) for body in iter(lambda: client.read().body, b"<end/>")]


@pytest.mark.parametrize(
    ("ack", "answers", "again"),
    [
        ("auto", [], []),
        ("client", [], [0, 1, 2, 3]),
        ("client", [("ACK", 2), ("ACK", 0)], [3]),
        ("client", [("ACK", 0), ("NACK", 1), ("ACK", 3)], [1, 2, 3]),
        ("client", [("NACK", 1, "false"), ("ACK", 2)], [3]),
        ("client-individual", [("ACK", 0), ("ACK", 2)], [1, 2, 3]),
        ("client-individual", [("ACK", 2), ("ACK", 1), ("ACK", 0)], [3]),
        ("client-individual", [("NACK", 0), ("ACK", 1)], [0, 1, 2, 3]),
    ],
)
def test_a_durable_subscription_resumes_at_the_first_message_that_is_not_done(broker, ack, answers, again):
    name = f"n{broker.stats()['position']}"
    client = durable(broker, name, ack)
    broker.publish(MESSAGES, name)
    got = client.take(4)
    for command, number, *requeue in answers:
        client.write(frame(command, id=got[number].headers["ack"], requeue=requeue[0] if requeue else None))
    client.ok("DISCONNECT")
    assert comes_again(broker, name, ack) == again


def test_an_ack_with_its_receipt_outlives_a_kill(serve, tmp_path):
    root = serve()
    child = with_stomp(serve, "--parent", root.address, "--data-dir", tmp_path / "state").connected()
    client = durable(child, "kept", "client")
    root.publish(MESSAGES[:3], "kept")
    client.ok("ACK", id=client.take(3)[1].headers["ack"])
    child.kill()
    root.publish(MESSAGES[3:], "kept")
    assert comes_again(child.start().connected(), "kept", "client") == [2, 3]


def test_a_client_id_makes_acknowledged_subscriptions_durable_and_a_named_unsubscribe_deletes(broker):
    def names():
        listed = json.loads(broker.connect().ok("CALL durable.list"))["items"]
        return [item["name"] for item in listed if item["topic"] == "naming"]

    Stomp(broker).connect().subscribe("nameless", "naming", ack="client")
    client = Stomp(broker).connect(client_id="desk").subscribe("auto", "naming")
    client.subscribe("a", "naming", ack="client").ok("UNSUBSCRIBE", id="a")
    client.subscribe("b", "naming", **{"activemq.subscriptionName": "prices"})
    assert names() == ["desk.a", "desk.prices"]
    client.ok("UNSUBSCRIBE", id="b", **{"activemq.subscriptionName": "prices"})
    assert names() == ["desk.a"]


def test_a_client_that_never_acknowledges_is_cut_off_at_the_limit(serve, tmp_path):
    broker = with_stomp(serve, "--data-dir", tmp_path / "state", config="[limits]\npending = 9000")
    client = durable(broker, "t", "client-individual")
    for _ in range(11):
        broker.publish([b"<a/>"] * 100, "t")
        client.take(100)
    assert b"await an ACK" in client.error().body


BACKLOG = readings(range(3000), size=10_000)


def test_a_reader_in_auto_mode_keeps_its_progress_through_a_long_backlog(broker):
    def position():
        listed = call(broker.connect(), "durable.list")["items"]
        return next(item["position"] for item in listed if item["name"] == "backlog")

    client = durable(broker, "backlog", "auto")
    client.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 20)  # or it may grow to hold the rest
    last = broker.publish(BACKLOG, "backlog")["position"]
    read = int(client.take(1500)[-1].headers["message-id"])
    wait_for(lambda: position() > read - 1000, pause=0.1)
    assert position() < last, "what has not been written is not done"


def test_what_is_dropped_for_a_slow_reader_in_auto_mode_comes_again(serve, tmp_path):
    root = serve()  # its log is in memory, so a stuck reader is cut off
    flags = "--parent", root.address, "--data-dir", tmp_path / "state"
    child = with_stomp(serve, *flags, config='limits.pending = "1MiB"').connected()
    stuck, received = durable(child, "t", "auto"), []
    root.publish(BACKLOG, "t")
    wait_for(lambda: "cut off a slow reader" in child.log)
    while (message := stuck.read()).command == "MESSAGE":
        received.append(message.body)
    assert received == BACKLOG[: len(received)]
    assert BACKLOG.index(durable(child, "t", "auto").read().body) <= len(received)


def test_deleting_a_name_whose_messages_are_still_queued_is_no_error(broker):
    client = durable(broker, "deleted", "auto")
    broker.publish(BACKLOG, "deleted")
    client.write(frame("UNSUBSCRIBE", id="s", durable_subscription_name="deleted", receipt="r"))
    wait_for(lambda: "deleted" not in broker.connect().ok("CALL durable.list"), pause=0.1)
    while client.read().command != "RECEIPT":
        pass
    client.subscribe("other", "afterwards")
    broker.publish([b"<a/>"], "afterwards")
    assert client.bodies(1) == [b"<a/>"]
    client.ok("DISCONNECT")


def test_an_ack_may_have_both_an_id_and_a_message_id(broker):
    client = durable(broker, "both", "client").subscribe("other", "elsewhere")
    broker.publish(MESSAGES, "both")
    headers = client.take(4)[1].headers
    client.ok("ACK", id=headers["ack"], message_id=headers["message-id"]).ok("DISCONNECT")
    assert comes_again(broker, "both", "client") == [2, 3]
