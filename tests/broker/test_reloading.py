"""What SIGHUP, `Broker.reload` and `serve --check` do with topics, feeds, sources and destinations."""

import json
import socket
import threading
import time
from base64 import b64decode
from contextlib import closing
from pathlib import Path

import pytest

from seshat.broker import Broker, Client
from seshat.broker.config import load
from seshat.broker.config.changes import ALL_KEYS, restart_keys
from seshat.broker.sources.file import STOP_TIMEOUT
from support.access import reload, signed_in, users
from support.brokers import HOST, TIMEOUT, Peer, Relay, free_port, readings, wait_for
from support.logs import in_loop
from support.programs import cli
from support.receivers import Hook
from support.saved import destinations, listed, save
from support.sources import Site, Upstream, everything, source, state_of

EXAMPLES = Path(__file__).parents[2] / "config"


def feed(port, query="*"):
    return f'[[feeds]]\nlisten = "{HOST}:{port}"\nquery = "{query}"\n'


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


def test_unique_comes_and_goes_and_keeps_its_keys_through_other_changes(serve):
    def duplicates():
        return broker.publish(readings([1, 3]), "t")["duplicates"]

    broker = serve(config="")
    assert (duplicates(), duplicates()) == (0, 0)
    reload(broker, '[topics.t]\nunique = "@n"')
    assert (duplicates(), duplicates()) == (0, 2)
    reload(broker, '[topics.t]\nunique = "@n"\nunique_for = "2h"\n[topics.other]\nunique = "*"')
    assert duplicates() == 2
    reload(broker, '[topics.t]\nunique = "@parity"')
    assert duplicates() == 1
    reload(broker, "")
    assert duplicates() == 0


def test_only_the_clients_of_a_changed_feed_are_dropped(serve):
    stays, changes, goes, comes = (free_port() for _ in range(4))
    broker = serve(config=feed(goes) + feed(changes) + feed(stays))
    with closing(Peer(stays)) as kept, closing(Peer(changes)) as changed, closing(Peer(goes)) as removed:
        wait_for(lambda: broker.stats()["subscriptions"] == 3)
        reload(broker, feed(stays) + feed(comes) + feed(changes, "@n = 1"))
        assert changed.line() == "<!-- -BYE shutdown the feed has changed; connect again -->"
        assert removed.line() == "<!-- -BYE shutdown the feed was removed -->"
        assert not listening(goes)
        with closing(Peer(comes)) as new, closing(Peer(changes)) as back:
            wait_for(lambda: broker.stats()["subscriptions"] == 3)
            broker.publish(messages := readings(range(2)))
            assert [each.line().encode() for each in (kept, new, back)] == [messages[0], *messages]


def test_a_source_that_has_not_changed_keeps_its_connection(serve):
    with Upstream() as stays, Upstream() as goes, Upstream() as comes:
        broker = serve(config=source(f"tcp://{goes.address}") + source(f"tcp://{stays.address}"))
        kept, removed = stays.accept(), goes.accept()
        kept.sendall(b"<half>")
        reload(broker, source(f"tcp://{stays.address}") + source(f"tcp://{comes.address}"))
        assert removed.recv(1) == b""
        comes.accept().sendall(b"<new/>\n")
        kept.sendall(b"</half>\n")
        assert sorted(everything(broker).bodies(2)) == [b"<half></half>", b"<new/>"]
        names = [report["name"] for report in broker.stats()["sources"]]
        assert names == [f"tcp://{stays.address}", f"tcp://{comes.address}"]


@pytest.mark.parametrize("stored", [False, True])
def test_a_changed_file_source_reads_on_from_where_it_was(serve, keeper, tmp_path, stored):
    (file := tmp_path / "in.xml").write_bytes(b"<a/>\n")
    broker = (keeper if stored else serve)(config=source("file:in.xml"))
    reader = everything(broker)
    assert reader.bodies(1) == [b"<a/>"]
    for milliseconds in range(10, 14):
        reload(broker, source("file:in.xml", interval=f"{milliseconds}ms"))
        with file.open("ab") as stream:
            stream.write(readings([milliseconds])[0] + b"\n")
    assert reader.bodies(4) == readings(range(10, 14))


