"""A byte for the version, the size of a read, then what a STOMP client sends."""

from contextlib import suppress

from seshat.broker.common.errors import BrokerError
from seshat.broker.config import Limits
from seshat.broker.protocols.stomp import requests, wire
from seshat.broker.protocols.stomp.connection import COMMANDS
from seshat.broker.protocols.stomp.reader import Sends, StompFrame, StompReader
from seshat.broker.protocols.stomp.subscriptions import StompSubscriptions
from seshat.filters.scan import MAX_DEPTH, Names
from support.framing import in_pieces
from support.stomp import frame, send

from ..reading import assert_within_limits
from ..vocabulary import XML, words

VERSIONS = (None, *wire.VERSIONS)
LIMITS = Limits(message_size=200)
READINGS = [
    *(requests.version_of, requests.heart_beat_of, requests.topic_of, requests.selector_of),
    *(requests.ack_mode_of, requests.since_of, requests.id_of, StompSubscriptions(None, None).answer),
    lambda frame: requests.durable_name_of(frame, "desk"),
]

SESSIONS = [
    frame("CONNECT", accept_version="1.1,1.2", heart_beat="10,0", passcode="a\\b"),
    frame("SUBSCRIBE", id="a\\cb", destination="/topic/a.>", ack="client", selector="a = 1", durable="true"),
    send(b"<m/>", receipt=1) + b"\r\n" + send("<m/>".encode("utf-16"), content_length=10) + send(b"<m>"),
    b"ACK\r\nid:12-s\r\nid:13\r\n\r\n\0DISCONNECT\nreceipt:7\n\0",
]
SEEDS = [bytes([version, 2]) + session for session in SESSIONS for version in range(len(VERSIONS))]
WORDS = [
    *XML,
    *(b"%s\n" % name.encode() for name in ("SEND", *COMMANDS)),
    *words("content-length: receipt: transaction: from: message-id: subscription: /queue/ XPATH gap.1"),
    *[b"\n\n", b"\r\n", b"\0", b"\\c", b"\\r", b"\\\\"],
]


def read(pieces, version):
    reader, events = StompReader(message_size=LIMITS.message_size, head_size=400), []
    try:
        for piece in pieces:
            reader.feed(piece)
            while event := reader.next_event(version):
                events += event.bodies if isinstance(event, Sends) else [event]
    except BrokerError as error:
        assert wire.error(error.code, error.reason, version).count(0) == 1
        events.append(error.reason)
    return events


def check(data):
    choice, step = data[:2].ljust(2, b"\0")
    version = VERSIONS[choice % len(VERSIONS)]
    events = read([data[2:]], version)
    assert read(in_pieces(data[2:], step + 1), version) == events, "the reads matter"
    bodies = [event for event in events if isinstance(event, bytes)]
    batch, _ = Sends(StompFrame("SEND", {}, None, None), bodies).checked(Names(), LIMITS)
    assert_within_limits(batch, LIMITS.message_size, MAX_DEPTH)
    for event in (event for event in events if isinstance(event, tuple)):
        for reading in READINGS:
            with suppress(BrokerError):
                reading(event)
