"""NOW() is the time at which the root accepted a message, at every broker and in every replay."""

import time
from datetime import UTC, datetime

import pytest

from support.brokers import wait_for


@pytest.mark.parametrize("on_disk", [False, True])
def test_a_replay_at_a_child_gives_what_the_live_stream_gave(serve, on_disk, tmp_path):
    root = serve(*(["--data-dir", tmp_path / "data"] if on_disk else []))
    child = serve("--parent", root.address).connected()
    live, start = child.subscriber("sent > NOW() - 2s"), time.time()
    fresh = f"<m sent='{datetime.fromtimestamp(start, UTC).isoformat()}'/>".encode()
    root.publish([b"<m sent='2020-01-01'/>", fresh])
    assert (live.bodies(1), child.stats()["messages_in"]) == ([fresh], 1)

    wait_for(lambda: time.time() > start + 2)
    root.publish([fresh, last := b"<m sent='2999-01-01'/>"])
    assert live.bodies(1) == [last]
    if on_disk:
        root.kill()
        root.start()
    for broker in (root, child.connected()):
        assert broker.subscriber("--from earliest sent > NOW() - 2s").bodies(2) == [fresh, last]
