"""Both promises, held against the first release itself, which is taken from the repository's history."""

import json
import re
from random import Random

import pytest

from seshat.broker import BlockingClient, BrokerError
from support.brokers import brokers, readings, wait_for
from support.compiled import PROJECT
from support.groups import attempts, await_counts, nack
from support.objects import random_object
from support.programs import cli
from support.saved import found, save
from support.state import TRACKS, track

# Empty arrays, and what XML cannot hold, for which the output of `jsonl` was corrected.
CORRECTED = re.compile(rb"(?i)\[\s*\]|\\u(?:00[01]|d[89a-f]|fff)|\xef\xbf[\xbe\xbf]")


def test_every_name_that_the_first_release_promised_is_still_promised(first_release):
    lists = (top / "tests/surface.txt" for top in (first_release, PROJECT))
    then, now = (set(each.read_text().splitlines()) for each in lists)
    assert len(then) > 500
    assert not sorted(then - now)


@pytest.mark.parametrize("releases", ["old new old", "new old new"])
def test_a_tree_of_both_releases_publishes_filters_replays_and_heals(old, releases, tmp_path):
    with brokers(tmp_path) as serve:
        first, second, third = (old if release == "old" else None for release in releases.split())
        root = serve(env=first)
        middle = serve("--parent", root.address, env=second).connected()
        leaf = serve("--parent", middle.address, env=third).connected()
        even, everything = leaf.subscriber("--topic r* parity = even"), middle.subscriber("*")
        for number, broker in enumerate((root, middle, leaf)):
            assert broker.publish(readings(range(10 * number, 10 * number + 10)), "rail")["accepted"] == 10
        assert everything.bodies(30) == readings(range(30))
        assert even.bodies(15) == readings(range(0, 30, 2))
        assert leaf.subscriber("--from earliest n > 24").bodies(5) == readings(range(25, 30))

        middle.kill()
        root.publish(readings([30, 31]), "rail")
        middle.start()
        assert leaf.publish(readings([32]), "rail")["accepted"] == 1
        assert (even.bodies(2), even.warnings("gap")) == (readings([30, 32]), [])
        wait_for(lambda: root.stats()["children"][0]["children"])


def test_a_group_works_below_an_old_broker_and_no_dead_message_reaches_one(old, tmp_path):
    with brokers(tmp_path) as serve:
        root = serve()
        middle = serve("--parent", root.address, env=old).connected()
        leaf = serve("--parent", middle.address).connected()
        everything = middle.subscriber("*")
        above, below = (broker.subscriber("--group g --attempts 1 n = 0") for broker in (root, leaf))
        root.publish(readings([0]))
        for member in (above, below):
            nack(member, member.receive(1))
        await_counts(root, dead=1)
        assert attempts(below.receive(1)) == [(*readings([0]), 2)]  # it could not be published, so it is kept
        root.publish(readings([1]))
        assert everything.bodies(2) == readings([0, 1])


def test_a_data_directory_that_the_first_release_wrote_opens_whole(old, tmp_path):
    settings = ("--data-dir", tmp_path / "data")
    config = '[topics.t]\nunique = ["n", "/reading/@parity"]'
    with brokers(tmp_path) as serve:
        before = serve(*settings, config=config, env=old)
        holder = before.subscriber("--durable --name job *")
        holder.ok('CALL queries.add {"name": "odd", "query": "parity = odd"}')
        before.publish(readings(range(6)), "t")
        delivered = holder.receive(6)
        holder.ok(f"ACK job {delivered[3].position}")
        before.kill()

        after = serve(*settings, config=config)
        assert after.subscriber("--name job --from earliest *").receive(6) == delivered
        totals = after.publish(readings([5, 7]), "t")
        assert (totals["accepted"], totals["duplicates"]) == (1, 1)
        holder = after.subscriber("--durable --name job *")
        assert holder.bodies(3) == readings([4, 5, 7])
        wait_for(lambda: len(json.loads(holder.ok("CALL matches.list"))["items"]) == 4)


def test_current_state_is_refused_below_the_first_release_and_ordinary_readers_there_go_on(old, tmp_path):
    with brokers(tmp_path) as serve:
        root = serve(config=TRACKS)
        middle = serve("--parent", root.address, "--name", "elder", env=old).connected()
        leaf = serve("--parent", serve("--parent", middle.address, "--mirror").address).connected()
        refusal = leaf.connect().ask("SUBSCRIBE --current *")
        assert refusal.startswith("-ERR refused") and "elder" in refusal
        reader = leaf.subscriber("*")
        leaf.publish(sent := [track("a", 1), track("b", 1, replaces="a"), track("b", 2)], "t")
        assert reader.bodies(3) == sent


def test_after_an_upgrade_the_first_release_refuses_the_directory_and_opens_the_backup(old, tmp_path):
    with brokers(tmp_path) as serve:
        before = serve("--data-dir", tmp_path / "data", env=old)
        before.publish(readings(range(3)))
        assert cli("backup", tmp_path / "data", tmp_path / "copy").returncode == 0
        before.kill()
        serve("--data-dir", tmp_path / "data").kill()
        refusal = cli("serve", "--listen", before.address, "--data-dir", tmp_path / "data", env=old)
        assert (refusal.returncode, b"a newer" in refusal.stderr) == (2, True), refusal.stderr
        restored = serve("--data-dir", tmp_path / "copy", env=old)
        assert restored.subscriber("--from earliest *").bodies(3) == readings(range(3))


