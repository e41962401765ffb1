import contextlib
import json
import signal
import socket
import time

import pytest

from support.brokers import HOST, Relay, free_port, in_thread, readings, wait_for


def below(serve, *parents, flags=()):
    return serve(*(word for parent in parents for word in ("--parent", parent.address)), *flags).connected()


def test_each_link_carries_only_what_is_wanted_below_it(serve):
    root = serve("--name", "top")
    middle = below(serve, root, flags=["--name", "mid"])
    leaf = below(serve, middle, flags=["--name", "low"])
    wide, narrow = middle.subscriber("n >= 90"), leaf.subscriber("n > 97", "n = 3", "--topic other *")
    root.publish(readings(range(100)))
    assert narrow.bodies(3) == readings([3, 98, 99])
    assert wide.bodies(10) == readings(range(90, 100))
    assert [broker.stats()["messages_in"] for broker in (root, middle, leaf)] == [100, 11, 3]
    assert middle.stats()["parent"]["queries"] == 3, "n >= 90 covers n > 97"

    def links():
        (mid,) = json.loads(asker.ok("CALL tree"))["children"]
        return [(node["name"], node["link"]["messages"]) for node in (mid, *mid["children"])]

    asker = root.connect()
    wait_for(lambda: links() == [("mid", 11), ("low", 3)])
    narrow.ok("QUIT")
    wait_for(lambda: middle.stats()["parent"]["queries"] == 1)


def test_an_acknowledged_subscription_is_in_force_at_the_root(serve):
    root = serve()
    reader, publisher = below(serve, below(serve, root)).subscriber(), root.connect()
    for n in range(50):
        reader.ok(f"n = {n}")
        publisher.send(*readings([n]))
        assert reader.bodies(1) == readings([n])


def test_every_broker_sees_one_order_wherever_messages_were_published(serve):
    root = serve()
    tree = [root, middle := below(serve, root), below(serve, middle)]
    readers = [broker.subscriber("*") for broker in tree]
    for number, broker in enumerate(tree):
        in_thread(broker.publish, readings(range(number, 9000, 3), size=100))
    first, *others = (reader.receive(9000) for reader in readers)
    assert others == [first, first]
    assert sorted(message.body for message in first) == sorted(readings(range(9000), size=100))


def test_subscribers_do_not_notice_that_a_middle_broker_died(serve):
    root = serve()
    doomed = below(serve, root)
    leaf = below(serve, doomed, below(serve, root))
    reader, publisher = leaf.subscriber("parity = even"), leaf.connect()
    doomed.process.send_signal(signal.SIGSTOP)
    root.publish(readings(range(1000)))
    publisher.send(b"".join(readings(range(1000, 2000))))
    doomed.kill()
    assert reader.bodies(1000) == readings(range(0, 2000, 2))
    assert publisher.sync()["accepted"] == 1000
    assert not reader.notices


def test_a_child_that_lags_catches_up_from_the_log(serve):
    root, messages = serve(), readings(range(3000), size=10_000)
    child = below(serve, root)
    reader = child.subscriber("*")
    child.process.send_signal(signal.SIGSTOP)
    root.publish(messages)
    assert root.stats()["children"][0]["link"]["backlog"] > 1000
    child.process.send_signal(signal.SIGCONT)
    assert reader.bodies(len(messages)) == messages


def test_publishers_wait_rather_than_evict_what_a_link_needs(serve):
    root, messages = serve("--retain", "2MiB"), readings(range(4000), size=10_000)
    child = below(serve, root)
    reader = child.subscriber("*")
    child.process.send_signal(signal.SIGSTOP)
    publishing = in_thread(root.publish, messages)
    wait_for(lambda: root.stats()["children"][0]["link"]["backlog"] > 100)
    assert publishing.is_alive()
    child.process.send_signal(signal.SIGCONT)
    assert reader.bodies(len(messages)) == messages


@pytest.mark.parametrize("depth", [1, 2])
def test_a_root_in_memory_hands_its_log_down_before_it_stops(serve, depth):
    leaf = root = serve()
    for _ in range(depth):
        leaf = below(serve, leaf)
    reader, idle, messages = leaf.subscriber("*"), root.subscriber(), readings(range(1200), size=10_000)
    leaf.process.send_signal(signal.SIGSTOP)
    root.publish(messages)
    root.process.terminate()
    idle.until(lambda: idle.warnings("shutdown"))
    leaf.process.send_signal(signal.SIGCONT)
    assert reader.bodies(len(messages)) == messages
    assert root.process.wait(30) == 0


def test_a_child_that_stops_without_a_parent_says_how_many_messages_it_held(serve):
    child = serve("--parent", f"{HOST}:{free_port()}")
    child.connect().send(b"".join(readings(range(10))))
    wait_for(lambda: child.stats()["messages_in"] == 10)
    child.process.terminate()
    assert child.process.wait(30) == 0
    (warning,) = (json.loads(line) for line in child.log.splitlines() if "may not have been stored" in line)
    assert warning["count"] == 10


def test_what_the_log_no_longer_has_is_announced(serve):
    root = serve("--retain", "512KiB")
    with Relay(root.port) as relay:
        child = below(serve, relay)
        reader = child.subscriber("--name ends n = 0 | n = 2999")
        relay.cut()
        wait_for(lambda: not root.stats()["children"])
        last = root.publish(readings(range(3000), size=1000))["position"]
        relay.mend()
        assert reader.bodies(1) == readings([2999], size=1000)
    assert reader.notices == [f"-WARN gap name=ends from={last - 2999} to={root.stats()['log']['first'] - 1}"]


