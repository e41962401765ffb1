import pytest

from seshat.broker.config import make_config
from seshat.broker.protocols.http.guard import is_own_host

LOOPBACK = {"localhost:7375", "127.0.0.1", "[::1]:80"}
UNFORGEABLE = {"192.0.2.7:7375", "[2001:db8::1]", "root:7375"}
LISTED = {"Broker.example:8443"}
FOREIGN = {"elsewhere.example", "192.0.2.7.example", "example.", "x.broker.example", "a b", ""}


@pytest.mark.parametrize(
    ("http", "has_users", "allowed"),
    [
        ("127.0.0.1:7375", False, LOOPBACK | LISTED),
        ("127.0.0.1:7375", True, LOOPBACK | LISTED),
        ("0.0.0.0:7375", False, LOOPBACK | LISTED | UNFORGEABLE),
        ("0.0.0.0:7375", True, LOOPBACK | LISTED | UNFORGEABLE | FOREIGN),
    ],
)
def test_the_broker_answers_to_exactly_these_hosts(http, has_users, allowed):
    config = make_config({"http": http, "allow_anonymous": True, "allow_host": "broker.EXAMPLE"})
    hosts = LOOPBACK | LISTED | UNFORGEABLE | FOREIGN
    assert {host for host in hosts if is_own_host(host, config, has_users=has_users)} == allowed


def test_a_proxys_name_can_be_allowed_and_any_other_is_told_how(serve_web):
    web = serve_web(env={"SESHAT_ALLOW_HOST": "a.example, b.example"})
    assert web.publish(b"<a/>", headers={"Host": "b.example", "Origin": "https://b.example"}).status == 200
    refused = web.get("/healthz", {"Host": "c.example"})
    assert (refused.status, "allow_host" in refused.json["reason"]) == (403, True)