def test_a_message_that_defines_entities_crosses_no_link_to_the_first_release(old, tmp_path):
    defining = b'<!DOCTYPE a [<!ENTITY e "text">]><a>&e;</a>'
    with brokers(tmp_path) as serve:
        root = serve()
        middle = serve("--parent", root.address, env=old).connected()
        new_child, leaf = (serve("--parent", each.address).connected() for each in (root, middle))
        reached, spared = new_child.subscriber("a = text"), leaf.subscriber("*")
        assert new_child.publish([defining, b"<end/>"])["accepted"] == 2
        assert (reached.bodies(1), spared.bodies(1)) == ([defining], [b"<end/>"])
        assert "define entities" in root.log and '"left_out": 1' in json.dumps(root.stats())
        assert leaf.publish([defining])["refused"] == 1


def test_json_stops_at_a_link_to_the_first_release_and_headers_are_dropped_there(old, tmp_path):
    with brokers(tmp_path) as serve:
        root = serve()
        middle = serve("--parent", root.address, "--name", "elder", env=old).connected()
        leaf = serve("--parent", middle.address).connected()
        at_root, at_leaf = root.subscriber("*"), leaf.subscriber("--sql n = 1")
        sent = [b'{"n": 1}', b'PUB 8 {"a": "b"}\n<n>1</n>', b"<n>2</n>"] * 2
        root.publish(sent)
        publisher = leaf.connect()
        publisher.send(b"".join(sent))
        assert publisher.sync()["refused"] == 2
        assert "first release, which does not take JSON" in publisher.warnings("refused")[0]

        assert [bool(each.meta) for each in at_root.receive(10)] == [False, True, False] * 2 + [False] * 4
        assert [(each.body, bool(each.meta)) for each in at_leaf.receive(4)] == [(b"<n>1</n>", False)] * 4
        assert leaf.stats()["messages_in"] == 6 + 4, "the selector keeps the link selective"
        assert "LEFT OUT  2 messages" in cli("status", "--broker", root.address).stdout.decode()
        assert middle.subscriber("--from earliest n = 1").bodies(4) == [b"<n>1</n>"] * 4
        assert [each.log.count("headers are left out") for each in (root, leaf)] == [1, 1]
        assert root.log.count("JSON messages are left out") == 1
        with BlockingClient(middle.address) as client, pytest.raises(BrokerError, match="too old"):
            client.publish("<m/>", headers={"a": "b"})


def test_selectors_that_the_first_release_stored_go_on_reading_only_the_body(old, tmp_path):
    settings, selector = ("--data-dir", tmp_path / "data"), "region = 'EU'"
    with brokers(tmp_path) as serve:
        before = serve(*settings, env=old)
        save(before.subscriber(f"--durable --name old --sql {selector}"), "old", selector, sql=True)
        before.kill()
        after = serve(*settings)
        save(after.subscriber(f"--durable --name new --sql {selector}"), "new", selector, sql=True)
        after.kill()

        after.start().publish([b'PUB 4 {"region": "EU"}\n<m/>', in_body := b'<m region="EU"/>'])
        for name, wanted in (("old", [in_body]), ("new", [b"<m/>", in_body])):
            peer = after.subscriber(f"--durable --name {name} --sql {selector}")
            assert peer.bodies(len(wanted)) == wanted
            wait_for(lambda: found(peer, name) == wanted)  # noqa: B023


def test_jsonl_gives_the_records_of_the_first_release(old, tmp_path):
    chance = Random(1)
    objects = [each for each in (random_object(chance) for _ in range(1500)) if not CORRECTED.search(each)]
    odd = (
        b'// note\r{"a": NaN},\x1e{"b": -Infinity}\n[5, "x", [1, [2]], null]\n{"cut": [1,\n{"a": 1}\n```\x1a'
    )
    (path := tmp_path / "a.json").write_bytes(b"\n".join(objects) + b"[%b]\n" % b",".join(objects) + odd)
    before, now = (cli("filter", "-e", "*", path, env=env) for env in (old, None))
    assert before.stdout.count(b"<record>") > 2 * len(objects) > 600
    assert (now.stdout, now.returncode) == (before.stdout, before.returncode)


def test_now_is_refused_below_the_first_release_and_ends_if_the_way_comes_to_lead_there(old, tmp_path):
    with brokers(tmp_path) as serve:
        root = serve("--name", "elder", env=old)
        root.kill()
        leaf = serve("--parent", serve("--parent", root.address).address)
        early = leaf.subscriber("until > NOW()", "a = 1")
        root.start()
        early.until(lambda: early.warnings("refused"))
        assert "elder" in early.warnings("refused")[0]
        refusal = leaf.connected().connect().ask("SUBSCRIBE g[until > NOW() - 1h]")
        assert refusal.startswith("-ERR refused") and "elder" in refusal
        root.publish([b"<m until='2999-01-01'/>", b"<m a='1'/>"])
        assert early.bodies(1) == [b"<m a='1'/>"]


def test_a_parent_of_the_first_release_sends_the_times_that_it_would_misjudge(old, tmp_path):
    with brokers(tmp_path) as serve:
        root = serve(env=old)
        child = serve("--parent", root.address).connected()
        queries = "d = 2024-05-01", "k = 1 & t BETWEEN 23:30 AND 00:30", "g[NOT . > 2024-05-01]", "a < $b"
        reader = child.subscriber(*queries)
        wanted = [b"<d>20240501</d>", b"<d>2024-05-01</d>", b"<m k='1' t='00:10'/>", b"<g>2024.04.30.</g>"]
        wanted.append(b"<m a='1714557600' b='2025-01-01'/>")
        root.publish([b"<d>2024-05-02</d>", b"<m k='2' t='00:10'/>", *wanted])
        assert (reader.bodies(5), child.stats()["messages_in"]) == (wanted, 5)
