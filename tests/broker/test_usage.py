"""Listing subscriptions, clients and topics, and dropping a client."""

import json

import pytest

from seshat.broker import BrokerError, Client
from seshat.broker.routing import topic_counts
from seshat.broker.routing.topic_counts import OTHER_TOPICS, TopicTallies
from support.access import child_as, publish_as, signed_in, token_of, users
from support.brokers import readings, wait_for
from support.logs import in_loop
from support.programs import cli
from support.saved import call, save

READER = {"subscribe": ["open"]}


def listing(broker, *command, user=None):
    login = ("--user", user) if user else ()
    done = cli(*command, "--broker", broker.address, "--json", *login, env={"SESHAT_TOKEN": token_of(user)})
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_the_costliest_subscription_comes_first_and_its_client_can_be_dropped(serve):
    broker = serve()
    cheap = broker.subscriber("--name cheap --topic t parity = odd")
    costly = broker.subscriber("--name idle nothing = 1", "--name dear reading MATCHES '[.]{9}[0-9]|x{900}$'")
    broker.publish(readings(range(2000), size=2000), "t")
    cheap.receive(1000)
    first, *others = listing(broker, "subscriptions")
    assert first["name"] == "dear" and first["seconds"] > sum(row["seconds"] for row in others)
    [row] = [row for row in others if row["name"] == "cheap"]
    assert (row["query"], row["topic"], row["matched"], row["backlog"]) == ("parity = odd", "t", 1000, 0)
    client = listing(broker, "clients", "list")[0]
    assert (client["id"], client["subscriptions"], client["protocol"]) == (first["client"], 2, "line")
    assert {row["name"] for row in listing(broker, "subscriptions", "--client", client["id"])} == {
        "idle",
        "dear",
    }
    assert listing(broker, "clients", "drop", client["id"])[0]["address"] == client["address"]
    costly.until(lambda: costly.warnings("dropped"))
    assert cheap.ask("PING") == "+OK"
    assert b"not-found" in cli("clients", "drop", "--broker", broker.address, client["id"]).stderr


def test_a_stuck_reader_shows_its_backlog(keeper):
    broker = keeper(config='limits.pending = "1MiB"')
    broker.subscriber("*")
    broker.publish(readings(range(4000), size=5000))
    [row] = wait_for(lambda: [row for row in listing(broker, "subscriptions") if row["backlog"]])
    assert row["pending"] > 0 and row["backlog"] + row["matched"] == 4000


def test_links_saved_queries_groups_and_offline_durable_names_are_listed_too(serve, keeper):
    root = keeper()
    child = serve("--parent", root.address, "--name", "leaf").connected()
    below = child.subscriber("a = 1")
    peer = root.subscriber("--group workers a = 2", "--durable --name away a = 3")
    peer.ok("UNSUBSCRIBE away")
    save(peer, "alarm", "a = 4")
    found = {row["query"]: row for row in listing(root, "subscriptions")}
    assert [found[f"a = {n}"]["kind"] for n in range(1, 5)] == ["link", "group", "durable", "saved"]
    assert [found[f"a = {n}"]["name"] for n in range(2, 5)] == ["workers", "away", "alarm"]
    [link] = [row for row in listing(root, "clients", "list") if row["protocol"] == "link"]
    assert (link["name"], link["id"]) == ("leaf", found["a = 1"]["client"])
    listing(root, "clients", "drop", link["id"])
    root.publish([b"<a>1</a>"])
    assert below.bodies(1) == [b"<a>1</a>"]
    assert "an operator has dropped" in child.log


@pytest.mark.slow
def test_a_long_list_says_what_it_leaves_out_and_can_be_had_whole(serve):
    broker = serve()
    peer = broker.subscriber()
    peer.send("".join(f"SUBSCRIBE n = {n}\n" for n in range(21_000)))
    for _ in range(21_000):
        peer.reply()
    broker.publish(readings([20_500]))
    done = cli("subscriptions", "--broker", broker.address, "--limit", 3)
    assert len(done.stdout.splitlines()) == 4
    assert b"the costliest 3 of 21,000" in done.stderr
    rows = listing(broker, "subscriptions", "--all")
    assert len({row["name"] for row in rows}) == len(rows) == 21_000
    assert [row["query"] for row in rows if row["matched"]] == ["n = 20500"]


