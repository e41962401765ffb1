import random
import socket
import sqlite3
import threading
from contextlib import closing, suppress

from support.access import reload, signed_in, users
from support.brokers import HOST, free_port, in_thread, readings, wait_for
from support.mail import smtp_server
from support.programs import cli
from support.receivers import Hook
from support.saved import call, destinations, found, listed, save


def test_kills_under_load_store_each_match_once_and_deliver_it_in_order(keeper, tmp_path):
    def publish(numbers):
        with suppress(OSError, AssertionError):
            for start in numbers:
                broker.publish(readings(range(start, start + numbers.step)))

    chance, file = random.Random(3), tmp_path / "out.xml"
    broker = keeper(config=destinations(ops="file:out.xml"))
    save(broker.connect(), "odd", "parity = odd", to="ops")
    file.touch()
    for start in range(0, 30_000, 10_000):
        enough = file.stat().st_size + chance.randrange(1, 100_000)
        publishing = in_thread(publish, range(start, start + 10_000, 500))
        wait_for(lambda enough=enough: file.stat().st_size >= enough)
        broker.kill()
        publishing.join()
        broker.start()

    broker.publish(last := readings([30_001]))
    reader = broker.subscriber("--from earliest parity = odd")
    reader.until(lambda: reader.messages and [reader.messages[-1].body] == last)
    peer, wanted = broker.connect(), [message.body for message in reader.messages]
    wait_for(lambda: listed(peer)["odd"]["delivered"] == len(wanted))
    assert (found(peer), listed(peer)["odd"]["gaps"]) == (wanted, 0)
    whole = [line for line in file.read_bytes().splitlines() if line.endswith(b"</reading>")]
    assert list(dict.fromkeys(whole)) == wanted


def test_a_dead_destination_delays_no_other_and_gets_everything_when_it_is_back(keeper):
    port = free_port()
    with Hook() as working, socket.create_server((HOST, 0)) as mute:
        urls = {
            "down": f"http://{HOST}:{port}/a-secret-path",
            "mute": f"http://{HOST}:{mute.getsockname()[1]}",
        }
        broker = keeper(config=destinations(**urls, working=working.url))
        peer = broker.connect()
        for name in (*urls, "working"):
            save(peer, name, "*", to=name)
        broker.publish(readings(range(150)))
        wait_for(lambda: working.bodies == readings(range(150)))
        down = listed(peer)["down"]
        assert (down["waiting"], down["failure"]) == (150, "Connection refused")
        with Hook(port) as back:
            wait_for(lambda: listed(peer)["down"]["waiting"] == 0)
        assert back.bodies == readings(range(150))
        assert listed(peer)["down"]["failure"] is None

        broker.process.terminate()
        assert broker.process.wait(5) == 0
    assert "a-secret-path" not in broker.log


def test_a_refusal_is_recorded_and_the_queue_goes_on(keeper, tmp_path):
    with Hook() as hook, closing(sqlite3.connect(tmp_path / "out.db")) as database:
        hook.status = lambda post: 422 if b'"1"' in post.body else 200
        database.execute(
            "CREATE TABLE seshat_matches (key PRIMARY KEY, owner, query, position, time, topic, "
            """message CHECK (message NOT LIKE '%"1"%'))"""
        )
        broker = keeper(config=destinations(hook=hook.url, table="sqlite:///out.db"))
        peer = broker.connect()
        for name in ("hook", "table"):
            save(peer, name, "*", to=name)
        refused = broker.publish(readings(range(5)))["position"] - 3
        wait_for(
            lambda: [(each["delivered"], each["refused"]) for each in listed(peer).values()] == [(4, 1)] * 2
        )
        assert hook.bodies == readings(range(5))
        rows = database.execute("SELECT message FROM seshat_matches ORDER BY rowid")
        assert [message.encode() for [message] in rows] == readings([0, 2, 3, 4])
    shown = cli("queries", "list", "--broker", broker.address).stdout.decode()
    assert f"1 refused, the last at position {refused}: HTTP 422" in shown


