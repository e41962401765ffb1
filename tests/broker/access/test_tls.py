import socket
import ssl

import pytest

from support.access import Authority, reload
from support.brokers import HOST, SLOWLY, free_port, in_thread, readings, wait_for
from support.programs import cli


@pytest.fixture
def authority(tmp_path):
    return Authority(tmp_path)


def test_a_tree_and_its_commands_run_over_tls_with_client_certificates(serve, authority):
    root = serve(config=authority.section("root", extra="require_client_cert = true"))
    child = serve("--parent", root.address, config=authority.section("child"))
    wait_for(lambda: "linked to a parent" in child.log)
    (reader := authority.connect(child)).ok("MODE framed")
    reader.ok("parity = odd")
    messages, options = (
        readings(range(2000), size=5000),
        ("--broker", root.address, "--tls-ca", authority.file),
    )
    done = cli("publish", *options, "--tls-cert", authority.issue("client"), stdin=b"".join(messages))
    assert done.returncode == 0
    assert reader.bodies(1000) == messages[1::2]
    assert cli("publish", *options, "--timeout", "1s", stdin=b"<m/>").returncode == 2


@pytest.mark.parametrize("fault", ["another host", "another authority"])
def test_a_child_verifies_its_parent(serve, authority, tmp_path, fault):
    issuer, host = (
        (authority, "other.example") if fault == "another host" else (Authority(tmp_path, "x"), HOST)
    )
    parent = serve(config=issuer.section("root", host))
    child = serve("--parent", parent.address, config=f'[tls]\nca = "{authority.file}"')
    wait_for(lambda: "certificate verify failed" in child.log)
    assert not child.stats()["parent"]["connected"]


def test_plain_text_and_silence_on_a_tls_port_harm_nobody(serve, authority):
    broker = serve(config=authority.section("root", extra='[limits]\nhandshake_timeout = "500ms"'))
    plain, silent = broker.connect(), broker.connect()
    plain.send("SUBSCRIBE Price > 100\n")
    assert silent.file.read() == b""
    wait_for(lambda: broker.log.count("a TLS handshake failed") == 2)
    assert authority.connect(broker).ask("PING") == "+OK"


@pytest.mark.parametrize("env", [{}, SLOWLY], ids=["keeping up", "falling behind"])
def test_a_publisher_that_closes_at_once_loses_nothing(serve, authority, env):
    broker = serve(config=authority.section("root"), env=env)
    (reader := authority.connect(broker)).ok("MODE framed")
    reader.ok("*")
    for start in range(0, 3000, 600):
        publisher = authority.connect(broker)
        publisher.send(b"".join(readings(range(start, start + 600), size=1000)))
        publisher.close()
    assert sorted(reader.bodies(3000)) == sorted(readings(range(3000), size=1000))


def test_a_stuck_reader_costs_bounded_memory_under_tls(serve, authority):
    broker = serve("--retain", "1MiB", config=authority.section("root", extra='[limits]\npending = "4MiB"'))
    authority.connect(broker).ok("*")
    publisher, before = authority.connect(broker), broker.peak_memory()
    in_thread(publisher.send, b"".join(readings(range(2000), size=100_000))).join()
    assert publisher.sync()["accepted"] == 2000
    assert "cut off a slow reader" in broker.log
    assert broker.peak_memory() - before < 100 << 20


def test_a_reload_changes_the_certificate_and_keeps_the_connections(serve, authority, tmp_path):
    broker, successor = serve(config=authority.section("root")), Authority(tmp_path, "successor")
    earlier = authority.connect(broker)
    reload(broker, successor.section("root"))
    assert [peer.ask("PING") for peer in (earlier, successor.connect(broker))] == ["+OK"] * 2
    with pytest.raises(ssl.SSLCertVerificationError):
        authority.connect(broker)
    assert "takes a restart" in reload(broker, "")


def test_a_key_that_does_not_fit_is_named(authority, tmp_path):
    (config := tmp_path / "broker.toml").write_text(
        f'[tls]\ncert = "{authority.issue("one")}"\nkey = "{authority.issue("other")}"'
    )
    done = cli("serve", "--listen", f"{HOST}:{free_port()}", "--config", config)
    assert done.returncode == 2 and b"tls.key" in done.stderr


def test_a_half_close_ends_the_connection_quietly_and_loses_no_message(serve, authority):
    broker = serve(config=authority.section("root"))
    (reader := authority.connect(broker)).ok("MODE framed")
    reader.ok("*")
    (peer := authority.connect(broker)).ok("other = 1")
    peer.send("<a/>")
    socket.socket.shutdown(peer.socket, socket.SHUT_WR)
    while socket.socket.recv(peer.socket, 4096):  # below TLS, which may try to answer the end with an alert
        pass
    assert reader.bodies(1) == [b"<a/>"]
    assert "eof_received" not in broker.log
