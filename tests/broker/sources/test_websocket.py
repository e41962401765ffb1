import gzip

from support.brokers import readings, wait_for
from support.sources import everything, source, state_of, websocket_server


def test_it_greets_each_connection_and_reads_text_and_binary_frames(serve, authority, certified):
    waiting, greetings = [readings(range(2000)), readings(range(2000, 2010))], []

    def talk(connection):
        headers = connection.request.headers
        greetings.append(
            (connection.request.path, headers["Authorization"], connection.recv(), connection.recv())
        )
        for number, message in enumerate(waiting.pop(0) if waiting else ()):
            connection.send(
                [message.decode(), message, gzip.compress(message), [message[:5], message[5:]]][number % 4]
            )

    with websocket_server(talk, certified()) as address:
        config = source(
            f"wss://{address}/live?a=%7e", send=["one", "two"], ca=authority.file, token_env="TOKEN"
        )
        assert everything(serve(config=config, env={"TOKEN": "t"})).bodies(2010) == readings(range(2010))
    assert greetings[:2] == [("/live?a=%7e", "Bearer t", "one", "two")] * 2


def test_a_bad_frame_is_counted_and_the_connection_goes_on(serve):
    def talk(connection):
        connection.send(b"<a>\xff</a>", text=True)
        for frame in ("<cut", f"<a>{'x' * 2000}</a>", "<good/>"):
            connection.send(frame)
        list(connection)

    with websocket_server(talk) as address:
        broker = serve(config="limits.message_size = 1000\n" + source(f"ws://{address}"))
        state_of(broker, state="up", accepted=1, rejected=3)
        assert "is down" not in broker.log
        broker.kill()


def test_a_silent_server_is_dialled_again_after_the_idle_timeout(serve):
    connections = []
    with websocket_server(lambda each: connections.append(each) or list(each)) as address:
        broker = serve(config=source(f"ws://{address}", idle_timeout="100ms"))
        wait_for(lambda: len(connections) > 1)
        assert "the idle_timeout" in broker.log
        broker.kill()
