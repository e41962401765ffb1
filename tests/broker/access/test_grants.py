"""Every action, by every protocol, against every kind of user."""

import json
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from seshat.broker.calls.calls import CALLS
from seshat.broker.protocols.line.commands import COMMANDS
from seshat.broker.protocols.stomp.connection import COMMANDS as STOMP_COMMANDS
from support.access import Authority, child_as, publish_as, signed_in, token_of, users
from support.brokers import HOST, brokers, free_port, readings, wait_for
from support.http import Web
from support.saved import call, destinations, listed, save
from support.stomp import Stomp, with_stomp

GRANTS = {
    "idle": {},
    "writer": {"publish": ["open"]},
    "reader": {"subscribe": ["open"]},
    "restricted": {"subscribe": ["op*"], "restrict": "parity = even", "link": True},
    "insider": {"publish": ["*"], "subscribe": ["*"]},
    "edge": {"publish": ["open"], "subscribe": ["*"], "link": True},
    "operator": {"admin": True},
}
ANONYMOUS = None
USERS = set(GRANTS)
EVERYBODY = {*USERS, ANONYMOUS}
READERS = {"reader", "restricted", "insider", "edge"}


def command(line):
    def allowed(broker, user):
        reply = signed_in(broker, user).ask(line)
        assert reply.startswith(("+OK", "-ERR denied", "-ERR not-found", "-ERR exists")), reply
        return not reply.startswith("-ERR denied")

    return allowed


def publishing(topic, data=b"<m/>"):
    return lambda broker, user: publish_as(broker, user, topic, [data])["accepted"] == 1


def request(method, path, body=None, settled=()):
    def allowed(broker, user):
        web = broker.web.signed_in(user, token_of(user)) if user else broker.web
        with web.open(method, path, body) as response:
            assert response.status in (200, *settled, 403 if user else 401)
            return response.status not in (401, 403)

    return allowed


def over_stomp(broker, user):
    return Stomp(broker).connect(login=user, passcode=user and token_of(user))


def stomp(command, body=b"", **headers):
    def allowed(broker, user):
        client = over_stomp(broker, user)
        answer = client.ask(command, body, **headers) if user else client.greeting
        client.close()
        return answer.headers.get("code") != "denied"

    return allowed


# Each call, with its arguments and those who may make it.
CALLED = [
    ("stats", {}, {"operator"}),
    ("tree", {}, {"operator"}),
    ("whoami", {}, USERS),
    ("topics.list", {}, {*READERS, "operator"}),
    ("clients.drop", {"id": "0"}, USERS),
    ("fields", {}, READERS),
    ("check", {"query": "*"}, READERS),
    ("explain", {"query": "*", "message": "<m/>"}, READERS),
    ("destinations.list", {}, USERS),
    ("destinations.test", {"name": "absent"}, {"operator"}),
    ("queries.check", {"name": "q", "query": "*"}, READERS),
    ("queries.add", {"name": "q", "query": "*"}, READERS),
    ("queries.add", {"name": "s", "query": "*", "topic": "secret"}, {"insider", "edge"}),
    *(
        row
        for name, arguments in {
            "clients.list": {},
            "subscriptions.list": {},
            "durable.list": {},
            "durable.remove": {"name": "job"},
            "groups.list": {},
            "groups.remove": {"name": "workers"},
            "queries.list": {},
            "queries.optimize": {},
            "queries.remove": {"name": "q"},
            "matches.list": {},
        }.items()
        for row in ((name, arguments, USERS), (name, arguments | {"user": "reader"}, {"reader", "operator"}))
    ),
]

