"""Current state through the Python client and the commands."""

import asyncio
import subprocess

import pytest

from seshat.broker import BlockingClient, BrokerError, Client, GapError
from support.brokers import TIMEOUT, Relay, wait_for
from support.state import TRACKS, track


@pytest.fixture
def broker(serve):
    broker = serve(config=TRACKS + '[topics.other]\nkey = ["id"]')
    broker.publish([track("a", 1), track("b", 2), track("c", 9)], "t")
    return broker


def bodies(view):
    return {key: message.body for key, message in view.items()}


def command(broker, *words):
    name, *rest = words
    done = subprocess.run(
        ["seshat-broker", name, "--broker", broker.address, *rest], capture_output=True, timeout=TIMEOUT
    )
    return done.returncode, done.stdout.splitlines(), done.stderr.decode()


def test_a_view_keeps_itself_up_to_date_through_a_lost_connection(broker):
    with Relay(broker.port) as relay, BlockingClient(relay.address) as client, client.view("v < 5") as view:
        assert bodies(view) == {("a",): track("a", 1), ("b",): track("b", 2)} and view.live
        with pytest.raises(TimeoutError):
            view.changed(0.01)
        broker.publish([track("a", 7)], "t")
        view.changed(TIMEOUT)
        assert list(view) == [("b",)] and view["b"].key == ("b",) and "a" not in view
        relay.cut()
        wait_for(lambda: not view.live)
        broker.publish([track("b", 7), track("c", 3)], "t")
        assert list(view) == [("b",)]
        relay.mend()
        view.changed(TIMEOUT)
        assert bodies(view) == {("c",): track("c", 3)} and view.live


def test_a_key_stays_in_a_view_while_any_topic_has_it(broker):
    async def main():
        async with Client(broker.address) as client:
            view = await client.view("v = 1")
            for message, topic, shown in ((track("a", 1), "other", "other"), (track("a", 2), "other", "t")):
                await client.publish(message, topic=topic)
                await view.changed()
                assert view["a"].topic == shown
        with pytest.raises(BrokerError, match="closed"):
            await view.changed()

    asyncio.run(main())


def test_notices_are_messages_with_another_event_and_resume_like_them(broker):
    with Relay(broker.port) as relay, BlockingClient(relay.address) as client:
        current, gone = client.subscribe("v = 1", current=True), client.subscribe("v = 1", gone=True)
        paced = client.subscribe("*", every=0.1)
        assert [(each.event, each.key) for each in (next(current), next(current))] == [
            ("message", ("a",)),
            ("live", None),
        ]
        relay.cut()
        position = broker.publish([track("a", 1, op="drop")], "t")["position"]
        relay.mend()
        notice = next(gone)
        assert (notice.event, notice.position, notice.key, notice.reason) == (
            "gone",
            position,
            ("a",),
            "removed",
        )
        assert next(each.event for each in current if each.event != "reset") == "live"
        with pytest.raises(GapError):
            next(paced)


def test_current_gives_a_list_and_does_not_wait_for_the_root(broker, serve):
    child = serve("--parent", broker.address).connected()
    with BlockingClient(child.address) as client:
        assert [message.body for message in client.current("v > 1", topic="t")] == [
            track("b", 2),
            track("c", 9),
        ]
        broker.kill()
        child.connected(False)
        with pytest.raises(BrokerError, match="not connected to the root"):
            client.current("*")


def test_the_command_current_exits_as_filter_does(broker):
    assert command(broker, "current", "v > 1") == (0, [track("b", 2), track("c", 9)], "")
    assert command(broker, "current", "--select", "id,v", "--output", "csv", "v = 9")[:2] == (
        0,
        [b"id,v", b"c,9"],
    )
    assert command(broker, "current", "v = 0") == (1, [], "")
    status, _, error = command(broker, "current", "--topic", "nothing", "*")
    assert status == 2 and "not-found" in error


def test_the_command_current_names_a_misspelt_field_when_nothing_matches(broker):
    broker.publish([b'{"id": "bus", "speed": 40}'], "other")
    status, lines, error = command(broker, "current", "sped > 30")
    assert (status, lines) == (1, []) and "no recent message has sped; did you mean speed?" in error


def test_the_command_subscribe_prints_notices_between_messages(broker):
    position = broker.publish([track("a", 2)], "t")["position"]
    _, lines, _ = command(broker, "subscribe", "--gone", "--from", "earliest", "--count", "2", "v = 1")
    assert lines == [track("a", 1), b'GONE %d t 1 left ["a"]' % position]
    assert command(broker, "subscribe", "--current", "--count", "1", "v = 9")[:2] == (0, [track("c", 9)])
    assert "can neither replay" in command(broker, "subscribe", "--current", "--from", "1m", "*")[2]
