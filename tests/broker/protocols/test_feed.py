import asyncio
import socket
from contextlib import closing

import pytest

from seshat.broker import Broker
from seshat.broker.common.errors import ConfigError
from support.access import Authority, publish_as, reload, signed_in, users
from support.brokers import HOST, Peer, free_port, readings, wait_for


def feed(port, extra):
    return f'[[feeds]]\nlisten = "{HOST}:{port}"\n{extra}\n'


def test_a_feed_streams_its_matches_whatever_the_client_sends(serve):
    port, messages = free_port(), readings(range(4))
    broker = serve(config=feed(port, "query = \"@parity = 'odd'\"\nsql = true\ntopic = 'w*'"))
    with closing(Peer(port)) as reader:
        reader.send(b'*\nQUIT\n<reading parity="odd"/>\n')
        reader.socket.shutdown(socket.SHUT_WR)
        wait_for(lambda: broker.stats()["subscriptions"])
        broker.publish(messages, "rain")
        broker.publish(messages, "wind")
        broker.process.terminate()
        assert reader.file.read().splitlines() == [
            *messages[1::2],
            b"<!-- -BYE shutdown the broker is stopping -->",
        ]


def test_a_feed_shows_what_its_user_may_see_for_as_long_as_there_is_that_user(serve):
    port, messages = free_port(), readings(range(4))
    root = users(root={"publish": ["*"], "admin": True})
    config = feed(port, 'user = "public"') + root
    broker = serve(config=config + users(public={"subscribe": ["wind"], "restrict": "@n = 2"}))
    with closing(Peer(port)) as reader:
        wait_for(lambda: '"subscriptions":1' in signed_in(broker, "root").ok("STATS"))
        publish_as(broker, "root", "rain", messages)
        publish_as(broker, "root", "wind", messages)
        reload(broker, config)
        assert reader.line() == messages[2].decode()
        assert reader.line().startswith("<!-- -BYE denied")
    with closing(Peer(port)) as reader:
        assert reader.line().startswith("<!-- -BYE denied")


def test_a_feed_has_the_brokers_tls_and_says_when_the_root_is_out_of_reach(serve, tmp_path):
    port, authority = free_port(), Authority(tmp_path)
    serve("--parent", f"{HOST}:{free_port()}", config=feed(port, "") + authority.section("broker"))
    with authority.context().wrap_socket(
        socket.create_connection((HOST, port)), server_hostname=HOST
    ) as reader:
        assert reader.recv(100).startswith(b"<!-- -WARN no-parent")


@pytest.mark.parametrize(
    ("settings", "with_users", "error"),
    [
        ({"query": "a ="}, False, r"feeds\[0\].query: "),
        ({"listen": "192.0.2.1:1"}, False, r"feeds\[0\].listen: .* is beyond loopback"),
        ({"user": "ann"}, False, r"feeds\[0\].user: expected one of \[users\]"),
        ({}, True, r"feeds\[0\].user: expected one of \[users\]"),
        ({"user": "ann", "topic": "rain"}, True, r"feeds\[0\].topic: ann may not subscribe to rain"),
    ],
)
def test_a_bad_feed_is_named(settings, with_users, error):
    async def start():
        accounts = {"ann": {"token_sha256": "0" * 64, "subscribe": ["wind"]}} if with_users else {}
        async with Broker(listen=f"{HOST}:0", feeds=[{"listen": f"{HOST}:0", **settings}], users=accounts):
            pass

    with pytest.raises(ConfigError, match=error):
        asyncio.run(start())
