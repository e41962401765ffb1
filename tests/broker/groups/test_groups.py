"""Groups on the line protocol, against real brokers."""

import json
import resource
import socket
import sqlite3
from contextlib import closing

import pytest

from support.access import publish_as, reload, signed_in, users
from support.brokers import HOST, free_port, readings, wait_for
from support.groups import ack, answer, arrived, attempts, await_counts, listed, nack
from support.programs import cli
from support.saved import call


def bodies(messages):
    return [message.body for message in messages]


def drain(member, count):
    """Receives and acknowledges so many messages, as they come."""
    done = []
    while len(done) < count:
        member.until(lambda: member.messages)
        done += ack(member, arrived(member))
    return bodies(done)


@pytest.mark.parametrize("depth", [0, 2])
def test_each_match_goes_to_one_member_in_turn(serve, depth):
    broker = root = serve()
    for _ in range(depth):
        broker = serve("--parent", broker.address).connected()
    members = [broker.subscriber("--group g parity = odd") for _ in range(3)]
    root.publish(readings(range(12)))
    assert [member.bodies(2) for member in members] == [readings([n, n + 6]) for n in (1, 3, 5)]
    assert broker.stats()["messages_out"] == 6


def test_a_member_that_is_offline_gets_no_share(serve):
    broker = serve()
    gone, silent, present = (broker.subscriber("--group g *") for _ in range(3))
    gone.close()
    silent.socket.shutdown(socket.SHUT_WR)  # it could still read, but can no longer acknowledge
    await_counts(broker, members=1)
    broker.publish(readings(range(9)))
    assert attempts(present.receive(9)) == [(body, 1) for body in readings(range(9))]
    assert silent.file.read() == b""


def test_a_slow_member_holds_only_its_prefetch_while_another_does_the_rest(serve):
    broker = serve()
    slow, quick = (
        broker.subscriber("--group g --prefetch 2 *"),
        broker.subscriber("--group g --prefetch 50 *"),
    )
    broker.publish(readings(range(3000), size=1000))
    done = drain(quick, 2998)
    assert sorted(done + bodies(arrived(slow))) == sorted(readings(range(3000), size=1000))
    await_counts(broker, members=2, waiting=0, unacknowledged=2)


def test_each_way_of_failing_brings_another_attempt_at_another_member(serve):
    broker = serve()
    first = broker.subscriber("--group g --ack-wait 1h *")
    broker.publish(readings(range(3)))
    held = first.receive(3)
    second = broker.subscriber("--group g --ack-wait 100ms *")
    nack(first, held[:1])
    assert attempts(second.receive(1)) == [(held[0].body, 2)]
    assert attempts(first.receive(1)) == [(held[0].body, 3)]
    ack(first, held[:2])
    first.close()
    assert attempts(second.receive(1)) == [(held[2].body, 2)]


def test_headers_come_with_every_attempt_however_large_the_backlog(serve):
    broker, headers = serve(), {"note": "x" * 30_000}
    member = broker.subscriber("--group g --prefetch 5 *")
    broker.connect().ok(f"PUB 4 {json.dumps(headers)}\n<a/>\n" * 200 + "SYNC")
    first = nack(member, member.receive(1))
    assert [each.meta for each in (*first, *ack(member, member.receive(5))[-1:])] == [
        {"headers": headers},
        {"headers": headers, "attempt": 2},
    ]
    assert drain(member, 195) == [b"<a/>"] * 195


def test_a_late_ack_counts_even_from_another_connection(serve):
    broker = serve()
    member = broker.subscriber("--group g *")
    broker.publish(readings(range(2)))
    held = member.receive(2)
    member.close()
    await_counts(broker, members=0, waiting=2)
    ack(broker.connect(), held[:1])
    ack(broker.connect(), held[:1])
    assert bodies(arrived(broker.subscriber("--group g *"))) == readings([1])


