import os

import pytest

from seshat.broker import BlockingClient, BrokerError
from support.access import Authority, reload, token_of, users
from support.brokers import readings
from support.programs import cli

FEED = {"publish": ["quotes"], "subscribe": ["quotes"]}


def test_a_user_gets_its_grants_and_resumes_until_it_is_removed(serve):
    broker = serve(config=users(feed=FEED))
    for unknown in (
        BlockingClient(broker.address),
        BlockingClient(broker.address, user="feed", token="wrong"),
    ):
        with pytest.raises(BrokerError) as caught, unknown:
            unknown.subscribe("*")
        assert caught.value.code == "denied"
    with BlockingClient(broker.address, user="feed", token=token_of("feed")) as client:
        subscription = client.subscribe("*")
        with pytest.raises(BrokerError) as caught:
            client.publish("<a/>", topic="other")
        assert caught.value.code == "denied"
        client.publish("<b/>", topic="quotes")
        reload(broker, users(feed=FEED | {"restrict": "n = 1"}))
        with BlockingClient(broker.address, user="feed", token=token_of("feed")) as publisher:
            publisher.publish_many(readings(range(3)), topic="quotes")
        assert [next(subscription).body, next(subscription).body] == [b"<b/>", *readings([1])]
        reload(broker, users(other=FEED))
        with pytest.raises(BrokerError) as caught:
            next(subscription)
        assert caught.value.code == "denied"


def test_tls_checks_the_authority_the_host_and_the_client(serve, tmp_path):
    authority = Authority(tmp_path)
    broker = serve(config=authority.section("broker", extra="require_client_cert = true"))
    certificate, sent = authority.issue("client"), readings(range(1000), size=10_000)
    trusting = authority.context(certificate)
    for address, tls, told in [
        (broker.address, False, "want TLS"),
        (broker.address, True, "cannot be trusted"),
        (broker.address, authority.context(), "certificate"),
        (f"localhost:{broker.port}", trusting, "Hostname mismatch"),
    ]:
        with pytest.raises(BrokerError, match=told), BlockingClient(address, tls=tls):
            pass
    with BlockingClient(broker.address, tls=trusting) as client:
        subscription = client.subscribe("*")
        client.publish_many(sent)
        assert [next(subscription).body for _ in sent] == sent


def test_the_commands_sign_in_over_tls(serve, tmp_path):
    authority = Authority(tmp_path)
    broker = serve(config=users(feed=FEED) + authority.section("broker", extra="require_client_cert = true"))
    (saved := tmp_path / "saved.pem").write_text("\ufeff" + authority.file.read_text(), newline="\r\n")
    secure = ["--broker", broker.address, "--tls-ca", saved, "--tls-cert", authority.issue("client")]
    feed, env = (
        [*secure, "--user", "feed", "--topic", "quotes"],
        {"SESHAT_TOKEN": token_of("feed") + os.linesep},
    )
    assert cli("publish", *feed, stdin=b"<a/>", env=env).returncode == 0
    assert cli("subscribe", *feed, "--from", "earliest", "--count", 1, "*", env=env).stdout == b"<a/>\n"
    unknown = cli("status", *secure)
    assert (unknown.returncode, b"sign in with --user" in unknown.stderr) == (2, True)
