"""Current state over STOMP."""

from support.state import TRACKS, track
from support.stomp import Stomp, with_stomp


def test_messages_have_their_key_and_notices_have_an_event(serve):
    broker = with_stomp(serve, config=TRACKS)
    broker.publish([track("a:1", 1), track("b", 1)], "t")
    client = Stomp(broker).connect().subscribe(current="true", selector="v = 1", ack="client")
    frames = client.take(3)
    broker.publish([track("a:1", 2), track("c", 1, replaces="b")], "t")
    frames += client.take(3)
    assert [[frame.headers.get(name) for name in ("event", "key", "reason")] for frame in frames] == [
        [None, '["a\\c1"]', None],
        [None, '["b"]', None],
        ["live", None, None],
        ["gone", '["a\\c1"]', "left"],
        ["gone", '["b"]', "removed"],
        [None, '["c"]', None],
    ]
    assert frames[0].body == track("a:1", 1) and b'v="2"' not in frames[3].body
    for frame in frames:
        client.ok("ACK", id=frame.headers["ack"])


def test_a_queue_takes_none_of_the_options(serve):
    client = Stomp(with_stomp(serve, config=TRACKS)).connect()
    assert "group" in client.ask("SUBSCRIBE", id="s", destination="/queue/t", gone="true").headers["message"]
