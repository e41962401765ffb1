"""`--current`, `--gone`, `--entering` and `--every` on the line protocol, at the root and below it."""

import time

import pytest

from support.access import child_as, publish_as, reload, users
from support.brokers import brokers, wait_for
from support.state import LIVE, RESET, TRACKS, Watcher, snapshot, track


@pytest.fixture(scope="module")
def refusing(tmp_path_factory):
    with brokers(tmp_path_factory.mktemp("state")) as serve:
        yield serve(config=TRACKS)


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ("--current --topic other", "not-found no topic that matches other has a key"),
        ("--current --from earliest", "syntax a subscription with current can neither"),
        ("--every 1s --durable --name n", "syntax a subscription with every can neither"),
        ("--every often", "syntax --every expects a duration"),
        ("--gone=yes", "syntax --gone takes no value"),
    ],
)
def test_a_request_that_cannot_be_served_says_why(refusing, options, error):
    assert refusing.connect().ask(f"SUBSCRIBE {options} *").startswith(f"-ERR {error}")


def test_notices_are_single_lines_in_raw_mode_too(serve):
    broker = serve(config=TRACKS)
    first = broker.publish([track("a b", 1)], "t")["position"]
    peer = broker.connect()
    assert peer.ok("SUBSCRIBE --name map --current v = 1") == "map"
    assert [peer.line(), peer.line()] == [track("a b", 1).decode(), f"LIVE {first} map"]
    broker.publish([track("a b", 2)], "t")
    assert peer.line() == f'GONE {first + 1} t map left ["a b"]'


def test_each_message_names_only_its_own_subscription(serve):
    broker = serve(config=TRACKS)
    peer = broker.subscriber("--name a *", "--name b v = 1", "--name c --entering *")
    broker.publish([track("k", 1)], "t")
    lines = [peer.line() for _ in range(5)]
    assert sorted(line.split()[3] for line in lines if line.startswith("MSG")) == ["a,b", "c"]


def test_a_link_carries_only_the_changes_that_concern_it(serve):
    root = serve(config=TRACKS)
    middle = serve("--parent", root.address).connected()
    watcher = Watcher(serve("--parent", middle.address).connected(), "--current v = 1")
    assert watcher.snapshot() == []
    secret = track(7, 0, padding="x" * 100_000)
    root.publish([track(n % 100, 0) for n in range(2000)] + [track(7, 1), secret], "t")
    assert watcher.take(2) == [track(7, 1), ("left", "7")]
    assert middle.stats()["messages_in"] == 2
    assert wait_for(lambda: root.stats()["children"][0]["link"]["bytes"]) < len(secret) / 10


@pytest.mark.parametrize("filtered_by", ["user", "link", "accept"])
def test_a_key_that_leaves_what_may_be_seen_has_left_and_hidden_keys_stay_hidden(serve, filtered_by):
    few = {"subscribe": ["t"], "restrict": "v < 10", "link": True}
    root = serve(config=TRACKS + users(all={"publish": ["t"], "subscribe": ["*"], "link": True}, few=few))
    if filtered_by == "user":
        broker = root
    else:
        flags = ("few",) if filtered_by == "link" else ("all", "--accept", "v < 10")
        broker = serve("--parent", child_as(serve, root, *flags).address).connected()
    publish_as(root, "all", "t", [track("a", 1), track("b", 2), track("hidden", 50), track("later", 50)])
    watcher = Watcher(broker, "--current *", "few" if filtered_by == "user" else None)
    assert watcher.snapshot() == [track("a", 1), track("b", 2)]
    sent = [track("hidden", 50, op="drop"), track("a", 50), track("c", 50, replaces="b"), track("later", 3)]
    publish_as(root, "all", "t", sent)
    assert watcher.take(3) == [("left", "a"), ("removed", "b"), sent[3]]


def test_a_new_restriction_brings_a_new_snapshot_here_and_below(serve):
    def config(restrict):
        return TRACKS + users(
            all={"publish": ["t"]}, few={"subscribe": ["t"], "restrict": restrict, "link": True}
        )

    root = serve(config=config("v = 1"))
    publish_as(root, "all", "t", [track("a", 1), track("b", 2)])
    watchers = (
        Watcher(root, "--current *", "few"),
        Watcher(child_as(serve, root, "few").connected(), "--current *"),
    )
    assert [watcher.snapshot() for watcher in watchers] == [[track("a", 1)]] * 2
    reload(root, config("v = 2"))
    assert [watcher.take(3) for watcher in watchers] == [[RESET, track("b", 2), LIVE]] * 2


def test_a_root_that_has_lost_its_state_resets_its_subscribers_and_one_without_keys_ends_them(serve):
    root = serve(config=TRACKS)
    root.publish([track("a", 1)], "t")
    watcher = Watcher(serve("--parent", root.address, "--mirror").connected(), "--name w --current v = 1")
    assert watcher.snapshot() == [track("a", 1)]
    root.kill()
    root.start()
    assert watcher.take(2) == [RESET, LIVE]
    root.kill()
    serve(port=root.port)
    assert watcher.event().startswith("-BYE not-found name=w no topic has a key")


def test_a_slow_reader_gets_the_state_of_one_moment_and_then_every_change(serve):
    broker, keys, pad = serve(config=TRACKS), range(20_000), "x" * 1000
    broker.publish(first := [track(key, 1, pad=pad) for key in keys], "t")
    watcher = Watcher(broker, "--current v = 1")
    assert watcher.event() == first[0]
    broker.publish([track(key, 2) for key in reversed(keys)], "t")
    assert watcher.snapshot() == first[1:]
    assert watcher.take(len(keys)) == [("left", str(key)) for key in reversed(keys)]


def test_now_is_the_time_at_which_each_message_was_accepted_however_long_it_is_kept(serve):
    root = serve(config=TRACKS)
    child = serve("--parent", root.address).connected()
    due = time.time() + 1
    root.publish([early := track("a", 1, due=due)], "t")
    wait_for(lambda: time.time() > due)
    watchers = [Watcher(broker, "--current due > NOW()") for broker in (root, child)]
    assert [watcher.snapshot() for watcher in watchers] == [[early]] * 2
    root.publish([early, later := track("b", 1, due=due + 3600), track("b", 1, due=due)], "t")
    assert [watcher.take(3) for watcher in watchers] == [[("left", "a"), later, ("left", "b")]] * 2


def test_every_sends_the_first_change_at_once_and_then_the_latest(serve):
    broker = serve(config=TRACKS)
    watcher = Watcher(broker, "--gone --every 1s v > 0")
    began = time.monotonic()
    broker.publish([track(key, v) for v in (1, 2, 3) for key in "ab"] + [track("b", 0)], "t")
    assert watcher.take(4) == [track("a", 1), track("b", 1), track("a", 3), ("left", "b")]
    assert time.monotonic() >= began + 1
    broker.publish([track("b", 1), track("b", 0), track("a", 4)], "t")  # b was never back, as far as it knows
    assert watcher.event() == track("a", 4)
    broker.publish([track("end", 1)], "t")
    assert watcher.event() == track("end", 1)


def test_every_holds_back_no_more_than_the_limit(serve):
    broker = serve(config=f'{TRACKS}[limits]\npending = "100KiB"')
    watcher = Watcher(broker, "--every 1h *")
    broker.publish([track(key, 1, pad="x" * size) for size in (0, 10_000) for key in range(20)], "t")
    assert watcher.take(21)[20].startswith("-BYE too-large")
    assert len(snapshot(broker)) == 20
