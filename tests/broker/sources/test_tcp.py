import asyncio
import json
import socket
import ssl
import struct
import subprocess

import pytest

from seshat.broker import Broker
from seshat.broker.common.errors import ConfigError
from support.brokers import HOST, SLOWLY, Relay, free_port, in_thread, readings, wait_for
from support.sources import Upstream, everything, source, state_of


def test_a_source_tries_to_connect_until_its_server_is_there_and_again_when_it_ends(serve):
    port = free_port()
    broker = serve(config=source(f"tcp://{HOST}:{port}", topic="wind"))
    subscriber = broker.subscriber("--topic wind *")
    state_of(broker, state="down", reason="Connection refused", idle=None)
    with Upstream(port) as upstream:
        with upstream.accept() as feed:
            feed.sendall(b"<a>1</a>\0<a>2</a><a>cut")
        upstream.accept().sendall(b"off</a>\n<a>3</a>")
        assert subscriber.bodies(3) == [b"<a>1</a>", b"<a>2</a>", b"<a>3</a>"]
        state_of(broker, state="up", accepted=3, rejected=2)
    assert broker.log.count("Connection refused") == 1


def test_a_silent_feed_is_given_up(serve, upstream):
    broker = serve(config=source(f"tcp://{upstream.address}", idle_timeout="200ms"))
    assert upstream.accept().recv(1) == b""
    upstream.accept()
    assert "nothing came for 0.2 s" in broker.log


def test_messages_behind_a_cut_one_come_while_the_feed_stays_open(serve, upstream):
    broker = serve(config=source(f"tcp://{upstream.address}"))
    subscriber = broker.subscriber("*")
    upstream.accept().sendall(b"<a><b>1</b>\n<a>2</a>\n<a>3</a>\n")
    assert subscriber.bodies(2) == [b"<a>2</a>", b"<a>3</a>"]
    state_of(broker, state="up", rejected=1)


def test_an_endless_wrapper_in_latin_1_is_split(serve, upstream):
    broker = serve(config=source(f"tcp://{upstream.address}", split="m"))
    subscriber = broker.subscriber("m = é")
    upstream.accept().sendall(
        b'<?xml version="1.0" encoding="ISO-8859-1"?><s xmlns="urn:x"><m>e</m><m>\xe9</m>'
    )
    assert subscriber.bodies(1) == ['<m xmlns="urn:x">é</m>'.encode()]


def test_a_line_that_a_reset_cut_is_not_taken_for_whole(serve, upstream):
    broker = serve(config=source(f"tcp://{upstream.address}", format="text"))
    subscriber = broker.subscriber("*")
    with upstream.accept() as feed:
        feed.sendall(b"100\n20")
        assert subscriber.bodies(1) == [b"<line>100</line>"]
        feed.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    upstream.accept().sendall(b"300\n")
    assert subscriber.bodies(1) == [b"<line>300</line>"]


def test_a_flood_of_bad_messages_is_counted_and_does_not_flood_the_log(serve, upstream):
    broker = serve(config=source(f"tcp://me:hush@{upstream.address}/hush?hush"))
    upstream.accept().sendall(b"<a></b></a>\n" * 500 + b"<a/>")
    state_of(broker, accepted=1, rejected=500)
    lines = [json.loads(line) for line in broker.log.splitlines() if "rejected a message" in line]
    assert [(line["source"], line["line"]) for line in lines] == [
        (f"tcp://{upstream.address}", number) for number in range(1, 11)
    ]
    assert "hush" not in broker.log + str(broker.stats())


def test_a_source_at_a_child_waits_for_the_root_and_loses_nothing(serve, upstream):
    root, messages = serve("--name", "top"), readings(range(4000), size=10_000)
    subscriber = root.subscriber("@n >= 3999")
    with Relay(root.port) as relay:
        relay.cut()
        config = source(f"tcp://{upstream.address}", name="mast")
        child = serve("--name", "edge", "--parent", relay.address, config=config)
        sender = in_thread(upstream.accept().sendall, b"".join(messages))
        state_of(child, state="paused")
        assert sender.is_alive()
        relay.mend()
        assert subscriber.bodies(1) == messages[-1:]
        wait_for(lambda: [s for s in root.stats()["children"][0]["sources"] if s["accepted"] == 4000])
        status = subprocess.check_output(["seshat-broker", "status", "--broker", root.address], text=True)
    assert "source    mast at edge: up, heard" in status
    assert "4,000 accepted, 0 rejected" in status


def test_tls_checks_the_name_and_shows_a_certificate(serve, upstream, authority, certified):
    config = source(f"tls://{upstream.address}", ca=authority.file, cert=authority.issue("me"))
    broker = serve(config=config)
    with pytest.raises(OSError):
        upstream.accept(certified("other.example"))
    wait_for(lambda: "certificate is not valid for" in broker.log)
    context = certified()
    context.verify_mode = ssl.CERT_REQUIRED
    context.load_verify_locations(authority.file)
    upstream.accept(context).sendall(b"<a/>")
    assert everything(broker).bodies(1) == [b"<a/>"]


@pytest.mark.parametrize("count", [450, 1100])
def test_a_tls_feed_that_closes_early_loses_nothing(serve, upstream, authority, certified, count):
    broker = serve(config=source(f"tls://{upstream.address}", ca=authority.file), env=SLOWLY)
    messages = readings(range(count), size=1000)
    with upstream.accept(certified()) as feed:
        feed.sendall(b"".join(messages))
    assert everything(broker).bodies(count) == messages


def test_tls_trusts_no_unknown_authority(serve, upstream, certified):
    broker = serve(config=source(f"tls://{upstream.address}"))
    with pytest.raises(OSError):
        upstream.accept(certified())
    assert "certificate verify failed" in state_of(broker, state="down")["reason"]


@pytest.mark.parametrize(
    ("settings", "error"),
    [
        ({"url": "hush"}, r"sources\[0\].url: expected a URL"),
        ({"url": f"tcp://{HOST}:hush"}, r"sources\[0\].url: expected a URL"),
        ({"url": f"ftp://me:hush@{HOST}"}, r"sources\[0\].url: expected one that starts with tcp:, "),
        ({"url": f"tcp://me:hush@{HOST}"}, r"sources\[0\].url: expected a port"),
        ({"url": "file:a", "ca": "a.pem"}, r"sources\[0\].ca: is not for a file: URL"),
        ({"url": f"tls://{HOST}:1", "ca": "absent.pem"}, r"sources\[0\].ca: .*absent.pem: No such file"),
        ({"url": f"tls://{HOST}:1", "cert": __file__}, r"sources\[0\].cert: .* holds no certificate"),
        ({"url": "file:a", "format": "pdf"}, r"sources\[0\]: format: expected one of"),
        ({"url": "file:a", "topic": "a b"}, r"sources\[0\]: topic must be"),
        (
            {"url": "file:a", "idle_timout": 1},
            r"sources\[0\].idle_timout: unknown key; did you mean idle_timeout",
        ),
    ],
)
def test_a_bad_setting_is_named_and_no_secret_is(settings, error):
    async def start():
        async with Broker(listen=f"{HOST}:0", sources=[settings]):
            pass

    with pytest.raises(ConfigError, match=error) as caught:
        asyncio.run(start())
    assert "hush" not in str(caught.value)
