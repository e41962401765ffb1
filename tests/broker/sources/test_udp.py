import gzip
import socket

import pytest

from seshat.broker.common.errors import ConfigError
from seshat.broker.config import make_config
from seshat.broker.server import check
from support.brokers import HOST, free_port
from support.logs import in_loop
from support.sources import everything, multicast, source, state_of


def test_each_datagram_is_a_message_and_a_broken_one_harms_no_other(serve):
    broker = serve(config=source(f"udp://{HOST}:{(port := free_port())}"))
    state_of(broker, state="up")
    large = b"<a>%b</a>" % (b"x" * 60_000)
    with socket.socket(type=socket.SOCK_DGRAM) as sender:
        for datagram in (b"<a><cut", gzip.compress(b"<a/>"), b"", b'{"n": 2}', large):
            sender.sendto(datagram, (HOST, port))
    assert everything(broker).bodies(3) == [b"<a/>", b'{"n": 2}', large]
    state_of(broker, rejected=2)


def test_two_brokers_join_a_multicast_group_and_hear_no_other(serve):
    port = free_port()
    brokers = [
        serve("--allow-anonymous", config=source(f"udp://{group}:{port}?interface=lo"))
        for group in ("239.255.0.1", "239.255.0.1", "239.255.0.2")
    ]
    for broker in brokers:
        state_of(broker, state="up")
    multicast(b"<one/>", "239.255.0.1", port)
    multicast(b"<two/>", "239.255.0.2", port)
    assert [everything(broker).bodies(1) for broker in brokers] == [[b"<one/>"], [b"<one/>"], [b"<two/>"]]


def test_a_port_in_use_is_tried_again(serve):
    with socket.socket(type=socket.SOCK_DGRAM) as holder:
        holder.bind((HOST, port := free_port()))
        broker = serve(config=source(f"udp://{HOST}:{port}"))
        state_of(broker, state="down", reason="Address already in use")
    state_of(broker, state="up")


@pytest.mark.parametrize("host", ["0.0.0.0", "239.255.0.1"])
@in_loop
async def test_beyond_loopback_it_needs_allow_anonymous_even_with_users(host):
    users = {"ann": {"token_sha256": "0" * 64}}
    with pytest.raises(ConfigError, match=r"sources\[0\].url: .* needs allow_anonymous"):
        await check(make_config({"sources": [{"url": f"udp://{host}:6969"}], "users": users}))