def test_a_changed_file_source_repeats_nothing_though_the_root_is_slow_to_answer(serve, tmp_path):
    (file := tmp_path / "in.xml").write_bytes(b"<a/>\n")
    root = serve()
    with Relay(root.port) as relay:
        relay.cut()
        child = serve("--parent", relay.address, config=source("file:in.xml"))
        state_of(child, state="paused")
        reload(child, source("file:in.xml", interval="10ms"))
        time.sleep(2 * STOP_TIMEOUT)  # after which a broker that is stopping would give up
        relay.mend()
        with file.open("ab") as stream:
            stream.write(b"<b/>\n")
        assert everything(root).bodies(2) == [b"<a/>", b"<b/>"]


def test_a_changed_destination_finishes_its_send_and_its_successor_gets_the_rest(keeper):
    answer = threading.Event()
    with Hook() as old, Hook() as new:
        old.status = lambda post: answer.wait(TIMEOUT) and 204
        broker = keeper(config=destinations(hook=old.url))
        save(peer := broker.connect(), "all", "*", to="hook")
        broker.publish(messages := readings(range(5)))
        wait_for(lambda: old.posts)
        reload(broker, destinations(hook=f"{new.url}/first"))
        reload(broker, destinations(hook=new.url))
        answer.set()
        wait_for(lambda: listed(peer)["all"]["delivered"] == 5)
        assert (old.bodies, new.bodies) == (messages[:1], messages[1:])
        assert {post.path for post in new.posts} == {"/"}


def test_a_source_and_a_destination_take_new_secrets_from_their_files(keeper, tmp_path):
    (token := tmp_path / "token").write_text("first\n")
    (password := tmp_path / "password").write_text("# one two\n")
    with Hook() as hook, Site((200, {}, b"<a/>")) as site:
        config = source(f"http://ann@{site.address}", password_file="password", interval="1h")
        config += destinations(hook=hook.url) + 'token_file = "token"'
        broker = keeper(config=config)
        save(broker.connect(), "all", "*", to="hook", **{"from": "earliest"})
        wait_for(lambda: hook.posts)
        reload(broker, config)
        token.unlink()
        assert json.loads(reload(broker, config))["reason"].startswith("destinations.hook.token_file")
        token.write_text("second\n")
        password.write_text("three\n")
        reload(broker, config)
        wait_for(lambda: hook.posts[1:])
    assert [post.headers["Authorization"] for post in hook.posts] == ["Bearer first", "Bearer second"]
    logins = [b64decode(headers["Authorization"].split()[1]) for _, headers in site.requests]
    assert logins == [b"ann:# one two", b"ann:three"]


def test_matches_wait_while_their_destination_is_away(keeper):
    with Hook() as hook:
        broker = keeper(config="")
        reload(broker, destinations(hook=hook.url))
        save(peer := broker.connect(), "all", "*", to="hook")
        reload(broker, "")
        broker.publish(messages := readings(range(2)))
        assert "no longer in the configuration" in json.dumps(listed(peer)["all"])
        reload(broker, destinations(hook=hook.url))
        wait_for(lambda: hook.bodies == messages)


def test_each_changed_key_that_needs_a_restart_is_named_until_then(serve):
    broker = serve(config="threads = 2")
    config = 'threads = 2\nday_first = true\n[limits]\npending = "1MiB"\n[topics.t]\nunique = "*"'
    for _ in range(2):
        assert json.loads(reload(broker, config))["keys"] == ["day_first", "limits.pending"]
    assert broker.publish([b"<a/>"] * 2, "t")["duplicates"] == 1
    assert "keys" not in json.loads(reload(broker, "threads = 2"))


@pytest.mark.parametrize("file", sorted(EXAMPLES.glob("*/*.toml")), ids=lambda file: file.name)
def test_a_file_that_is_read_twice_has_not_changed(file):
    flags = {"allow_origin": ["https://a.example"], "allow_host": ["a.example"]}
    first, second = (load(file, {}, flags) for _ in range(2))
    assert first == second
    assert not list(restart_keys(first, second, ALL_KEYS))


