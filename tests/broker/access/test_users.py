import hashlib
import json

from support.access import child_as, publish_as, reload, signed_in, token_of, users
from support.brokers import readings, wait_for
from support.programs import cli

ALL = {"publish": ["*"], "subscribe": ["*"], "link": True}


def test_a_made_token_signs_in_by_its_hash_or_by_a_variable(serve):
    made = json.loads(cli("token", "--json").stdout)
    config = f'[users.a]\ntoken_sha256 = "{made["token_sha256"]}"\n[users.b]\ntoken_env = "B"\n'
    broker = serve(config=config, env={"B": made["token"]})
    assert [broker.connect().ask(f"AUTH {user} {made['token']}") for user in "ab"] == ["+OK", "+OK"]


def test_a_failure_tells_nothing_and_logs_no_token(serve):
    broker = serve(config=users(ann=ALL))
    peers = [broker.connect() for _ in range(3)]
    for peer, line in zip(peers, ("ann wrong-secret", "bob wrong-secret", "wrong-secret ann"), strict=True):
        peer.send(f"AUTH {line}\n")
    assert {peer.reply() for peer in peers} == {"-ERR denied the user or the token is wrong"}
    assert peers[0].ask(f"AUTH ann {token_of('ann')}") == "+OK"
    assert broker.log.count("a sign-in failed") == 3
    assert "secret" not in broker.log


def test_an_unauthenticated_client_that_lingers_is_closed(serve):
    broker = serve(config='[limits]\nhandshake_timeout = "1s"\n' + users(ann=ALL))
    ann, anonymous = signed_in(broker, "ann"), broker.connect()
    assert anonymous.line().startswith("-BYE denied nobody signed in within limits.handshake_timeout")
    assert ann.ask("PING") == "+OK"


def test_subscriptions_cannot_be_carried_over_to_another_user(serve):
    peer = signed_in(serve(config=users(ann=ALL, bob={})), "ann", "*")
    assert peer.ask(f"AUTH bob {token_of('bob')}").startswith("-ERR denied")


def test_a_reload_drops_only_those_who_are_no_longer_allowed(serve):
    broker = serve(config=users(stays=ALL, leaves=ALL, leaked=ALL, edge=ALL))
    peers = {user: signed_in(broker, user, "*") for user in ("stays", "leaves", "leaked")}
    kept, cut = child_as(serve, broker, "stays").connected(), child_as(serve, broker, "edge").connected()
    reload(broker, users(stays=ALL, leaked=ALL | {"token_sha256": "1" * 64}, edge={}, new=ALL))
    publish_as(broker, "new", "default", readings([1]))
    assert peers["stays"].bodies(1) == readings([1])
    for peer in (peers["leaves"], peers["leaked"]):
        peer.until(lambda peer=peer: peer.notices)
        assert (peer.notices[0][:11], peer.messages) == ("-BYE denied", [])
    wait_for(lambda: "edge may not link" in cut.log)
    assert "no link" not in kept.log


def test_a_new_restriction_holds_for_running_subscriptions_and_links(serve):
    root = serve(config=users(feed=ALL, ann=ALL | {"restrict": "parity = even"}))
    readers = [signed_in(root, "ann", "n < 8"), child_as(serve, root, "ann").connected().subscriber("n < 8")]
    publish_as(root, "feed", "default", readings(range(4)))
    reload(root, users(feed=ALL, ann=ALL | {"restrict": "parity = odd"}))
    publish_as(root, "feed", "default", readings(range(4, 10)))
    for reader in readers:
        assert reader.bodies(4) == readings([0, 2, 5, 7])


def test_the_first_users_end_anonymous_access(serve):
    broker = serve(config="")
    anonymous = broker.subscriber("*")
    reload(broker, users(ann=ALL))
    assert anonymous.line().startswith("-BYE denied")
    assert broker.connect().ask("*").startswith("-ERR denied")


def test_a_bad_file_leaves_the_old_settings_active(serve):
    broker = serve(config=users(ann=ALL))
    reader = signed_in(broker, "ann", "*")
    for config, cause in (
        ("[users", "line 1|end of document"),
        (users(bob=ALL | {"restrict": "a >"}), "users.bob.restrict"),
        (users(bob={"subscrbe": ["*"]}), "users.bob.subscrbe"),
        ('[users.bob]\ntoken_env = "NO_SUCH_VARIABLE"', "NO_SUCH_VARIABLE"),
        ('[tls]\ncert = "absent.pem"', "absent.pem"),
    ):
        line = reload(broker, config)
        assert "failed" in line and any(word in line for word in cause.split("|"))
    publish_as(broker, "ann", "default", readings([1]))
    assert reader.bodies(1) == readings([1])


def test_tokens_overlap_and_only_those_who_showed_a_removed_one_are_dropped(serve, tmp_path):
    (file := tmp_path / "tokens").write_text("# the old one\nfirst\n\nsecond\n")
    config = '[users.u]\ntoken_file = "tokens"\nsubscribe = ["*"]\n'
    broker = serve(config=config + 'token_env = ["A", "B"]', env={"A": "third", "B": "fourth"})
    peers = {token: broker.connect() for token in ("first", "second", "third", "fourth")}
    for token, peer in peers.items():
        peer.ok(f"AUTH u {token}")
    (renewed := broker.connect()).ok("AUTH u first")
    renewed.ok("SUBSCRIBE *")
    renewed.ok("AUTH u second")
    file.write_text("second\nfifth\n")
    reload(broker, config + 'token_env = "B"')
    assert [peers[token].line()[:11] for token in ("first", "third")] == ["-BYE denied"] * 2
    assert [peer.ask("PING") for peer in (peers["second"], peers["fourth"], renewed)] == ["+OK"] * 3
    assert broker.connect().ask("AUTH u fifth") == "+OK"
    assert broker.connect().ask("AUTH u # the old one").startswith("-ERR denied")


def test_a_child_changes_its_token_and_its_user_without_a_restart(serve, tmp_path):
    (file := tmp_path / "token").write_text(token_of("edge"))
    root = serve(config=users(feed=ALL, edge=ALL, odd=ALL | {"restrict": "parity = odd"}))
    login = 'parent_user = "edge"\nparent_token_file = "token"'
    child = serve("--parent", root.address, config=login).connected()
    reader = child.subscriber("*")
    file.write_text("renewed")
    reload(child, login)
    assert "no link" not in child.log
    renewed = ALL | {"token_sha256": hashlib.sha256(b"renewed").hexdigest()}
    reload(root, users(feed=ALL, edge=renewed, odd=ALL | {"restrict": "parity = odd"}))
    publish_as(root, "feed", "default", readings(range(2)))
    assert reader.bodies(2) == readings(range(2))
    file.write_text(token_of("odd"))
    reload(child, login.replace("edge", "odd"))
    wait_for(lambda: "as another user" in child.log)
    publish_as(root, "feed", "default", readings(range(2, 4)))
    assert reader.bodies(1) == readings([3])


def test_whoami_shows_the_restriction(serve):
    broker = serve(config=users(ann=ALL | {"restrict": "parity = even"}, bob=ALL))
    shown = [json.loads(signed_in(broker, user).ok("CALL whoami"))["restrict"] for user in ("ann", "bob")]
    assert shown == ["parity = even", None]