def test_an_answer_for_a_position_that_the_group_never_had_changes_nothing(serve):
    broker = serve()
    member = broker.subscriber("--group g --prefetch 2 parity = odd")
    broker.publish(readings(range(8)))
    one, three = member.receive(2)
    for verb in ("ACK", "NACK"):
        for wrong in (0, one.position - 1, one.position + 1, three.position + 2, 1 << 53):
            refusal = member.ask(f"{verb} g {one.position} {wrong}")
            assert refusal == f"-ERR not-found the group g has had no message at position {wrong}"
    assert arrived(member) == []
    await_counts(broker, waiting=2, unacknowledged=2)


def test_mistakes_are_named(serve):
    broker = serve(config="limits.groups = 2")
    peer = broker.subscriber("--group g n > 1", "--name plain *", "--group matches *")
    for command, error in {
        "SUBSCRIBE --group g n > 1": "exists there is a subscription called g",
        "SUBSCRIBE --name g *": "exists",
        "SUBSCRIBE --group plain *": "exists",
        "SUBSCRIBE --group third *": "too-many this user is at limits.groups, 2",
        "SUBSCRIBE --group a/b *": "syntax --group expects",
        f"SUBSCRIBE --group {'x' * 251} *": "syntax --group expects up to 250",
        "SUBSCRIBE --group h --durable *": "syntax --group goes without",
        "SUBSCRIBE --group h --name other *": "syntax --group goes without",
        "SUBSCRIBE --prefetch 5 *": "syntax --prefetch, --ack-wait and --attempts need --group",
        "SUBSCRIBE --group h --prefetch 0 *": "syntax --prefetch expects a whole number from 1",
        "SUBSCRIBE --group h --attempts -1 *": "syntax --attempts expects",
        "SUBSCRIBE --group h --ack-wait soon *": "syntax --ack-wait expects a duration",
        **{f"SUBSCRIBE --group h {each} *": "syntax" for each in ("--current", "--gone", "--every 1s")},
        "ACK g": "syntax",
        "NACK g x": "syntax",
        "NACK other 1": "not-found there is no group called other",
        "ACK other 1 2": "not-found there is no group called other",
        "ACK matches 1 2": "not-found the group matches",
    }.items():
        assert peer.ask(command).startswith(f"-ERR {error}"), command


def test_members_must_agree_on_the_query_and_the_topic(serve):
    broker = serve()
    broker.subscriber("--group g --topic t n > 1")
    peer = broker.connect()
    for other in ("--topic t n > 2", "n > 1"):
        assert peer.ask(f"SUBSCRIBE --group g {other}").endswith("it reads the topic t with: n > 1")
    assert peer.ok("SUBSCRIBE --group g --topic t --prefetch 7 (n>1)") == "g"


def test_without_members_another_query_goes_on_from_the_groups_place(serve):
    broker = serve()
    member = broker.subscriber("--group g parity = odd")
    broker.publish(readings(range(4)))
    ack(member, member.receive(2)[:1])
    member.ok("UNSUBSCRIBE g")
    broker.publish(readings(range(4, 8)))
    await_counts(broker, waiting=3)
    member.ok("SUBSCRIBE --group g n != 5")
    assert attempts(member.receive(4)) == list(zip(readings([3, 4, 6, 7]), [2, 1, 1, 1], strict=True))


def test_from_says_where_a_new_group_starts_and_does_not_move_an_old_one(serve):
    broker = serve()
    second = broker.publish(readings(range(3)))["position"] - 1
    starts = {"earliest": [0, 1, 2], "1h": [0, 1, 2], second: [1, 2]}
    for number, (start, expected) in enumerate(starts.items()):
        member = broker.subscriber(f"--group g{number} --from {start} *")
        assert bodies(ack(member, member.receive(len(expected)), f"g{number}")) == readings(expected)
        assert arrived(broker.subscriber(f"--group g{number} --from {start} *")) == []
    assert arrived(broker.subscriber("--group now *")) == []


def test_matches_wait_in_the_log_and_are_counted_while_nobody_is_connected(serve):
    root = serve()
    child = serve("--parent", root.address).connected()
    child.subscriber("--group g parity = odd").close()
    root.publish(readings(range(20_000), size=200))
    await_counts(child, members=0, waiting=10_000)
    member = child.subscriber("--group g --prefetch 1000 parity = odd")
    assert drain(member, 10_000) == readings(range(1, 20_000, 2), size=200)
    await_counts(child, waiting=0, unacknowledged=0)