# Each action tells whether it was allowed. Beside it stand those who are.
ACTIONS = {
    "PING": (command("PING"), EVERYBODY),
    "HELLO": (command("HELLO"), EVERYBODY),
    "HELP": (command("HELP"), EVERYBODY),
    "MODE": (command("MODE raw"), EVERYBODY),
    "TOPIC": (command("TOPIC secret"), EVERYBODY),
    "SYNC": (command("SYNC"), EVERYBODY),
    "LIST": (command("LIST"), EVERYBODY),
    "UNSUBSCRIBE": (command("UNSUBSCRIBE *"), EVERYBODY),
    "QUIT": (command("QUIT"), EVERYBODY),
    "AUTH": (command(f"AUTH idle {token_of('idle')}"), EVERYBODY),
    "AUTH with another's token": (command(f"AUTH operator {token_of('idle')}"), set()),
    "BEGIN": (command("BEGIN"), USERS),
    "START": (command("START"), USERS),
    "ACK": (command("ACK job 1"), USERS),
    "NACK": (command("NACK job 1"), USERS),
    "SUBSCRIBE durably": (command("SUBSCRIBE --durable --name job *"), READERS),
    "SUBSCRIBE durably to secret": (
        command("SUBSCRIBE --durable --name s --topic secret *"),
        {"insider", "edge"},
    ),
    "a bare query": (command("n = 1"), READERS),
    "SUBSCRIBE to open": (command("SUBSCRIBE --topic open *"), READERS),
    "SUBSCRIBE to secret": (command("SUBSCRIBE --topic secret *"), {"insider", "edge"}),
    "SUBSCRIBE to a replay": (command("SUBSCRIBE --from earliest *"), READERS),
    "FIELDS": (command("FIELDS"), READERS),
    "CALL of no call": (command("CALL nothing"), USERS),
    "STATS": (command("STATS"), {"operator"}),
    "SESHAT-LINK": (command("SESHAT-LINK 1"), {"restricted", "edge"}),
    "publish to open": (publishing("open"), {"writer", "insider", "edge"}),
    "publish to secret": (publishing("secret"), {"insider"}),
    "PUB": (publishing("open", b"PUB 4\n<m/>"), {"writer", "insider", "edge"}),
    "STOMP CONNECT": (stomp("CONNECT"), USERS),
    "STOMP STOMP": (stomp("STOMP"), USERS),
    "STOMP DISCONNECT": (stomp("DISCONNECT"), USERS),
    "STOMP ACK": (stomp("ACK", id="1-1"), USERS),
    "STOMP NACK": (stomp("NACK", id="1-1"), USERS),
    "STOMP UNSUBSCRIBE": (stomp("UNSUBSCRIBE", id=1, durable="true"), USERS),
    "STOMP SUBSCRIBE to open": (stomp("SUBSCRIBE", id=1, destination="/topic/open"), READERS),
    "STOMP SUBSCRIBE to secret": (stomp("SUBSCRIBE", id=1, destination="/topic/secret"), {"insider", "edge"}),
    "STOMP durable": (stomp("SUBSCRIBE", id=1, destination="/topic/*", durable="true"), READERS),
    "STOMP SEND to open": (stomp("SEND", b"<m/>", destination="/topic/open"), {"writer", "insider", "edge"}),
    "STOMP SEND to secret": (stomp("SEND", b"<m/>", destination="/topic/secret"), {"insider"}),
    "HTTP console": (request("GET", "/"), EVERYBODY),
    "HTTP health": (request("GET", "/healthz"), EVERYBODY),
    "HTTP metrics": (request("GET", "/metrics"), {"operator"}),
    "HTTP events": (request("GET", "/events?query=*"), READERS),
    "HTTP events of secret": (request("GET", "/events?query=*&topic=secret"), {"insider", "edge"}),
    "HTTP replay": (request("GET", "/events?query=*&from=earliest"), READERS),
    "HTTP publish to open": (request("POST", "/topics/open/messages", "<m/>"), {"writer", "insider", "edge"}),
    "HTTP publish to secret": (request("POST", "/topics/secret/messages", "<m/>"), {"insider"}),
}
for name, arguments, callers in CALLED:
    body = json.dumps(arguments)
    ACTIONS[f"CALL {name} {body}"] = command(f"CALL {name} {body}"), callers
    ACTIONS[f"HTTP {name} {body}"] = request("POST", f"/api/{name}", body, settled=(404, 409)), callers


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    with brokers(folder := tmp_path_factory.mktemp("grants")) as serve:
        web = Web()
        broker = with_stomp(
            serve, "--http", web.address, "--data-dir", folder / "state", config=users(**GRANTS)
        )
        broker.web = web
        yield broker


