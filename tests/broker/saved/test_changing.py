"""Several destinations, starting in the past, and replacing a query."""

import threading

import pytest

from support.access import signed_in, users
from support.brokers import HOST, free_port, in_thread, readings, wait_for
from support.programs import cli
from support.receivers import Hook
from support.saved import destinations, found, listed, save


def counts(peer, name="q"):
    return tuple(listed(peer)[name][key] for key in ("matched", "waiting", "delivered", "refused"))


def lines(file):
    return file.read_bytes().splitlines() if file.exists() else []


def test_each_destination_gets_every_match_and_a_match_is_counted_once(keeper, tmp_path):
    port = free_port()
    with Hook() as picky:
        picky.status = lambda post: 422 if b'"1"' in post.body else 200
        broker = keeper(config=destinations(file="file:out", picky=picky.url, late=f"http://{HOST}:{port}"))
        to = ("--to", "file", "--to", "picky", "--to", "late", "--to", "file")
        assert cli("queries", "add", "--broker", broker.address, "q", "*", *to).returncode == 0
        broker.publish(sent := readings(range(3)))
        wait_for(lambda: lines(tmp_path / "out") == picky.bodies == sent)
        peer = broker.connect()
        wait_for(lambda: listed(peer)["q"]["failure"] == "late: Connection refused")
        assert counts(peer) == (3, 3, 0, 0)
        broker.kill()
        with Hook(port) as late:
            peer = broker.start().connect()
            wait_for(lambda: counts(peer) == (3, 0, 2, 1))
    query = listed(peer)["q"]
    assert (late.bodies, query["to"], query["destinations"]) == (sent, "file", ["file", "picky", "late"])
    assert query["last_refusal"]["reason"].startswith("picky: HTTP 422")
    assert b"file,picky,late" in cli("queries", "list", "--broker", broker.address).stdout


def test_one_unknown_destination_refuses_the_query(keeper):
    broker = keeper(config=destinations(file="file:out"))
    done = cli("queries", "add", "--broker", broker.address, "q", "*", "--to", "file", "--to", "other")
    assert (done.returncode, listed(broker.connect())) == (2, {})
    assert b"no destination called other" in done.stderr


@pytest.mark.parametrize("at_child", [False, True])
def test_a_query_from_the_past_joins_the_live_stream_without_gap_or_repeat(serve, keeper, tmp_path, at_child):
    root = serve() if at_child else None
    broker = keeper(*(("--parent", root.address) if root else ()), config=destinations(file="file:out"))
    peer = (broker.connected() if root else broker).connect()
    save(peer, "other", "n < 10")
    first = (root or broker).publish(readings(range(5000)))["position"] - 4999
    more = in_thread(lambda: [broker.publish(readings(range(n, n + 50))) for n in range(5000, 10_000, 50)])
    save(peer, "q", "parity = odd", to="file", **{"from": "earliest"})
    save(peer, "later", "n < 4002", **{"from": first + 4000})
    save(peer, "aged", "n = 3", **{"from": "10m"})
    more.join()
    wait_for(lambda: counts(peer) == (5000, 0, 5000, 0))
    assert lines(tmp_path / "out") == readings(range(1, 10_000, 2))
    assert (found(peer, "later"), found(peer, "aged")) == (readings([4000, 4001]), readings([3]))
    assert found(peer, "other") == readings(range(10))
    assert not any(query["gaps"] for query in listed(peer).values())


def test_a_replay_goes_on_after_a_kill(keeper):
    broker = keeper()
    broker.publish(readings(range(30_000), size=1000))
    save(broker.connect(), "q", "parity = odd", **{"from": "earliest"})
    broker.kill()
    broker.start().publish(readings([30_001]))
    peer = broker.connect()
    wait_for(lambda: counts(peer)[0] >= 15_001)
    assert found(peer) == readings(range(1, 30_000, 2), size=1000) + readings([30_001])


def test_a_bad_start_or_a_missing_root_saves_nothing(keeper):
    broker = keeper("--parent", f"{HOST}:{free_port()}")
    for start, error in (("yesterday", b"syntax: from expects"), ("earliest", b"no-parent")):
        assert error in cli("queries", "add", "--broker", broker.address, "q", "*", "--from", start).stderr
    assert listed(broker.connect()) == {}


def test_a_replaced_query_keeps_its_matches_and_what_waits_for_the_destinations_that_stay(keeper, tmp_path):
    with Hook() as hook:
        replaced = threading.Event()
        hook.status = lambda post: replaced.wait() and 200
        down = f"http://{HOST}:{free_port()}"
        broker = keeper(config=destinations(stays=hook.url, goes=down, comes="file:out"))
        save(peer := broker.connect(), "q", "parity = odd", destinations=["goes", "stays"])
        broker.publish(readings(range(4)))
        wait_for(lambda: hook.posts)
        command = ("queries", "add", "--broker", broker.address, "q", "parity = even", "--to", "stays")
        assert b"exists" in cli(*command).stderr
        assert cli(*command, "--to", "comes", "--replace").returncode == 0
        replaced.set()
        broker.publish(readings(range(4, 8)))
        wait_for(lambda: counts(peer) == (4, 0, 4, 0))
    assert hook.bodies == found(peer) == readings([1, 3, 4, 6])
    assert lines(tmp_path / "out") == readings([4, 6])
    broker.kill()
    query = listed(broker.start().connect())["q"]
    assert (query["query"], query["destinations"]) == ("parity = even", ["stays", "comes"])


def test_matches_from_before_a_query_had_a_destination_do_not_wait(keeper):
    broker = keeper(config=destinations(down=f"http://{HOST}:{free_port()}"))
    save(peer := broker.connect(), "q", "*", replace=True)
    broker.publish(readings(range(3)))
    save(peer, "q", "*", to="down", replace=True)
    broker.publish(readings([3]))
    assert counts(peer) == (4, 1, 0, 0)


def test_a_replaced_query_that_looks_back_skips_what_it_has_matched(keeper):
    broker = keeper()
    save(peer := broker.connect(), "q", "n > 2")
    broker.publish(readings(range(5)))
    save(peer, "q", "n > 0", replace=True, **{"from": "earliest"})
    broker.publish(readings([5]))
    wait_for(lambda: counts(peer)[0] >= 5)
    assert found(peer) == readings([3, 4, 1, 2, 5])


def test_nothing_is_missed_while_a_query_is_replaced_again_and_again(keeper):
    broker = keeper()
    save(peer := broker.connect(), "q", "parity = odd")
    stream = in_thread(lambda: [broker.publish(readings(range(n, n + 100))) for n in range(0, 10_000, 100)])
    turn = 0
    while stream.is_alive():
        save(peer, "q", f"parity = odd | other = {(turn := turn + 1)}", replace=True)
    assert found(peer) == readings(range(1, 10_000, 2))


def test_a_restriction_on_a_header_holds_for_stored_matches(keeper, tmp_path):
    grants = users(ann={"publish": ["*"], "subscribe": ["*"], "restrict": "^region = EU"})
    peer = signed_in(keeper(config=grants + destinations(file="file:out")), "ann")
    save(peer, "q", "*", to="file")
    peer.send('PUB 4 {"region": "US"}\n<a/>\nPUB 4 {"region": "EU"}\n<b/>\n')
    wait_for(lambda: counts(peer) == (1, 0, 1, 0))
    assert lines(tmp_path / "out") == found(peer) == [b"<b/>"]