def test_a_user_sees_and_drops_only_its_own(serve, keeper):
    everything = {"publish": ["*"], "subscribe": ["*"], "link": True}
    limited = READER | {"restrict": "n = 1"}
    broker = keeper(config=users(ann=READER, bob=everything, carl=limited, root={"admin": True}))
    ann, bob = signed_in(broker, "ann", "--name mine *"), signed_in(broker, "bob", "--name secret *")
    child_as(serve, broker, "bob").connected().subscriber("below = 1")
    save(ann, "kept", "*")
    save(bob, "hidden", "*")
    for topic in ("open", "closed"):
        publish_as(broker, "bob", topic, readings(range(2)))
    assert {row["name"] for row in listing(broker, "subscriptions", user="ann")} == {"mine", "kept"}
    assert {row["user"] for row in listing(broker, "clients", "list", user="ann")} == {"ann"}
    topics = {user: listing(broker, "topics", user=user) for user in ("ann", "carl", "root")}
    assert {user: [(row["name"], row["messages"]) for row in rows] for user, rows in topics.items()} == {
        "ann": [("open", 2)],
        "carl": [("open", None)],
        "root": [("closed", 2), ("open", 2)],
    }
    clients = {row["name"]: row["client"] for row in listing(broker, "subscriptions", user="root")}
    for name, key in (("clients.drop", "id"), ("subscriptions.list", "client")):
        assert ann.ask(f"CALL {name} {json.dumps({key: clients['secret']})}").startswith("-ERR denied")
    call(signed_in(broker, "ann"), "clients.drop", id=clients["mine"])
    ann.until(lambda: ann.warnings("dropped"))
    assert listing(broker, "whoami", user="carl")[0]["restrict"] == "n = 1"


def test_queries_stay_text_in_the_terminal(serve):
    broker = serve()
    broker.subscriber("a = '\x1b[2J\u202e'", f"b = '{'x' * 5000}'")
    shown = cli("subscriptions", "--broker", broker.address).stdout.decode()
    assert "\\x1b[2J\\u202e" in shown and all(map(str.isprintable, shown.splitlines()))
    assert len(shown) < 2000
    for command in (["clients", "list"], ["topics"], ["whoami"]):
        assert cli(*command, "--broker", broker.address).returncode == 0


def test_topics_show_their_rates_and_keys(serve):
    broker = serve(config='[topics.keyed]\nkey = "@parity"\nkeep_for = "1s"\n[topics.quiet]\nkey = "@n"')
    broker.publish(readings(range(5)), "keyed")
    peer = broker.connect()
    wait_for(lambda: call(peer, "topics.list")["items"][0]["keys"] == 0)
    assert call(peer, "topics.list")["items"][0]["messages"] == 5  # an expiry is no message
    broker.publish(readings(range(3)), "quiet")
    wait_for(lambda: call(peer, "topics.list")["items"][1]["rate"] > 0)
    assert [listing(broker, "topics")[1][key] for key in ("name", "messages", "keys")] == ["quiet", 3, 3]


def test_the_topics_that_are_counted_are_bounded_and_no_message_is_uncounted(monkeypatch):
    monkeypatch.setattr(topic_counts, "MAX_TOPICS", 6)
    monkeypatch.setattr(topic_counts, "MAX_PERMANENT", 2)
    tallies = TopicTallies()
    for topic in "abcdefgh":
        tallies[topic].messages += 1
    assert list(tallies) == list("abcdef")
    for now in range(10):
        tallies["e"].messages += 1
        tallies.tick(now)
    tallies["new"].messages += 1
    assert list(tallies) == ["a", "b", "e", "new"]
    assert tallies.series() == {"a": 1, "b": 1, OTHER_TOPICS: 17}


@in_loop
async def test_a_dropped_subscription_does_not_come_back(serve):
    async with Client(serve().address) as client:
        subscription = await client.subscribe("*")
        [row] = (await client.call("subscriptions.list"))["items"]
        await client.call("clients.drop", id=row["client"])
        with pytest.raises(BrokerError, match="an operator has dropped"):
            await subscription.receive()