def test_a_new_log_is_announced_and_followed_from_its_start(serve):
    root = serve()
    middle = below(serve, root)
    reader = below(serve, middle).subscriber("*")
    root.kill()
    middle.connected(False).process.send_signal(signal.SIGSTOP)
    root.start().publish(readings(range(5)))
    middle.process.send_signal(signal.SIGCONT)
    assert reader.bodies(5) == readings(range(5))
    assert len(reader.warnings("gap")) == 1


def test_a_child_holds_what_is_published_until_its_parent_starts(serve):
    child = serve("--parent", f"{HOST}:{(port := free_port())}")
    peer = child.subscriber("*")
    peer.send(b"".join(readings(range(3))))
    peer.until(lambda: peer.warnings("no-parent"))
    serve(port=port)
    assert peer.sync()["accepted"] == 3
    assert peer.bodies(3) == readings(range(3))


def test_a_replay_at_a_leaf_begins_where_asked_and_joins_the_live_stream(serve):
    root = serve()
    leaf = below(serve, below(serve, root))
    position = root.publish(readings(range(10)))["position"]
    between = time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(now := time.time())) + f"{now % 1:.6f}Z"[1:]
    root.publish(readings(range(10, 20)))
    starts = {"earliest": 0, "1h": 0, position: 9, between: 10, 1: 0, position + 500: 20}
    readers = {start: leaf.subscriber(f"--from {start} *") for start in starts}
    readers[position + 500].until(lambda: readers[position + 500].notices)
    root.publish(readings(range(20, 30)))
    for start, first in starts.items():
        assert readers[start].bodies(30 - first) == readings(range(first, 30))
    assert [start for start, reader in readers.items() if reader.warnings("gap")] == [1, position + 500]


def test_a_mirror_tells_its_parent_no_query(serve):
    root = serve()
    with Relay(root.port) as relay:
        mirror = below(serve, relay, flags=["--mirror"])
        leaf = below(serve, mirror)
        readers = [
            mirror.subscriber("n = 1 | secret = x"),
            leaf.subscriber("--from earliest n = 1 | secret = y"),
        ]
        root.publish(readings(range(10)))
        assert [reader.bodies(1) for reader in readers] == [readings([1])] * 2
        wait_for(lambda: mirror.stats()["messages_in"] == 10)
        assert b"secret" not in relay.upward
        below(serve, relay).subscriber("secret = z")
        assert b"secret" in relay.upward, "another child does tell"


def test_an_endpoint_admits_only_what_it_accepts_by_every_way(serve, tmp_path):
    root, refused = serve(), tmp_path / "refused.xml"
    node = below(
        serve, root, flags=["--accept", "parity = odd", "--accept", "n = 0", "--quarantine", refused]
    )
    leaf = below(serve, node)
    reader = leaf.subscriber("*")
    root.publish(readings(range(4)))
    assert reader.bodies(3) == readings([0, 1, 3])
    publisher = leaf.connect()
    publisher.send(b"".join(readings([4, 5])))
    assert [publisher.sync()[key] for key in ("accepted", "refused")] == [1, 1]
    assert publisher.warnings("refused")
    assert leaf.subscriber("--from earliest *").bodies(4) == readings([0, 1, 3, 5])
    wait_for(lambda: refused.read_bytes().splitlines() == readings([2, 4]))
    assert node.stats()["refused"] == 2


def test_a_loop_is_refused_even_without_a_root(serve):
    ports = free_port(), free_port()
    pair = [serve("--parent", f"{HOST}:{other}", port=own) for own, other in (ports, ports[::-1])]
    wait_for(lambda: any("would close a loop" in broker.log for broker in pair))


def test_brokers_that_read_dates_differently_do_not_link(serve):
    child = serve("--parent", serve().address, "--day-first")
    wait_for(lambda: "disagree on day_first" in child.log)
    assert not child.stats()["parent"]["connected"]


@pytest.mark.parametrize(
    ("answer", "reason"),
    [(b"220 mail ready\r\n", "not a seshat broker"), (b"-ERR refused version 2 only\n", "version 2 only")],
)
def test_a_parent_that_will_not_do_is_logged_once(serve, answer, reason):
    with socket.create_server((HOST, 0)) as other_server:
        child = serve("--parent", f"{HOST}:{other_server.getsockname()[1]}")
        for _ in range(4):
            with other_server.accept()[0] as connection, contextlib.suppress(ConnectionError):
                connection.recv(100)
                connection.sendall(answer)
                connection.recv(100)
        assert child.log.count(reason) == 1


def test_a_damaged_frame_closes_that_link_and_loses_nothing(serve):
    root = serve()
    with Relay(root.port) as relay:
        child, other = below(serve, relay), below(serve, root)
        reader, damage = child.subscriber("*"), [b'n="8"']
        relay.tamper = lambda data: (
            data.replace(b'n="7"', damage.pop()) if damage and b'n="7"' in data else data
        )
        root.publish(readings(range(10)))
        assert reader.bodies(10) == readings(range(10))
    assert "damaged frame" in child.log
    assert "no link" not in other.log


def test_the_gap_of_a_replay_from_an_age_takes_in_all_that_was_evicted(serve):
    root = serve("--retain", "10KiB")
    first, _, _, last = (root.publish(readings([n], size=20_000))["position"] for n in range(4))
    reader = serve("--parent", root.address).connected().subscriber("--from 10m *")
    assert reader.receive(1)[0].position == last
    assert reader.notices == [f"-WARN gap name=1 from={first} to={last - 1}"]