def overflow(broker, numbers):
    for number in numbers:
        broker.publish(readings([number], size=100_000))


def test_evicted_matches_are_a_gap_that_members_and_the_list_show(serve):
    broker = serve("--retain", "1MiB")
    broker.subscriber("--group g *").close()
    overflow(broker, range(30))
    unlucky = broker.subscriber("--group g --prefetch 1 *")
    [first] = unlucky.receive(1)
    [warning] = unlucky.warnings("gap")
    gap = listed(unlucky)["g"]["last_gap"]
    assert (warning, gap["to"]) == (f"-WARN gap name=g from={gap['from']} to={gap['to']}", first.position - 1)
    await_counts(broker, gaps=1, waiting=29 - (first.position - gap["from"]))
    assert "! gaps: 1" in cli("groups", "list", "--broker", broker.address).stdout.decode()
    assert "a group has missed messages" in broker.log

    next_one = broker.subscriber("--group g --prefetch 1 *")  # the first may have died before it read that
    ack(next_one, next_one.receive(1))
    last = broker.subscriber("--group g --prefetch 1 *")
    last.receive(1)
    assert (next_one.warnings("gap"), last.warnings("gap")) == ([warning], [])


def test_a_quiet_group_never_falls_off_the_log(serve):
    broker = serve("--retain", "1MiB")
    broker.subscriber("--group g n = 30").close()
    overflow(broker, range(31))
    member = broker.subscriber("--group g n = 30")
    assert (len(member.receive(1)), member.warnings("gap")) == (1, [])


def test_a_message_in_flight_outlives_the_log(serve):
    broker = serve("--retain", "1MiB")
    first = broker.subscriber("--group g n = 0")
    overflow(broker, range(30))
    first.close()
    assert broker.subscriber("--group g n = 0").bodies(1) == readings([0], size=100_000)


@pytest.mark.parametrize("where", ["root", "child"])
def test_the_group_and_what_is_done_survive_a_kill(serve, keeper, where):
    broker = root = keeper() if where == "root" else serve()
    if where == "child":
        broker = keeper("--parent", root.address).connected()
    member = broker.subscriber("--group g --prefetch 6 *")
    root.publish(readings(range(8)))
    held = member.receive(6)
    member.ok("UNSUBSCRIBE g")
    ack(member, [held[4], held[0], held[2]])
    broker.kill()
    await_counts(broker.start(), members=0, waiting=5)
    member = broker.subscriber("--group g *")
    assert attempts(member.receive(5)) == list(zip(readings([1, 3, 5, 6, 7]), [2, 2, 2, 1, 1], strict=True))
    assert (arrived(member), member.warnings("gap")) == ([], [])


def test_stopping_the_broker_gives_no_message_up(keeper):
    broker = keeper()
    member = broker.subscriber("--group g --attempts 1 *")
    broker.publish(readings([0]))
    member.receive(1)
    broker.process.terminate()
    assert broker.process.wait() == 0
    assert attempts(broker.start().subscriber("--group g *").receive(1)) == [(*readings([0]), 2)]


@pytest.mark.parametrize("child_restarts", [False, True])
def test_a_new_log_at_the_root_is_a_gap_and_the_group_goes_on(serve, keeper, child_restarts):
    root = serve()
    child = keeper("--parent", root.address).connected()
    member = child.subscriber("--group g *")
    root.publish(readings([0]))
    ack(member, member.receive(1))
    root.kill()
    if child_restarts:
        child.kill()
    root.start().publish(readings([1]))
    if child_restarts:
        member = child.start().subscriber("--group g *")
    assert (member.bodies(1), len(member.warnings("gap"))) == (readings([1]), 1)


