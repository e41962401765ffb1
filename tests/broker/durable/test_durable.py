import json
import random
import resource
import signal
import socket
import struct
from contextlib import suppress

import pytest

from support.access import signed_in, users
from support.brokers import Relay, free_port, in_thread, readings, wait_for
from support.programs import cli
from support.saved import call

JOB = "--durable --name job parity = odd"
USERS = "limits.durable_names = 2\n" + users(
    ann={"subscribe": ["*"], "publish": ["*"]},
    bob={"subscribe": ["*"], "restrict": "n > 2"},
    boss={"admin": True},
)


def names(peer, **arguments):
    return call(peer, "durable.list", **arguments)["items"]


def test_it_resumes_after_its_ack_at_a_child_that_was_killed(serve, keeper):
    root = serve()
    child = keeper("--parent", root.address).connected()
    root.publish(readings([1]))
    first = child.subscriber(JOB)
    root.publish(readings(range(2, 10)))
    first.ok(f"ACK job {first.receive(4)[1].position}")
    child.kill()
    root.publish(readings(range(10, 14)))
    second = child.start().subscriber(JOB)
    assert second.bodies(4) == readings([7, 9, 11, 13])
    assert not second.warnings("gap")


def test_kills_under_load_lose_nothing_and_repeat_nothing_acknowledged(serve, keeper):
    root, chance = serve(), random.Random(7)
    child = keeper("--parent", root.address).connected()
    child.subscriber(JOB)
    root.publish(readings(range(40_000)))
    acknowledged = attempted = -1
    for acks in [chance.randrange(1, 20) for _ in range(3)]:
        peer = child.subscriber(JOB)
        resumed = int(peer.bodies(1)[0].split(b'"')[1])
        assert resumed - 2 in (acknowledged, attempted)
        with suppress(OSError, AssertionError):
            for turn in range(400):
                message = peer.receive(chance.randrange(1, 50))[-1]
                attempted = int(message.body.split(b'"')[1])
                if turn == acks:
                    killer = in_thread(child.kill)
                peer.ok(f"ACK job {message.position}")
                acknowledged = attempted
        killer.join()
        child.start()
    assert acknowledged > 0


def test_only_a_name_with_nothing_unacknowledged_moves_on(keeper):
    broker = keeper()
    peer = broker.subscriber(JOB, "--durable --name quiet n = 1000")
    end = broker.publish(readings([0, 1, 2, 4]))["position"]
    matched = peer.receive(1)[0].position
    wait_for(lambda: [name["position"] for name in names(peer)] == [matched - 1, end])
    peer.ok(f"ACK job {matched}")
    wait_for(lambda: [name["position"] for name in names(peer)] == [end, end])

    broker.kill()
    broker.start().publish(readings([5]))
    peer = broker.subscriber(JOB)
    assert (peer.bodies(1), peer.warnings("gap")) == (readings([5]), [])


def test_a_name_that_nobody_holds_moves_on_as_far_as_its_next_match(serve, keeper):
    root = serve("--retain", "100KiB")
    child = keeper("--parent", root.address).connected()
    child.subscriber(JOB, "--durable --name other n = 0").ok("UNSUBSCRIBE *")
    child.kill()
    zero = root.publish(readings([0]))["position"]
    peer = child.start().connected().connect()
    for _ in range(5):
        root.publish(readings([2], size=50_000))
    last = root.publish(readings([1, 2, 3]))["position"]
    wait_for(lambda: [name["position"] for name in names(peer)] == [last - 3, zero - 1])
    peer = child.subscriber(JOB)
    assert peer.bodies(2) == readings([1, 3])
    assert not peer.warnings("gap")


def test_a_name_moves_on_though_its_maker_left_before_the_reply(serve, keeper):
    root = serve()
    with Relay(root.port) as relay:
        child = keeper("--parent", relay.address).connected()
        maker, peer = child.connect(), child.connect()
        maker.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        root.process.send_signal(signal.SIGSTOP)
        relay.upward.clear()
        maker.send(f"SUBSCRIBE {JOB}\n")
        wait_for(lambda: b"Locate" in relay.upward)
        maker.close()
        wait_for(lambda: json.loads(peer.ok("STATS"))["connections"] == 1)
        root.process.send_signal(signal.SIGCONT)
        wait_for(lambda: names(peer))
        end = root.publish(readings([0, 2]))["position"]
        wait_for(lambda: names(peer)[0]["position"] == end)


def test_a_second_connection_takes_the_name_over_and_may_change_the_query(keeper):
    broker = keeper()
    first = broker.subscriber(JOB, "n = 100")
    broker.publish(readings(range(4)))
    first.ok(f"ACK job {first.receive(2)[0].position}")
    second = broker.subscriber("--durable --name job *")
    broker.publish(readings([5, 100]))
    assert second.bodies(4) == readings([2, 3, 5, 100])
    assert first.bodies(1) == readings([100])
    assert first.warnings("exists")[0].startswith("-WARN exists name=job ")

    broker.subscriber(JOB)
    assert second.until(lambda: second.warnings("exists"))[0].startswith("-BYE exists name=job ")


