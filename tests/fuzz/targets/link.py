"""A byte of options, then the bodies of frames. They reach one end of a link with valid checksums.

The link is one of two in a chain of three real routers. It may end; the other one and the brokers may not.
"""

from array import array
from zlib import crc32

from seshat.broker.access.grants import UNLIMITED
from seshat.broker.routing.subscriber import Since, Subscriber
from seshat.filters.batch import Batch
from seshat.filters.syntax import encode, parse
from seshat.overlay import stream
from seshat.overlay.envelope import Envelope, Ticket
from seshat.overlay.interest import Interest
from seshat.overlay.link import codec, frames
from seshat.overlay.report import LinkReport, Report
from support.simulation import LIMITS, Chain

DOWN, LOWER_LINK, EARLY, ON_DISK = 1, 2, 4, 8
BETWEEN_FRAMES = b"\xc1\xc1"  # MessagePack has no use for this byte
MOST_FRAMES = 12
START = 10**6  # of the simulation's first log

QUERY = parse("a > 1")
BATCH = Batch.of([b"<m><a>2</a></m>", b"<m a='0'/>"])
WITH_COLUMNS = Envelope("rail", BATCH, range(START + 2, START + 4), 1.5, {"headers": BATCH})
LAST = b"<last><a>5</a></last>"


def seed(options, *sent, capabilities=frames.CAPABILITIES):
    return bytes([options]) + BETWEEN_FRAMES.join(
        b"".join(codec.encode(frame, capabilities))[codec.HEADER.size :] for frame in sent
    )


def page(first):
    return stream.Page(first, first + 2, [Envelope("rail", BATCH, array("q", [first, first + 2]))])


REACH = stream.RootStatus(("top",), stream.LogInfo("log-0", START, False), True)
TREE = encode(parse("a < 9 & b[c % x] INCLUDES 'ice*'"))
REPORT = Report("leaf", 1, 2, START, 0.5, 2.0, LinkReport("there", 1, 2, 3, 0.5, 0.1, 4), [Report("below")])
UPWARD = [
    [frames.Register("r*", TREE), frames.Withdraw("r*", TREE), frames.Goodbye("done")],
    [
        frames.Ask(9, stream.Locate(1.5)),
        frames.Ask(10, stream.Fetch(START)),
        frames.Ask(11, stream.Sample(0)),
    ],
    [frames.Submit(9, Envelope("rail", BATCH, ticket=Ticket("origin", 2, 1)))] * 2,
    [frames.Credit(100, [START], REPORT)],
]
DOWNWARD = [
    [page(START + 2), frames.Poll(), page(START + 9)],
    [stream.RootStatus(("top",), stream.LogInfo("log-1", 2 * START, True), True), page(2 * START)],
    *([frames.Answer(number, page(START))] for number in range(3, 9)),
    *([frames.Settle(number, stream.BatchReceipt(2, 1, 1, START, "full"))] for number in range(3, 9)),
]
SEEDS = [
    seed(0, *UPWARD[2], capabilities=frozenset()),
    seed(DOWN, *DOWNWARD[0], capabilities=frozenset()),
    seed(DOWN, stream.Page(START + 2, START + 3, [WITH_COLUMNS])),
    *(seed(link, *sent) for link in (0, LOWER_LINK | ON_DISK) for sent in UPWARD),
    *(seed(link | DOWN, *sent) for link in (0, LOWER_LINK) for sent in DOWNWARD),
    seed(EARLY, frames.Hello("child", False), frames.Register("*", TREE), frames.Resume("log-0", START)),
    seed(EARLY | DOWN, REACH, frames.Answer(0, stream.Page(START, START - 1)), page(START)),
]
WORDS = [
    BETWEEN_FRAMES,
    *(b"\xcf" + number.to_bytes(8) for number in (2**53, 2**63 - 1, 2**63, 2**64 - 1)),
    *(b"\xd3" + number.to_bytes(8, signed=True) for number in (-1, -(2**63))),
    *[b"\xcb\x7f\xf8" + bytes(6), b"\xcb\x7f\xf0" + bytes(6), b"\xc0", b"\x90", b"\xc4\x00", b"\xa0"],
]


class Client:
    def __init__(self, broker):
        self.router, self.received = broker.router, []
        self.subscriber = Subscriber(self.router, self, UNLIMITED, LIMITS.subscriptions)
        self.subscriber.subscribe("live", Interest("*", QUERY), None, lambda at_root: None)

    def replay(self):
        self.subscriber.subscribe("replay", Interest("*", QUERY), Since(), lambda at_root: None)

    def publish(self, batch):
        self.router.publish(Envelope("rail", batch), UNLIMITED, lambda receipt: None)

    def deliver(self, delivery):
        pairs = zip(delivery.envelope.batch, delivery.names(), strict=True)
        self.received += [message for message, names in pairs if "live" in names]

    def gap(self, name, first, last):
        pass


def check(data):
    options = data[0] if data else 0
    chain = Chain(on_disk=bool(options & ON_DISK))
    clients = [Client(broker) for broker in chain.brokers]
    upper, lower = (broker.wires[0] for broker in chain.brokers[1:])
    forged, honest = (lower, upper) if options & LOWER_LINK else (upper, lower)
    if not options & EARLY:
        clients[0].publish(BATCH)
        chain.clock.run(0.2)
    for client in clients[1:]:  # so that answers and receipts are awaited
        client.replay()
        client.publish(BATCH)

    for body in data[1:].split(BETWEEN_FRAMES)[:MOST_FRAMES]:
        length = len(body).to_bytes(4)
        (forged if options & DOWN else forged.far).arrive(
            codec.HEADER.pack(length, crc32(length), crc32(body)) + body
        )
    chain.clock.run(0.7)
    clients[0].publish(Batch.of([LAST]))
    chain.clock.run(0.2)

    assert not (honest.end.ended or honest.far.end.ended), chain.reasons
    for client in clients[: 2 if forged is lower else 1]:
        assert client.received.count(LAST) == 1, "a broker above the link was harmed"
