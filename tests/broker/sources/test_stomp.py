import gzip

import pytest

from support.access import reload, token_of, users
from support.brokers import HOST, free_port, readings, wait_for
from support.saved import call
from support.sources import everything, source, state_of
from support.stomp import Stomp, frame, with_stomp


def test_it_reads_another_broker_that_can_keep_nothing_for_it(serve):
    other = with_stomp(serve)
    broker = serve(
        config=source(f"stomp://{HOST}:{other.stomp_port}/topic/rail", options={"selector": "n > 0"})
    )
    state_of(broker, state="up")
    other.publish(readings(range(3000)), "rail")
    assert everything(broker).bodies(2999) == readings(range(1, 3000))


def test_it_signs_in_over_tls_and_a_wrong_password_is_one_line(serve, authority):
    other = with_stomp(serve, config=authority.section("other") + users(ann={"subscribe": ["*"]}))
    url = f"stomps://ann@{HOST}:{other.stomp_port}/topic/rail"
    config = source(url, ca=authority.file, password_env="RIGHT", options={"durable": False})
    config += source(url, ca=authority.file, password_env="WRONG")
    broker = serve(config=config, env={"RIGHT": token_of("ann"), "WRONG": "wrong-secret"})
    state_of(broker, state="up")
    assert state_of(broker, 1, state="down")["reason"].startswith("the server refused: ")
    assert broker.log.count("is down") == 1 and "secret" not in broker.log
    other.kill()
    state_of(broker, state="down")


def test_heartbeats_go_both_ways_and_may_come_in_a_row(serve, upstream):
    broker = serve(config=source(f"stomp://{upstream.address}/queue/q", options={"heart-beat": "100,300"}))
    server = upstream.accept()
    assert b"heart-beat:100,300\n" in server.recv(1000)
    server.sendall(frame("CONNECTED", version="1.2", heart_beat="300,100"))
    received = b""
    while not received.endswith(b"\0\n\n"):
        received += server.recv(1000)
    server.sendall(b"\n\n\r\n" + frame("MESSAGE", b"<a/>", ack="7"))
    while b"ACK\nid:7\n" not in received:
        received += server.recv(1000)
    assert everything(broker).bodies(1) == [b"<a/>"]
    wait_for(lambda: "the server was silent for 0.9 s" in broker.log)


@pytest.mark.slow
@pytest.mark.parametrize("destination", ["/topic/source.rail", "/queue/source.rail"])
def test_activemq_keeps_what_the_root_does_not_have_through_a_kill(serve, activemq, destination):
    def send(bodies):
        for body in bodies:
            sender.write(frame("SEND", body, destination=destination, kind="TS", content_length=len(body)))
        sender.ok("BEGIN", transaction=len(bodies))

    sender, port = Stomp(activemq).connect(), free_port()
    config = "limits.message_size = 1000\n" + source(f"stomp://{activemq.address}{destination}")
    child = serve("--parent", f"{HOST}:{port}", config=config)
    state_of(child, state="up")
    send([b"<cut", b"<a>%b</a>" % (b"x" * 500_000), *map(gzip.compress, readings(range(100)))])
    state_of(child, state="paused")
    child.kill()
    send(readings(range(100, 2500)))
    reader = serve(port=port).subscriber("^kind = TS")
    child.start()
    assert reader.bodies(2500) == readings(range(2500))

    child.process.terminate()
    assert child.process.wait() == 0
    send(readings([2500]))
    child.start()
    assert reader.bodies(1) == readings([2500])


def test_two_brokers_share_a_queue_and_a_reload_takes_one_away(serve):
    other = with_stomp(serve)
    config = source(f"stomp://{HOST}:{other.stomp_port}/queue/jobs")
    leaving, staying = serve(config=config), serve(config=config)
    other.publish(readings(range(3000)), "jobs")
    wait_for(lambda: leaving.stats()["messages_in"] + staying.stats()["messages_in"] == 3000)
    before = staying.stats()["messages_in"]
    reload(leaving, "")
    peer = other.connect()
    wait_for(lambda: call(peer, "groups.list")["items"][0]["members"] == 1)
    other.publish(readings([3000]), "jobs")
    assert everything(staying).bodies(before + 1)[-1:] == readings([3000])
