"""Queues. One stomp.py worker must fare the same here and at ActiveMQ."""

import queue
import socket
from contextlib import ExitStack, suppress

import pytest
import stomp

from support.brokers import HOST, TIMEOUT, readings, wait_for
from support.groups import ack, await_counts, listed
from support.stomp import Stomp, frame, with_stomp

MODES = ["auto", "client", "client-individual"]
LAST = "<last/>"


class Worker(stomp.ConnectionListener):
    """A consumer as ActiveMQ's users write one. It waits for a receipt of everything that it does."""

    def __init__(self, port):
        self.messages, self.receipts = queue.Queue(), queue.Queue()
        self.on_message, self.on_receipt, self.on_error = (
            self.messages.put,
            self.receipts.put,
            self.receipts.put,
        )
        self.connection = stomp.Connection12([(HOST, port)])
        self.connection.set_listener("worker", self)
        self.connection.connect(wait=True)

    def do(self, action, *args, **options):
        getattr(self.connection, action)(*args, receipt="r", **options)
        assert (answer := self.receipts.get(timeout=TIMEOUT)).cmd == "RECEIPT", answer
        return self

    def take(self, count):
        return [self.messages.get(timeout=TIMEOUT) for _ in range(count)]

    def take_to_the_last(self):
        taken = self.take(1)
        while taken[-1].body != LAST:
            taken += self.take(1)
        return taken

    def close(self):
        with suppress(stomp.exception.NotConnectedException, OSError):
            self.connection.transport.disconnect_socket()


def outcomes(port, name, mode, dead_destination):
    """Runs a day in the life of a queue, and returns what each consumer saw."""
    destination, seen = f"/queue/{name}", {}

    def note(step, messages):
        seen[step] = [
            (each.body, each.headers["destination"], each.headers.get("redelivered")) for each in messages
        ]
        return messages

    with ExitStack() as stack:

        def connect():
            stack.callback((worker := Worker(port)).close)
            return worker

        def consumer(prefetch):
            return connect().do("subscribe", destination, "1", mode, {"activemq.prefetchSize": prefetch})

        def send(*bodies):
            for body in bodies:
                producer.do("send", destination, body, headers={"persistent": "true"})

        producer, undertaker = connect(), connect().do("subscribe", dead_destination, "dead")
        send(*(f"<job>{n}</job>" for n in range(6)))
        first = consumer(6)
        held = note("sent before the first consumer", first.take(6))
        if mode != "auto":
            first.do("ack", held[2].headers["ack"]).do("nack", held[4].headers["ack"])
            seen["given up"] = [each.body for each in undertaker.take(1)]
        first.do("disconnect")

        second = consumer(100)
        send(LAST)
        note("after a disconnect", second.take_to_the_last())
        second.close()  # as if it had crashed

        third = consumer(100)
        if mode == "auto":
            third.do("unsubscribe", "1")
        else:
            for message in note("after a crash", third.take_to_the_last()):
                third.do("ack", message.headers["ack"])
            third.do("unsubscribe", "1")

        destination += ".shared"
        pair = consumer(2), consumer(2)
        send(*(f"<job>{n}</job>" for n in range(4)))
        seen["in turns"] = sorted([each.body for each in worker.take(2)] for worker in pair)
        send(LAST)
        if mode != "auto":
            note("beyond the prefetch", consumer(1).take(1))
    return seen


@pytest.mark.slow
@pytest.mark.parametrize("mode", MODES)
def test_a_worker_fares_as_it_does_at_activemq(serve, activemq, mode):
    name = f"jobs-{mode}"
    theirs = outcomes(activemq.stomp_port, name, mode, "/queue/ActiveMQ.DLQ")
    assert outcomes(with_stomp(serve).stomp_port, name, mode, f"/queue/dead.{name}") == theirs


@pytest.mark.parametrize(
    ("mode", "left"), [("auto", []), ("client", [3, 5]), ("client-individual", [0, 1, 3, 5])]
)
def test_what_each_mode_leaves_for_the_next_consumer(serve, mode, left):
    seen = outcomes(with_stomp(serve).stomp_port, "jobs", mode, "/topic/dead.jobs")
    again = [(f"<job>{n}</job>", "/queue/jobs", "true") for n in left]
    assert seen["after a disconnect"] == [*again, (LAST, "/queue/jobs", None)]
    assert seen.get("given up") == (None if mode == "auto" else ["<job>4</job>"])


def consumer(broker, mode="client-individual", id="s", **headers):
    return Stomp(broker).connect().ok("SUBSCRIBE", id=id, destination="/queue/g", ack=mode, **headers)


def test_a_queue_is_a_group_that_members_on_the_line_protocol_can_join(serve):
    broker = with_stomp(serve)
    worker, member = consumer(broker, prefetch_count=1), broker.subscriber("--group g --topic g *")
    broker.publish(readings(range(3)), "g")
    [held] = worker.take(1)
    ack(member, member.receive(2))
    worker.ok("NACK", id=held.headers["ack"], requeue="true")
    assert member.bodies(1) == [held.body]


def test_an_ack_with_a_receipt_survives_a_kill(keeper):
    broker = with_stomp(keeper)
    worker = consumer(broker, "client")
    broker.publish(readings(range(4)), "g")
    worker.ok("ACK", id=worker.take(4)[2].headers["ack"])
    broker.kill()
    [again] = consumer(broker.start()).take(1)
    assert ([again.body], again.headers["redelivered"]) == (readings([3]), "true")


def test_a_consumer_in_auto_mode_gets_a_backlog_larger_than_its_socket(serve):
    broker, sent = with_stomp(serve), readings(range(3000), size=10_000)
    broker.publish(sent, "g")
    assert consumer(broker, "auto").bodies(3000) == sent
    await_counts(broker, waiting=0, unacknowledged=0)


def test_crashes_give_up_only_the_message_that_was_being_worked_on(serve):
    broker = with_stomp(serve)
    broker.publish(readings(range(3)), "g")
    for crash in [False] * 6 + [True] * 5:
        worker = consumer(broker)
        assert worker.bodies(3) == readings(range(3))
        worker.socket.shutdown(socket.SHUT_WR) if crash else worker.ok("DISCONNECT")
        await_counts(broker, members=0)
    await_counts(broker, dead=1, waiting=2)
    assert consumer(broker).bodies(2) == readings([1, 2])


def test_mistakes_get_an_error_that_names_them(serve):
    broker = with_stomp(serve)
    consumer(broker, selector="n > 1")
    for headers, reason in [
        ({"selector": "n > 2"}, "members with another query or selector"),
        ({"destination": "/queue/g.>"}, "the name after /queue/ expects"),
        ({"activemq.prefetchSize": "0"}, "expects 1 or more"),
        ({"prefetch-count": "many"}, "prefetch-count expects a whole number"),
    ]:
        worker = Stomp(broker).connect()
        worker.write(frame("SUBSCRIBE", id="s", **{"destination": "/queue/g", **headers}))
        assert reason in worker.error().body.decode()
    worker = consumer(broker, selector="n > 1")
    worker.write(frame("ACK", id="12-s"))
    assert worker.error().headers["code"] == "not-found"
    wait_for(lambda: listed(broker.connect())["g"]["members"] == 1)


def test_a_consumer_is_told_of_a_gap(serve):
    broker = with_stomp(serve, "--retain", "1MiB")
    consumer(broker).ok("DISCONNECT")
    for number in range(30):
        broker.publish(readings([number], size=100_000), "g")
    [gap] = consumer(broker).take(1)
    assert (gap.headers["warning"], gap.headers["destination"]) == ("gap", "/queue/g")
