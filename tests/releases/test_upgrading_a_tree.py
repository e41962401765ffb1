"""Upgrades a running tree from the first release, one broker at a time, as CHANGELOG.md tells users to.

Every broker has a publisher and subscribers throughout. In the end, the root's log must have each confirmed
message exactly once, and each subscriber must have received exactly its part of that log, in order.
"""

import contextlib
import itertools
import os
import re
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from seshat.broker import BlockingClient
from support.brokers import TIMEOUT, Peer, wait_for
from support.saved import found, save

PARENTS = {"root": None, "middle": "root", "left": "middle", "right": "middle"}
# The values of `k` that are wanted at each broker. They differ, so that every link has to filter.
WANTED = {"root": range(10), "middle": (0, 1), "left": (1, 2), "right": (7,)}
BATCH_SIZE = 10
PAUSE = 0.02  # between batches, as the first release runs here without its compiled modules
END = b"<end>%b</end>" % b"".join(b"<k>%d</k>" % k for k in range(10))  # it matches every query


def query_at(name):
    return " | ".join(f"k = {k}" for k in WANTED[name])


def wanted_at(name, messages):
    return [each for each in messages if each == END or int(re.search(rb'k="(\d)"', each)[1]) in WANTED[name]]


def is_upgraded(broker):
    return "state" in broker.stats()


class Publisher:
    """Publishes batch after batch. It sends nothing twice, so any repeat is the fault of a broker."""

    def __init__(self, name, broker):
        self.confirmed, self.in_doubt = [], []  # a batch is in doubt if its broker stopped before it answered
        self._name, self._port = name.encode(), broker.port

    def run(self, stopping):
        numbers = itertools.count()
        while not stopping.wait(PAUSE):
            with contextlib.suppress(ConnectionError), contextlib.closing(Peer(self._port)) as peer:
                while self._publish(peer, itertools.islice(numbers, BATCH_SIZE)) and not stopping.wait(PAUSE):
                    pass

    def _publish(self, peer, numbers):
        batch = [b'<m from="%b" n="%d" k="%d"/>' % (self._name, n, n % 10) for n in numbers]
        self.in_doubt += batch
        peer.send(b"".join(batch) + b"\nSYNC\n")
        reply = peer.line()
        if reply.startswith("+OK"):
            assert "rejected=0 refused=0 duplicates=0" in reply
            self.confirmed += batch
            del self.in_doubt[-len(batch) :]
            return True
        assert not reply or reply.startswith(("-BYE shutdown", "-ERR shutdown", "-ERR no-parent")), reply
        return False


def await_progress(publishers):
    targets = {each: len(each.confirmed) + 10 * BATCH_SIZE for each in publishers}
    wait_for(lambda: all(len(each.confirmed) >= target for each, target in targets.items()))


def read_to_the_end(subscription):
    """Returns what today's Python client receives. It reconnects by itself, and raises an error at a gap."""
    bodies = []
    while END not in bodies[-1:]:
        messages = subscription.receive(TIMEOUT)
        assert messages, "the subscription was closed"
        bodies += [message.body for message in messages]
    return bodies


@contextlib.contextmanager
def old_subscriber(output, old, broker, *arguments):
    """Runs the first release's `subscribe`, which also reconnects by itself."""
    command = ["seshat-broker", "subscribe", "--broker", broker.address, "--from", "earliest", *arguments]
    with output.open("wb") as file, subprocess.Popen(command, stdout=file, env=os.environ | old) as process:
        try:
            yield lambda: output.read_bytes().splitlines()
        finally:
            process.terminate()


def is_below(name, other):
    return name is not None and (name == other or is_below(PARENTS[name], other))


@pytest.mark.slow
@pytest.mark.parametrize("order", [list(PARENTS), list(PARENTS)[::-1]], ids=["root first", "leaves first"])
def test_no_subscriber_misses_or_repeats_a_message(order, old, serve, tmp_path):
    tree = {}
    for name, parent in PARENTS.items():
        link = ("--parent", tree[parent].address) if parent else ()
        tree[name] = serve("--name", name, "--data-dir", tmp_path / name, *link, env=old)
    publishers = {name: Publisher(name, broker) for name, broker in tree.items()}
    stopping, readers, printers = threading.Event(), {}, []

    with ThreadPoolExecutor(2 * len(tree)) as threads, contextlib.ExitStack() as stack:
        stack.callback(stopping.set)
        for name, broker in tree.items():
            if PARENTS[name]:
                broker.connected()
            client = stack.enter_context(BlockingClient(broker.address))
            readers[name] = threads.submit(read_to_the_end, client.subscribe(query_at(name)))
            save(broker.connect(), "saved", query_at(name))
            for options in ((), ("--durable", "job")):
                output = tmp_path / f"printed-{len(printers)}"
                printer = old_subscriber(output, old, broker, *options, query_at(name))
                printers.append((name, stack.enter_context(printer)))
        load = [threads.submit(each.run, stopping) for each in publishers.values()]
        wait_for(lambda: all(printed() for _, printed in printers))

        for name in order:
            broker = tree[name]
            assert not is_upgraded(broker)
            broker.process.terminate()
            assert broker.process.wait(TIMEOUT) == 0
            await_progress(each for at, each in publishers.items() if not is_below(at, name))
            broker.env = dict(os.environ)
            assert is_upgraded(broker.start())
            await_progress(publishers.values())

        stopping.set()
        for running in load:
            running.result()
        tree["root"].publish([END])
        with BlockingClient(tree["root"].address) as client:
            log = read_to_the_end(client.subscribe("*", start="earliest"))

        for name, publisher in publishers.items():
            stored = [each for each in log if f'from="{name}"'.encode() in each]
            in_doubt = set(publisher.in_doubt)
            assert [each for each in stored if each not in in_doubt] == publisher.confirmed, name
        assert len(set(log)) == len(log)
        for name, broker in tree.items():
            assert readers[name].result() == wanted_at(name, log), name
            peer = broker.connect()
            wait_for(lambda: END in found(peer, "saved"))  # noqa: B023
            assert found(peer, "saved") == wanted_at(name, log), name
        for name, printed in printers:
            wait_for(lambda: END in printed())  # noqa: B023
            assert printed() == wanted_at(name, log), name
