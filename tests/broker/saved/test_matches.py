import json
import resource
import sqlite3
from contextlib import closing

import pytest

from support.access import publish_as, reload, signed_in, users
from support.brokers import Relay, in_thread, readings, wait_for
from support.programs import cli
from support.saved import call, found, listed, matches, save


def with_users(**grants_of_ann):
    return "limits.saved_queries = 2\n" + users(
        ann={"publish": ["*"], **grants_of_ann},
        bob={"subscribe": ["*"]},
        boss={"subscribe": ["a"], "admin": True},
    )


def test_matches_relate_queries_and_messages_and_a_message_is_stored_once(keeper, tmp_path):
    broker = keeper()
    peer = broker.connect()
    broker.publish(readings([1]))
    save(peer, "odd", "parity = odd")
    save(peer, "high", "n > 4", topic="def*", sql=True)
    last = broker.publish(readings(range(2, 8)))["position"]
    broker.publish(readings([8]), topic="other")

    assert found(peer, "odd", limit=2) == readings([3, 5, 7])
    assert found(peer, limit=1) == readings([3, 5, 5, 6, 7, 7])
    assert found(peer, "high", limit=2, newest_first=True) == readings([7, 6, 5])
    assert [match["query"] for match in matches(peer, position=last)] == ["odd", "high"]
    with closing(sqlite3.connect(tmp_path / "state/saved.sqlite")) as database:
        assert database.execute("SELECT count(*) FROM messages").fetchone() == (4,)

    call(peer, "queries.remove", name="odd")
    broker.publish(readings([9]))
    assert found(peer, "odd") == readings([3, 5, 7])
    assert {name: query["matched"] for name, query in listed(peer).items()} == {"high": 4}


def test_a_child_reads_what_it_missed_once_for_all_its_queries(serve, keeper):
    root = serve()
    child = keeper("--parent", root.address).connected()
    peer = child.connect()
    for n in range(30):
        save(peer, f"above-{n}", f"n >= {n}")
    child.kill()
    root.publish(readings([20]))
    peer = child.start().connect()
    wait_for(lambda: found(peer, "above-20"))
    assert [listed(peer)[f"above-{n}"]["matched"] for n in range(30)] == [1] * 21 + [0] * 9
    assert root.stats()["messages_out"] == 1


@pytest.mark.parametrize("reached_before", [True, False])
def test_a_query_saved_while_the_root_is_out_of_reach_misses_nothing(serve, keeper, reached_before):
    root = serve()
    root.publish(readings([0]))
    with Relay(root.port) as relay:
        if not reached_before:
            relay.cut()
        child = keeper("--parent", relay.address).connected(reached_before)
        relay.cut()
        assert save(child.connected(False).connect(), "all", "*") == {"in_force": False}
        root.publish(readings([1, 2]))
        child.kill()
        relay.mend()
        peer = child.start().connect()
        assert wait_for(lambda: found(peer)) == readings([1, 2])
        assert listed(peer)["all"]["gaps"] == 0


def test_gaps_are_recorded_and_the_query_goes_on(serve, keeper):
    root = serve("--retain", "10KiB")
    child = keeper("--parent", root.address).connected()
    save(child.connect(), "all", "*")
    child.kill()
    lost, _ = (root.publish(readings([n], size=20_000))["position"] for n in (1, 2))
    peer = child.start().connect()
    wait_for(lambda: found(peer))
    assert listed(peer)["all"]["last_gap"] == {"from": lost, "to": lost}

    root.kill()
    root.start().publish(readings([3]))
    wait_for(lambda: found(peer)[1:] == readings([3]))
    child.kill()
    root.kill()
    root.start().publish(readings([4]))
    peer = child.start().connect()
    wait_for(lambda: found(peer)[1:] == readings([3, 4]))
    assert b"gaps: 3, the last" in cli("queries", "list", "--broker", child.address).stdout


def test_a_log_put_back_from_a_copy_hides_no_new_match(keeper, tmp_path):
    broker, state = keeper(), tmp_path / "state"
    save(broker.connect(), "all", "*")
    broker.kill()
    copies = {file: file.read_bytes() for file in state.glob("log*")}
    broker.start().publish(readings([1, 2]))
    assert found(broker.connect()) == readings([1, 2])
    broker.kill()
    for file, data in copies.items():
        file.write_bytes(data)
    broker.start().publish(readings([3]))
    assert found(broker.connect()) == readings([1, 2, 3])


