import threading

import pytest

from seshat.broker import BlockingClient, BrokerError
from support.brokers import HOST, free_port, in_thread, readings


def test_threads_share_a_client_and_closing_it_ends_their_loops(serve):
    sent, received, all_there = readings(range(6000), size=1000), [], threading.Event()

    def read(subscription):
        for message in subscription:
            received.append(message.body)
            if len(received) == len(sent):
                all_there.set()
        received.append("ended")

    with BlockingClient(serve().address) as client:
        reader = in_thread(read, client.subscribe("*"))
        receipt = client.publish_many([b"<bad>", *sent])
        assert (receipt.accepted, receipt.rejected, len(receipt.errors)) == (6000, 1, 1)
        all_there.wait()
        assert receipt.position == client.stats()["position"]
    reader.join()
    assert received == [*sent, "ended"]
    with pytest.raises(BrokerError, match="closed"):
        client.call("tree")


def test_a_timeout_loses_nothing_and_gaps_are_told_in_the_readers_thread(serve):
    threads = []
    with BlockingClient(serve().address) as client:
        subscription = client.subscribe(
            "*", start=1, on_gap=lambda gap: threads.append(threading.get_ident())
        )
        with pytest.raises(TimeoutError):
            subscription.receive(timeout=0.01)
        position = client.publish("<a/>")
        assert [message.position for message in subscription.receive()] == [position]
        assert threads == [threading.get_ident()]


def test_a_failed_start_leaves_no_thread():
    before = set(threading.enumerate())
    with pytest.raises(BrokerError, match="refused"), BlockingClient(f"{HOST}:{free_port()}"):
        pass
    assert set(threading.enumerate()) <= before
