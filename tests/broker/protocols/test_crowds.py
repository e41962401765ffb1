"""Many readers that do not read: memory stays bounded, and nobody misses a message without being told."""

import json

import pytest

from seshat.filters.syntax import encode, parse
from seshat.overlay.link import codec, frames
from support.access import Authority, token_of, users
from support.brokers import readings, wait_for
from support.http import Web
from support.stomp import Stomp, with_stomp

CROWD = 60
SMALL_TOTAL = '[limits]\npending_total = "16MiB"\n'


class Crowd:
    """Subscribes readers on one protocol, each under a name and a query of its own."""

    def __init__(self, serve, folder, protocol, *flags):
        self.web, self.authority, self.protocol = Web(), Authority(folder), protocol
        config = SMALL_TOTAL + (self.authority.section("broker") if protocol == "tls" else "")
        self.broker = with_stomp(serve, "--http", self.web.address, *flags, config=config)

    def connect(self):
        return self.authority.connect(self.broker) if self.protocol == "tls" else self.broker.connect()

    def publish(self, messages):
        (peer := self.connect()).send(b"\n".join(messages))
        assert peer.sync()["accepted"] == len(messages)

    def join(self, number, since=None):
        """Returns the function that reads so many of the new reader's messages."""
        query = f"n > -{number + 1}"
        if self.protocol == "stomp":
            headers = {"selector": query, "from": since}
            return Stomp(self.broker).connect().subscribe(f"s{number}", "default", **headers).bodies
        if self.protocol == "http":
            return self.web.events(query, **({"from": since} if since else {})).bodies
        peer = self.connect()
        peer.ok("MODE raw" if self.protocol == "raw" else "MODE framed")
        peer.ok(f"SUBSCRIBE --name s{number} {f'--from {since}' if since else ''} {query}")
        return (
            (lambda count: [peer.line().encode() for _ in range(count)])
            if self.protocol == "raw"
            else peer.bodies
        )


@pytest.fixture(params=["raw", "framed", "tls", "stomp", "http"])
def crowd(request, serve, tmp_path):
    return lambda *flags: Crowd(serve, tmp_path, request.param, *flags)


@pytest.mark.parametrize("since", [None, "earliest"])
def test_one_large_message_is_shared_by_all_its_readers(crowd, since):
    crowd, large = crowd(), readings([1], size=4_000_000)
    before = crowd.broker.peak_memory()
    if since:
        crowd.publish(large)
    readers = [crowd.join(number, since) for number in range(CROWD)]
    if not since:
        crowd.publish(large)
    assert readers[-1](1) == large
    assert crowd.broker.peak_memory() - before < 80 << 20, "a copy for each would be 240 MB"
    assert all(read(1) == large for read in readers[:-1:10])


def test_with_a_log_on_disk_readers_beyond_their_share_wait_and_are_not_cut_off(crowd, tmp_path):
    crowd, messages = crowd("--data-dir", tmp_path / "state"), readings(range(3000), size=2000)
    readers, before = [crowd.join(number) for number in range(CROWD)], crowd.broker.peak_memory()
    crowd.publish(messages)  # it would wait for those that are to be cut off
    assert crowd.broker.peak_memory() - before < 100 << 20, "a copy for each would be 360 MB"
    assert all(read(len(messages)) == messages for read in readers[::20])
    assert "cut off" not in crowd.broker.log


def test_stuck_replays_take_bounded_memory_and_do_not_pause_the_stream(crowd):
    crowd, messages = crowd(), readings(range(3000), size=2000)
    crowd.publish(messages)
    before, readers = crowd.broker.peak_memory(), [crowd.join(number, "earliest") for number in range(CROWD)]
    assert readers[-1](len(messages)) == messages
    crowd.publish(last := readings([3000]))
    assert readers[0](len(messages) + 1) == messages + last
    assert crowd.broker.peak_memory() - before < 100 << 20, "a copy for each would be 360 MB"
    assert "cut off" not in crowd.broker.log


def test_readers_that_are_stuck_in_different_large_messages_are_cut_off_past_the_total(serve):
    broker, messages = serve(config=SMALL_TOTAL), readings(range(4), size=7_000_000)
    readers = [broker.subscriber(f"n = {number}") for number in range(4)]
    broker.publish(messages)
    wait_for(lambda: broker.stats()["subscriptions"] == 2)
    assert [reader.bodies(1)[0] for reader in readers] == messages
    assert readers[-1].until(lambda: readers[-1].warnings("slow-consumer"))


def test_stuck_children_and_sampled_streams_share_a_large_message(serve):
    web = Web()
    broker = serve("--http", web.address, config=SMALL_TOTAL)
    log, before = broker.stats()["log"], broker.peak_memory()
    opening = [
        frames.Hello("stuck", False),
        frames.Register("*", encode(parse("*"))),
        frames.Resume(log["id"], log["first"] - 1),
    ]
    for link in [broker.connect() for _ in range(30)]:
        link.ok("SESHAT-LINK 1")
        link.send(b"".join(piece for frame in opening for piece in codec.encode(frame)))
    streams = [web.events("*", sample=5) for _ in range(30)]
    broker.publish(large := readings([1], size=4_000_000))
    wait_for(lambda: sum(child["link"]["messages"] for child in broker.stats()["children"]) == 30)
    assert broker.peak_memory() - before < 60 << 20, "a copy for each would be 240 MB"
    assert (
        next(event for event in iter(streams[0].next, None) if "event" not in event)["data"].encode()
        == large[0]
    )


def test_a_reader_that_was_full_before_it_subscribed_still_waits_in_the_log(keeper):
    grants = {"subscribe": ["*"], "publish": ["*"]}
    broker = keeper(config=users(ann=grants, bob=grants | {"admin": True}))
    stuck, other = broker.subscriber(), broker.connect()
    stuck.send(
        f"AUTH ann {token_of('ann')}\n" + "HELP\n" * 5000 + f"AUTH bob {token_of('bob')}\nSUBSCRIBE *\n"
    )
    other.ok(f"AUTH bob {token_of('bob')}")
    wait_for(lambda: '"subscriptions":1' in other.ok("STATS"))
    other.send(b"\n".join(readings(range(100), size=100_000)))
    assert other.sync()["accepted"] == 100
    assert json.loads(other.ok("STATS"))["messages_out"] < 50