@pytest.mark.parametrize("action", ACTIONS)
def test_an_action_is_allowed_to_exactly_these(broker, action):
    allowed, expected = ACTIONS[action]
    with ThreadPoolExecutor(len(EVERYBODY)) as pool:  # a failed sign-in is slow
        verdicts = pool.map(partial(allowed, broker), EVERYBODY)
    assert {user for user, verdict in zip(EVERYBODY, verdicts, strict=True) if verdict} == expected


def test_every_command_and_call_has_a_row():
    rows = [action.split() for action in ACTIONS]
    assert set(COMMANDS) <= {row[0] for row in rows}
    assert {*STOMP_COMMANDS, "SEND"} <= {row[1] for row in rows if row[0] == "STOMP"}
    assert set(CALLS) == {name for name, _, _ in CALLED}


def test_a_restriction_and_the_topics_hold_on_every_route(serve):
    root = with_stomp(serve, config=users(**GRANTS))
    stomp_reader = over_stomp(root, "restricted").subscribe(topic="*")
    child = child_as(serve, root, "restricted").connected()
    mirror = child_as(serve, root, "restricted", "--mirror").connected()
    query = "* | parity = odd"
    live = [signed_in(root, "restricted", query), child.subscriber(query), mirror.subscriber(query)]
    publish_as(root, "insider", "secret", [b'<reading parity="even" password="x"/>'])
    publish_as(root, "insider", "open", [b'<reading parity="odd" salary="1"/>', *readings(range(5))])
    replays = [signed_in(root, "restricted", "--from earliest *"), child.subscriber("--from earliest *")]
    for reader in live + replays:
        assert reader.bodies(3) == readings([0, 2, 4])
        reader.ok("SUBSCRIBE pasword = x | salry = 1")
        reader.ok("FIELDS")
        shown = " ".join(reader.items + reader.notices)
        assert "parity" in shown
        assert not any(hidden in shown for hidden in ("password", "salary", "odd"))
    assert stomp_reader.bodies(3) == readings([0, 2, 4])
    assert mirror.stats()["messages_in"] == 3


def test_a_child_publishes_only_where_its_user_may(serve):
    child = child_as(serve, serve(config=users(**GRANTS)), "edge").connected()
    assert child.publish(readings(range(2)), "open")["accepted"] == 2
    assert child.publish(readings(range(2)), "secret")["refused"] == 2


def test_a_child_without_the_grant_is_told_why(serve):
    child = child_as(serve, serve(config=users(**GRANTS)), "reader")
    wait_for(lambda: "reader may not link" in child.log)
    assert "token-of" not in child.log


def test_a_refused_publisher_is_told_why(broker):
    peer = signed_in(broker, "reader")
    peer.send("<m/>")
    assert peer.sync()["refused"] == 1
    assert peer.notices == ["-WARN denied 1 message not published: reader may not publish to default"]


def test_only_a_user_is_told_the_position(broker):
    assert "position=" not in signed_in(broker, ANONYMOUS).ok("HELLO")
    assert "position=" in signed_in(broker, "idle").ok("HELLO")


def test_a_publisher_that_signs_in_and_leaves_at_once_loses_nothing(serve, tmp_path):
    authority = Authority(tmp_path)  # TLS has no half-close, so the connection is lost with its input unread
    broker = serve(config=authority.section("broker") + users(**GRANTS))
    reader, writer = authority.connect(broker), authority.connect(broker)
    reader.ok(f"AUTH reader {token_of('reader')}")
    reader.ok("SUBSCRIBE *")
    writer.send("PING\n" * 200 + f"AUTH writer {token_of('writer')}\nTOPIC open\n<m/>")
    writer.close()
    assert reader.line() == "<m/>"


def test_only_an_admin_is_told_why_a_destination_fails(keeper):
    broker = keeper(config=users(**GRANTS) + destinations(hook=f"http://{HOST}:{free_port()}/"))
    reader, operator = signed_in(broker, "reader"), signed_in(broker, "operator")
    save(reader, "q", "*", to="hook")
    publish_as(broker, "writer", "open", [b"<m/>"])
    assert wait_for(lambda: listed(operator)["q"]["failure"]) == "Connection refused"
    assert call(operator, "destinations.list")["items"][0]["failure"] == "Connection refused"
    for item in (listed(reader)["q"], *call(reader, "destinations.list")["items"]):
        assert item["failure"] == "seeing the cause needs the admin grant"
