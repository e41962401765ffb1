import asyncio

import pytest

from seshat.broker import Broker
from seshat.broker.bridges import mqtt
from support.brokers import HOST, Endpoint, free_port, readings, wait_for
from support.messaging import Mosquitto
from support.receivers import SECRET
from support.sources import everything, source, state_of


@pytest.fixture
def server(tmp_path):
    with Mosquitto(tmp_path).start() as running:
        yield running


def test_the_session_keeps_what_comes_while_the_broker_is_down(keeper, server):
    server.publish("wind/kept/now", [b"<retained/>"], retain=True)
    broker = keeper(config=source(f"mqtt://{server.address}/wind/+/#"))
    state_of(broker, state="up", accepted=1)
    broker.process.terminate()
    assert broker.process.wait() == 0
    server.publish("wind/north", [b"<cut", *readings(range(3000))], headers={"unit": "m/s"})
    server.publish("rain/north", [b"<other/>"])
    broker.start()
    server.publish("wind/last", [b"<last/>"])
    assert everything(broker).bodies(3002) == [b"<retained/>", *readings(range(3000)), b"<last/>"]
    assert broker.subscriber("--from earliest ^mqtt-topic = 'wind/north' & ^unit = 'm/s'").bodies(
        1
    ) == readings([0])
    state_of(broker, state="up", rejected=1)


def test_nothing_is_acknowledged_before_the_root_has_it(serve, server):
    port = free_port()
    child = serve("--parent", f"{HOST}:{port}", config=source(f"mqtt://{server.address}/feed"))
    state_of(child, state="up")
    server.publish("feed", readings(range(100)))
    state_of(child, state="paused")
    child.kill()
    reader = serve(port=port).subscriber("*")
    child.start()
    assert reader.bodies(100) == readings(range(100))


def test_two_brokers_with_the_same_source_each_get_everything(serve, server):
    brokers = [serve(config=source(f"mqtt://{server.address}/feed")) for _ in range(2)]
    for broker in brokers:
        state_of(broker, state="up")
    server.publish("feed", readings(range(10)))
    assert [everything(broker).bodies(10) for broker in brokers] == [readings(range(10))] * 2


def test_without_room_it_stops_reading_and_its_session_stays_alive(serve, server, monkeypatch, caplog):
    monkeypatch.setattr(mqtt, "KEEP_ALIVE", 1)
    port, sent = free_port(), readings(range(400), size=50_000)

    async def run():
        sources = [{"url": f"mqtt://{server.address}/feed"}]
        async with Broker(listen=f"{HOST}:0", parent=f"{HOST}:{port}", sources=sources) as child:
            await asyncio.to_thread(use, Endpoint(int(child.address.split(":")[1])))

    def use(child):
        state_of(child, state="up")
        server.publish("feed", sent)
        wait_for(lambda: (state_of(child)["idle"] or 0) > 3)
        assert everything(serve(port=port)).bodies(400) == sent
        state_of(child, state="up", accepted=400)

    asyncio.run(run())
    assert "a source is down" not in caplog.text


def test_it_signs_in_over_tls_and_a_wrong_password_is_one_line(serve, tmp_path, authority):
    pem = authority.issue("mqtt")
    with Mosquitto(tmp_path, f"certfile {pem}", f"keyfile {pem}", password=SECRET).start() as server:
        url = f"mqtts://ann@{server.address}/feed"
        config = source(url, ca=authority.file, password_env="RIGHT")
        config += source(url, ca=authority.file, password_env="WRONG", topic="b") + source(url, topic="c")
        broker = serve(config=config, env={"RIGHT": SECRET, "WRONG": "wrong-secret"})
        assert (
            state_of(broker, 1, state="down")["reason"] == "the server refused the connection: Not authorized"
        )
        assert "certificate" in state_of(broker, 2, state="down")["reason"]
        state_of(broker, state="up")
        server.publish("feed", sent := readings(range(300), size=3000))
        assert everything(broker).bodies(300) == sent
        assert broker.log.count("Not authorized") == 1 and "secret" not in broker.log


@pytest.mark.parametrize("refusal", [b"\x20\x02\x00\x01", b""], ids=["refuses", "hangs up"])
def test_a_server_that_does_not_know_version_5_is_spoken_to_in_3_1_1(serve, upstream, refusal):
    broker = serve(config=source(f"mqtt://{upstream.address}/t"))
    with upstream.accept() as first:
        assert b"MQTT\x05" in first.recv(1000)
        first.sendall(refusal)
    second = upstream.accept()
    assert b"MQTT\x04\x00" in second.recv(1000)  # and no clean session
    second.sendall(b"\x20\x02\x00\x00")
    subscription = second.recv(1000)
    second.sendall(b"\x90\x03%b\x01" % subscription[2:4] + b"\x32\x09\x00\x01t\x00\x07<a/>")
    assert (second.recv(1000), everything(broker).bodies(1)) == (b"\x40\x02\x00\x07", [b"<a/>"])
    assert "is down" not in broker.log