def test_a_failing_disk_holds_back_only_the_saved_queries_and_loses_no_match(serve, keeper):
    root, unlimited = serve(), resource.RLIM_INFINITY
    child = keeper("--parent", root.address).connected()
    peer, subscriber = child.connect(), child.subscriber("n = 79")
    save(peer, "all", "*")
    before = child.peak_memory()
    resource.prlimit(child.process.pid, resource.RLIMIT_FSIZE, (10_000, unlimited))
    root.publish(readings(range(80), size=1_000_000))
    subscriber.receive(1)
    assert peer.ask('CALL queries.add {"name": "more", "query": "*"}').startswith("-ERR storage")
    assert "saved.sqlite" in listed(peer)["all"]["failure"]
    assert child.peak_memory() - before < 60 << 20

    resource.prlimit(child.process.pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
    wait_for(lambda: listed(peer)["all"]["matched"] == 80)
    assert {name: (query["gaps"], query["failure"]) for name, query in listed(peer).items()} == {
        "all": (0, None)
    }


def test_publishers_wait_rather_than_evict_what_a_saved_query_has_yet_to_store(serve, keeper):
    root, unlimited = serve("--retain", "4MiB"), resource.RLIM_INFINITY
    child = keeper("--parent", root.address).connected()
    save(peer := child.connect(), "all", "*")
    resource.prlimit(child.process.pid, resource.RLIMIT_FSIZE, (10_000, unlimited))
    in_thread(root.publish, readings(range(50), size=1_000_000))
    wait_for(lambda: root.stats()["messages_in"] >= 32)
    resource.prlimit(child.process.pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
    wait_for(lambda: listed(peer)["all"]["matched"] == 50 or listed(peer)["all"]["gaps"])
    assert listed(peer)["all"]["gaps"] == 0


def test_grants_hold_for_stored_matches_as_they_are_now(keeper):
    broker = keeper(config=with_users(subscribe=["a", "b"], restrict="n > 1"))
    ann, bob, boss = (signed_in(broker, user) for user in ("ann", "bob", "boss"))
    save(ann, "mine", "*")
    save(bob, "mine", "n = 0")
    for topic, numbers in {"a": [0, 2, 3], "b": [4], "c": [5]}.items():
        publish_as(broker, "ann", topic, readings(numbers))
    assert (found(ann), found(bob, "mine"), found(boss)) == (
        readings([2, 3, 4]),
        readings([0]),
        readings([0, 2, 3]),
    )

    reload(broker, with_users(subscribe=["a", "c"], restrict="n ! 2"))
    publish_as(broker, "ann", "a", readings([1, 2]))
    assert found(ann, limit=1) == readings([3, 1])
    assert listed(ann)["mine"]["matched"] == 4

    save(ann, "second", "*")
    assert "limits.saved_queries" in ann.ask('CALL queries.add {"name": "third", "query": "*"}')
    assert (list(listed(bob)), list(listed(boss, user="ann"))) == (["mine"], ["mine", "second"])
    assert call(bob, "queries.optimize") == {"items": []}
    for peer, command in (
        (bob, 'matches.list {"user": "ann"}'),
        (bob, 'queries.list {"user": "ann"}'),
        (bob, 'queries.optimize {"user": "ann"}'),
        (bob, 'queries.remove {"user": "ann", "name": "mine"}'),
        (boss, 'queries.add {"name": "other", "query": "*", "topic": "b"}'),
        (broker.connect(), "matches.list"),
    ):
        assert peer.ask(f"CALL {command}").startswith("-ERR denied"), command


def test_the_commands_add_list_optimize_and_show(keeper):
    broker = keeper()
    at, peer = ("--broker", broker.address), broker.connect()
    assert cli("queries", "add", *at, "wide", "n > 1 | a = 1").returncode == 0
    for name, query in {
        "again": "a=1 OR n>1",
        "narrow": "n > 5 & b = 2",
        "none": "b = 1 & NOT b = 1",
        "own": "c = 1",
    }.items():
        save(peer, name, query)
    assert cli("queries", "optimize", *at).stdout.decode().splitlines() == [
        "again repeats wide",
        "narrow is covered by wide",
        "none can never match",
    ]
    assert len(listed(peer)) == 5

    broker.publish([body := "<m>\n<c>1</c>\u009b</m>".encode(), b"<m><c>1</c></m>"])
    assert json.loads(cli("matches", *at, "own", "--json", "--limit", 1).stdout)["message"].encode() == body
    assert cli("matches", *at).stdout.splitlines()[0].endswith(rb"  own  <m>\n<c>1</c>\x9b</m>")


def test_mistakes_are_named(serve, keeper):
    peer = keeper().connect()
    save(peer, "taken", "*")
    for command, code in {
        'queries.add {"name": "taken", "query": "*"}': "exists",
        'queries.add {"name": "a b", "query": "*"}': "syntax",
        'queries.add {"name": "a", "query": "n >"}': "syntax",
        'queries.add {"name": "a", "query": "*", "to": "file:x"}': "not-found",
        'queries.remove {"name": "a"}': "not-found",
        'matches.list {"name": "a"}': "not-found",
        'matches.list {"after": "x"}': "syntax",
        'matches.list {"limit": 1001}': "syntax",
    }.items():
        assert peer.ask(f"CALL {command}").split()[:2] == ["-ERR", code], command
    peer = serve().connect()
    for command in (
        'queries.add {"name": "a", "query": "*"}',
        "queries.list",
        "queries.optimize",
        "matches.list",
    ):
        assert peer.ask(f"CALL {command}").startswith("-ERR no-data-dir")