def test_a_position_moves_a_name_and_earliest_only_begins_one(keeper):
    broker = keeper()
    broker.publish(readings(range(6)))
    peer = broker.subscriber(f"--from earliest {JOB}")
    one, three, five = peer.receive(3)
    peer.ok(f"ACK job {three.position}")
    assert broker.subscriber(f"--from earliest {JOB}").receive(1) == [five]
    assert broker.subscriber(f"--from {one.position} {JOB}").receive(3) == [one, three, five]


def test_an_evicted_place_is_a_gap(serve, keeper):
    root = serve("--retain", "10KiB")
    child = keeper("--parent", root.address).connected()
    child.subscriber(JOB).ok("UNSUBSCRIBE job")
    for n in (1, 3):
        last = root.publish(readings([n], size=20_000))["position"]
    peer = child.subscriber(JOB)
    assert peer.receive(1)[0].position == last
    assert peer.warnings("gap") == [f"-WARN gap name=job from={last - 1} to={last - 1}"]


@pytest.mark.parametrize("step", [1, -1], ids=["newer", "older"])
def test_another_log_is_a_gap_and_is_read_from_its_start(serve, keeper, step):
    before, after = [serve(), serve()][::step]
    after.publish(readings(range(4)))
    child = keeper("--parent", before.address).connected()
    child.subscriber(JOB)
    child.kill()
    child = keeper("--parent", after.address)
    peer = child.subscriber(JOB)
    one, three = peer.receive(2)
    assert len(peer.warnings("gap")) == 1
    peer.ok(f"ACK job {one.position}")
    peer = child.subscriber(JOB)
    assert peer.receive(1) == [three]
    assert not peer.warnings("gap")


def test_a_name_made_before_the_root_was_ever_reached_begins_at_that_time(serve, keeper):
    root = serve()
    root.publish(readings([1]))
    with Relay(root.port) as relay:
        relay.cut()
        child = keeper("--parent", relay.address)
        peer = child.subscriber(JOB)
        peer.until(lambda: peer.warnings("no-parent"))
        child.kill()
        root.publish(readings([3]))
        relay.mend()
        assert child.start().subscriber(JOB).bodies(1) == readings([3])


def test_mistakes_are_named(serve, keeper):
    peer = keeper().subscriber(JOB)
    for command, code in {
        "SUBSCRIBE --durable *": "syntax",
        f"SUBSCRIBE {JOB}": "exists",
        "ACK job": "syntax",
        "ACK job -1": "syntax",
        "ACK other 1": "not-found",
        f"ACK job {1 << 53}": "not-found",
    }.items():
        assert peer.ask(command).split()[:2] == ["-ERR", code], command
    peer = serve().connect()
    for command in (f"SUBSCRIBE {JOB}", "ACK job 1", "CALL durable.list"):
        assert peer.ask(command).startswith("-ERR no-data-dir")


def test_a_failed_write_acknowledges_nothing_and_passes(keeper):
    child = keeper("--parent", f"127.0.0.1:{free_port()}")
    peer, unlimited = child.subscriber(), resource.RLIM_INFINITY
    resource.prlimit(child.process.pid, resource.RLIMIT_FSIZE, (2000, unlimited))
    assert peer.ask(f"SUBSCRIBE {JOB}").startswith("-ERR storage")
    assert names(peer) == []
    resource.prlimit(child.process.pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
    assert peer.ok(f"SUBSCRIBE {JOB}") == "job"


def test_names_belong_to_their_user(keeper):
    broker = keeper(config=USERS)
    ann, bob, boss = (signed_in(broker, user) for user in ("ann", "bob", "boss"))
    for peer in (ann, bob):
        peer.ok(f"SUBSCRIBE {JOB}")
    ann.send(b"".join(readings(range(4))))
    assert (ann.bodies(2), bob.bodies(1)) == (readings([1, 3]), readings([3]))
    ann.ok("SUBSCRIBE --durable --name second *")
    assert "limits.durable_names" in ann.ask("SUBSCRIBE --durable --name third *")

    assert [name["user"] for name in names(bob)] == ["bob"]
    assert [name["user"] for name in names(boss)] == ["ann", "ann", "bob"]
    assert [name["user"] for name in names(boss, after="ann/job", limit=1)] == ["ann"]
    for peer, command in (
        (bob, 'CALL durable.list {"user": "ann"}'),
        (bob, 'CALL durable.remove {"user": "ann", "name": "job"}'),
        (boss, f"SUBSCRIBE {JOB}"),
        (broker.connect(), "ACK job 1"),
    ):
        assert peer.ask(command).startswith("-ERR denied"), command
    boss.ok('CALL durable.remove {"user": "bob", "name": "job"}')
    assert bob.until(lambda: bob.warnings("not-found"))


def test_the_commands_resume_list_and_remove(keeper):
    broker = keeper()
    at = ("--broker", broker.address)
    broker.publish(readings(range(6)))
    take = ("subscribe", *at, "--durable", "job", "--from", "earliest", "--count", 1, "parity = odd")
    assert [cli(*take).stdout.strip() for _ in range(2)] == readings([1, 3])
    assert cli("durable", "list", *at).stdout.splitlines()[1].endswith(b"  parity = odd")
    assert cli("durable", "remove", *at, "job").returncode == 0
    broker.kill()
    assert names(broker.start().connect()) == []
