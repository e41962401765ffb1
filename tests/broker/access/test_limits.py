import resource
import socket

from seshat.filters.batch import Batch
from seshat.overlay.envelope import Envelope
from seshat.overlay.link import codec, frames
from support.access import token_of, users
from support.brokers import readings, wait_for


def test_a_connection_too_many_is_told_the_limit_and_gets_in_later(serve):
    broker = serve(config="[limits]\nconnections = 3")
    first, *others = [broker.subscriber() for _ in range(3)]
    assert broker.connect().line() == "-BYE too-many the broker is at limits.connections, 3"
    first.close()

    def gets_in():
        (peer := broker.connect()).send("PING\n")
        return peer.line() == "+OK"

    wait_for(gets_in)
    assert [peer.ask("PING") for peer in others] == ["+OK"] * 2


def test_running_out_of_descriptors_refuses_the_new_and_keeps_the_old(serve):
    broker = serve()
    reader, publisher = broker.subscriber("*"), broker.subscriber()
    resource.prlimit(broker.process.pid, resource.RLIMIT_NOFILE, (100, 100))
    crowd = [broker.connect() for _ in range(200)]
    assert "out of file descriptors" in crowd[50].line()
    publisher.send(*readings([1]))
    assert reader.bodies(1) == readings([1])


def test_a_subscription_too_many_is_refused_and_the_others_go_on(serve):
    broker = serve(config="[limits]\nsubscriptions = 2")
    peer = broker.subscriber("n = 1", "n = 2")
    assert peer.ask("n = 3") == "-ERR too-many this connection is at limits.subscriptions, 2"
    peer.ok("UNSUBSCRIBE 1")
    assert peer.ask("n = 3") == "+OK 3"


def test_the_largest_half_sent_message_goes_when_all_are_too_much(serve):
    broker = serve(config='[limits]\nmessage_size = "1MiB"\npartial_total = "1MiB"')
    reader, large, small = broker.subscriber("*"), broker.connect(), broker.connect()
    small.send(b"<m>" + b"." * 300_000)
    large.send(b"<m>" + b"." * 900_000)
    assert "limits.partial_total" in large.line()
    small.send(b"</m>")
    assert len(reader.bodies(1)[0]) == 300_007


def test_a_child_with_too_many_queries_is_told_the_limit(serve):
    child = serve("--parent", serve(config="[limits]\ninterests = 2").address).connected()
    child.subscriber("a = 1", "b = 1", "c = 1")
    wait_for(lambda: "limits.interests" in child.log)


def test_a_query_too_long_for_the_parent_is_left_to_the_child(serve):
    root = serve(config="[limits]\nquery_length = 20")
    wide = [" | ".join(f"n = {n} & parity = odd" for n in range(start, 200)) for start in (7, 9)]
    reader = serve("--parent", root.address).connected().subscriber(*wide)
    reader.ok("UNSUBSCRIBE 1")
    root.publish(readings(range(12)))
    assert reader.bodies(2) == readings([9, 11])


def test_what_a_child_publishes_is_checked_like_any_publishers(serve):
    root = serve(config="[limits]\nmessage_size = 100")
    reader, link = root.subscriber("*"), root.connect()
    link.ok("SESHAT-LINK 1")
    messages = [b"<a/>", b"<a>", b"<a/>\n+OK", b"<a>" + b"." * 100 + b"</a>", b"", b"<b/>"]
    link.send(b"".join(codec.encode(frames.Hello("forger", day_first=False))))
    link.send(b"".join(codec.encode(frames.Submit(1, Envelope("default", Batch.of(messages))))))
    assert reader.bodies(2) == [b"<a/>", b"<b/>"]
    assert root.stats()["rejected"] == 4


def test_a_client_may_hold_little_until_it_signs_in(serve):
    broker = serve(config='limits.handshake_timeout = "1m"\n' + users(ann={"publish": ["*"]}))
    half, ann = broker.connect(), broker.connect()
    half.send(b"<m>" + b"." * 300_000)
    ann.send(f"AUTH ann {token_of('ann')}\n<m>{'.' * 1_000_000}</m>")
    assert (ann.reply(), ann.sync()["accepted"]) == ("+OK", 1)
    told = "-BYE denied a connection may hold 256 KiB until it signs in"
    assert half.line() == told


def test_an_unauthenticated_client_that_never_reads_is_closed(serve):
    deaf = serve(config='limits.handshake_timeout = "1m"\n' + users(ann={})).connect()
    deaf.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 16)
    deaf.send("HELP\n" * 20_000)
    deaf.send(b"\n" * (20 << 20))  # more than fits on the way, so the broker has got past the commands
    assert deaf.file.read().endswith(b"-BYE denied a connection may hold 256 KiB until it signs in\n")


def test_brokers_that_disagree_on_message_size_keep_their_links(serve):
    small, large = (
        '[limits]\nmessage_size = "1MiB"\npending_total = "1MiB"',
        '[limits]\nmessage_size = "64MiB"',
    )
    root = serve(config=large)
    middle = serve("--parent", root.address, config=small).connected()
    leaf = serve("--parent", middle.address, config=large).connected()
    reader, messages = leaf.subscriber("*"), [*readings([1], size=40_000_000), *readings([2])]
    root.publish(messages)
    assert reader.bodies(2) == messages
    totals = leaf.publish(messages)
    assert (totals["accepted"], totals["refused"], reader.bodies(1)) == (1, 1, messages[1:])
    assert "no link" not in middle.log + leaf.log