def test_what_waits_is_not_sent_once_its_query_is_removed_or_its_user_restricted(keeper):
    user = users(ann={"publish": ["*"], "subscribe": ["*"]})
    with Hook() as hook:
        changed = threading.Event()
        hook.status = lambda post: changed.wait() and 200
        broker = keeper(config=user + destinations(ops=hook.url))
        peer = signed_in(broker, "ann")
        for name in ("kept", "removed"):
            save(peer, name, "*", to="ops")
        peer.send(b"".join(readings(range(4))))
        wait_for(lambda: hook.posts)
        call(peer, "queries.remove", name="removed")
        reload(broker, user + 'restrict = "n > 2"\n' + destinations(ops=hook.url))
        changed.set()
        wait_for(lambda: listed(peer)["kept"]["waiting"] == 0)
    assert hook.bodies == readings([0, 3])
    assert listed(peer)["kept"]["refused"] == 2


def test_old_matches_go_and_give_their_space_back(keeper, tmp_path):
    broker = keeper("--retain-for", "500ms", config=destinations(down=f"http://{HOST}:{free_port()}"))
    peer = broker.connect()
    save(peer, "all", "*", to="down")
    broker.publish(readings(range(100), size=10_000))
    wait_for(lambda: listed(peer)["all"]["expired"] == 100)
    assert (found(peer), listed(peer)["all"]["waiting"]) == ([], 0)
    with closing(sqlite3.connect(tmp_path / "state/saved.sqlite")) as database:
        wait_for(lambda: database.execute("PRAGMA page_count").fetchone()[0] < 30)


def test_the_oldest_matches_go_early_rather_than_fill_the_disk(keeper, tmp_path):
    down = destinations(down=f"http://{HOST}:{free_port()}")
    broker, sent = keeper(config='limits.matches_total = "1MiB"\n' + down), readings(range(300), size=10_000)
    peer = broker.connect()
    save(peer, "all", "*", to="down")
    broker.publish(sent)
    with closing(sqlite3.connect(tmp_path / "state/saved.sqlite")) as database:
        size = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        wait_for(lambda: listed(peer)["all"]["matched"] == 300)
        wait_for(lambda: database.execute(size).fetchone()[0] <= 1 << 20)
    kept, query = found(peer), listed(peer)["all"]
    assert len(kept) > 70 and kept == sent[-len(kept) :]
    assert (query["waiting"], query["expired"]) == (len(kept), 300 - len(kept))
    wait_for(lambda: "limits.matches_total" in broker.log)


def test_a_refusal_that_is_not_utf_8_is_stored_like_any_other(keeper):
    with smtp_server() as (address, mailbox):
        mailbox.replies["gone"] = "550 Empfänger unbekannt".encode("latin-1")
        broker = keeper(config=destinations(mail=f"smtp://{address}?to=ann@example.org,gone@example.org"))
        save(peer := broker.connect(), "all", "*", to="mail")
        broker.publish(readings(range(2)))
        wait_for(lambda: listed(peer)["all"]["refused"] == 2)
    assert "nger unbekannt" in listed(peer)["all"]["last_refusal"]["reason"]


def test_testing_a_destination_whose_secret_is_gone_names_the_file(serve, tmp_path):
    (token := tmp_path / "token").write_text("word")
    broker = serve(config=destinations(ops=f"http://{HOST}:{free_port()}") + 'token_file = "token"')
    token.unlink()
    answer = broker.connect().ask('CALL destinations.test {"name": "ops"}')
    assert answer.startswith("-ERR refused") and f"token_file: {token}" in answer


def test_a_stored_query_that_cannot_be_parsed_says_so_until_it_is_replaced(keeper, tmp_path):
    broker = keeper()
    for name in ("good", "bad"):
        save(broker.connect(), name, "*")
    broker.kill()
    with closing(sqlite3.connect(tmp_path / "state/saved.sqlite")) as database, database:
        database.execute("UPDATE queries SET text = 'n UNHEARD_OF 1' WHERE name = 'bad'")
    broker.start()
    broker.publish(readings([0]))
    peer = broker.connect()
    wait_for(lambda: found(peer, "good"))
    assert "cannot be parsed" in listed(peer)["bad"]["failure"] and "cannot be parsed" in broker.log
    save(peer, "bad", "*", replace=True)
    broker.publish(readings([1]))
    wait_for(lambda: found(peer, "bad") == readings([1]))
    assert listed(peer)["bad"]["failure"] is None


def test_the_listing_shows_that_a_query_follows_keys(keeper):
    broker = keeper(config='[topics.default]\nkey = "n"')
    save(broker.connect(), "new", "n > 1", entering=True, gone=True)
    assert b"--entering --gone n > 1" in cli("queries", "list", "--broker", broker.address).stdout