def test_a_group_made_without_the_root_starts_when_that_comes(serve):
    port = free_port()
    child = serve("--parent", f"{HOST}:{port}")
    member = child.subscriber("--group g --from earliest *")
    serve(port=port).publish(readings([0]))
    assert (member.bodies(1), len(member.warnings("no-parent"))) == (readings([0]), 1)


def test_an_ack_that_cannot_be_stored_says_so_and_may_be_repeated(serve, keeper):
    root = serve()
    child, unlimited = keeper("--parent", root.address).connected(), resource.RLIM_INFINITY
    member = child.subscriber("--group g *")
    root.publish(readings(range(2)))
    held = member.receive(2)
    resource.prlimit(child.process.pid, resource.RLIMIT_FSIZE, (2000, unlimited))
    assert answer(member, "ACK", held[:1]).startswith("-ERR storage")
    resource.prlimit(child.process.pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
    ack(member, held[:1])
    child.kill()
    assert child.start().subscriber("--group g *").bodies(1) == readings([1])


def test_acks_that_are_sent_together_are_answered_in_order(keeper):
    broker = keeper()
    member = broker.subscriber("--group g --prefetch 3000 *")
    broker.publish(readings(range(3000)))
    member.send("".join(f"ACK g {each.position}\nACK g 1\n" for each in member.receive(3000)) + "LIST\n")
    assert [member.reply()[:4] for _ in range(6001)] == ["+OK", "-ERR"] * 3000 + ["+OK"]


def test_removing_a_group_ends_its_members_and_lasts(keeper):
    broker = keeper()
    alone, busy = broker.subscriber("--group g *"), broker.subscriber("--group g *", "n = 1")
    broker.publish(readings([0]))
    call(broker.connect(), "groups.remove", name="g")
    assert alone.until(lambda: alone.notices) == ["-BYE not-found name=g the group was removed"]
    assert busy.until(lambda: busy.notices) == ["-WARN not-found name=g the group was removed"]
    broker.kill()
    assert listed(broker.start().connect()) == {}


def test_a_durable_subscription_of_the_same_name_keeps_its_acks(keeper):
    broker = keeper()
    durable, member = broker.subscriber("--durable --name g *"), broker.subscriber("--group g *")
    broker.publish(readings(range(2)))
    ack(durable, durable.receive(2)[1:])
    ack(member, member.receive(2)[1:])
    await_counts(broker, unacknowledged=1)
    assert durable.ask("ACK g 1 2").startswith("-ERR syntax a durable subscription takes one position")


def test_a_damaged_group_is_refused_at_the_start(keeper, tmp_path):
    broker = keeper()
    broker.subscriber("--group g *")
    broker.kill()
    assert b"groups.sqlite: ok" in cli("check", tmp_path / "state").stdout
    with closing(sqlite3.connect(tmp_path / "state/groups.sqlite")) as database, database:
        database.execute("UPDATE groups SET state = x'c1'")
    done = cli("serve", "--listen", broker.address, "--data-dir", tmp_path / "state")
    assert (done.returncode, b"the group g cannot be read" in done.stderr) == (2, True)


def test_groups_belong_to_their_user_and_follow_its_grants(serve):
    def config(**bob):
        ann = {"subscribe": ["*"], "publish": ["*"]}
        return users(ann=ann, bob={"subscribe": ["*"], **bob}, boss={"admin": True})

    broker = serve(config=config())
    ann, bob = (signed_in(broker, user, "--group g --prefetch 1 *") for user in ("ann", "bob"))
    publish_as(broker, "ann", "t", readings(range(4)))
    ack(ann, ann.receive(1))
    assert bob.bodies(1) == readings([0])
    boss = signed_in(broker, "boss")
    assert [len(call(peer, "groups.list")["items"]) for peer in (ann, boss)] == [1, 2]
    assert ann.ask('CALL groups.remove {"name": "g", "user": "bob"}').startswith("-ERR denied")
    assert broker.connect().ask("NACK g 1").startswith("-ERR denied")

    reload(broker, config(restrict="n = 3"))
    assert bob.bodies(1) == readings([3])
    wait_for(lambda: listed(bob)["g"]["waiting"] == 0)