def test_a_bad_file_changes_nothing(keeper):
    old, new = free_port(), free_port()
    with Upstream() as taken:
        broker = keeper(config=feed(old))
        good = users(ann={"subscribe": ["*"]}) + '[topics.t]\nunique = "*"\n' + feed(new) + 'user = "ann"\n'
        for bad, key in (
            (f'[[feeds]]\nlisten = "{taken.address}"\nuser = "ann"', "feeds[1].listen"),
            (feed(free_port(), "a =") + 'user = "ann"', "feeds[1].query"),
            ('[topics.u]\nunique = "a = 1"', "topics.u.unique"),
            (source("gopher://example"), "sources[0].url"),
            (destinations(d="gopher://example"), "destinations.d.url"),
        ):
            assert json.loads(reload(broker, good + bad))["reason"].startswith(key)
            assert (listening(old), listening(new)) == (True, False)
            assert broker.publish([b"<a/>"] * 2, "t")["duplicates"] == 0


def test_a_feed_keeps_its_clients_when_its_users_token_changes(serve):
    port, grants = free_port(), {"subscribe": ["*"], "admin": True}
    broker = serve(config=users(ann=grants, bob=grants) + feed(port) + 'user = "ann"')
    with closing(Peer(port)):
        admin = signed_in(broker, "bob")
        wait_for(lambda: json.loads(admin.ok("STATS"))["subscriptions"])
        reload(
            broker, users(ann=grants | {"token_sha256": "1" * 64}, bob=grants) + feed(port) + 'user = "ann"'
        )
        assert json.loads(admin.ok("STATS"))["subscriptions"] == 1


@in_loop
async def test_in_python_a_key_whose_keyword_is_absent_stays():
    port, unique = free_port(), {"t": {"unique": "*"}}
    settings = {"listen": f"{HOST}:0", "feeds": [{"listen": f"{HOST}:{port}"}], "topics": unique}
    async with Broker(**settings) as broker, Client(broker.address) as client:
        assert broker.reload() == []
        assert listening(port)
        assert (await client.publish_many([b"<a/>"] * 2, topic="t")).duplicates == 1
        assert broker.reload(feeds=[], threads=2) == ["threads"]
        assert not listening(port)
        assert (await client.publish_many([b"<a/>"], topic="t")).duplicates == 1


def test_check_starts_and_writes_nothing_beside_a_running_broker(serve, tmp_path):
    folder = tmp_path / "checked"
    folder.mkdir()
    with Upstream() as upstream:
        (file := folder / "broker.toml").write_text(
            f'listen = "{serve().address}"\ndata_dir = "state"\naccept = "*"\nquarantine = "refused.xml"\n'
            + source(f"tcp://{upstream.address}")
            + destinations(a="file:out.xml", b="sqlite:///out.sqlite")
        )
        assert cli("serve", "--check", "--config", file).returncode == 0
        upstream.listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            upstream.accept()
    assert list(folder.iterdir()) == [file]


@pytest.mark.parametrize(
    ("config", "key"),
    [
        ('accept = "a ="', "accept"),
        ('data_dir = "broker.toml"', "data_dir"),
        ('accept = "*"\nquarantine = "absent/refused.xml"', "quarantine"),
        ('[tls]\ncert = "absent.pem"', "tls.cert"),
        ('[users.a]\ntoken_file = "absent"', "users.a.token_file"),
        (feed(1, "a ="), "feeds[0].query"),
        (feed(1) + feed(1), "feeds[1].listen"),
        (source("gopher://example"), "sources[0].url"),
    ],
)
def test_check_names_the_key_at_fault(tmp_path, config, key):
    (file := tmp_path / "broker.toml").write_text(config)
    done = cli("serve", "--check", "--config", file)
    assert (done.returncode, done.stderr.decode().split(": ")[1]) == (2, key)
