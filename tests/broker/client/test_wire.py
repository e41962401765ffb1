from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from seshat.broker import BrokerError, Message
from seshat.broker.client import replies
from seshat.broker.client.replies import BrokerWarning, PositionReached, Reply, ReplyReader, numbers

TRICKY = b"<a>\n+OK\nMSG 9 t 1 1\n</a>"
STREAM = (
    b"+OK 1\n"
    b"MSG 5 quotes 1 4\n<a/>\n"
    b"MSG 7 m\xc3\xa9t\xc3\xa9o 1,2 %d later=field\n%b\n"
    b"FUTURE line\n"
    b"+ an item\n"
    b"POS 12 later=field\n"
    b"-WARN novel name=1\n"
    b"-ERR syntax column 3: expected a value\n"
    b"+OK\n"
    b"-BYE shutdown the broker is stopping\n"
) % (len(TRICKY), TRICKY)
EVENTS = [
    Reply("1"),
    Message(5, "quotes", b"<a/>"),
    Message(7, "météo", TRICKY),
    PositionReached(12),
    BrokerWarning("novel", "name=1"),
    Reply("column 3: expected a value", "syntax"),
    Reply(""),
    BrokerWarning("shutdown", "the broker is stopping", final=True),
]


def read(parts):
    events = [event for feed in [ReplyReader().feed] for part in parts for event in feed(part)]
    return [each for event in events for each in (event if isinstance(event, list) else [event])]


@given(st.sets(st.integers(0, len(STREAM))))
def test_events_are_the_same_wherever_the_reads_fall(cuts):
    edges = [0, *sorted(cuts), len(STREAM)]
    assert read(STREAM[start:end] for start, end in pairwise(edges)) == EVENTS


def test_a_message_comes_with_its_last_byte():
    frame, feed = b"MSG 5 t 1 4\n<a/>\n", ReplyReader().feed
    assert [feed(bytes([byte])) for byte in frame] == [[]] * (len(frame) - 1) + [[[Message(5, "t", b"<a/>")]]]


@pytest.mark.parametrize(
    "data", [b"MSG 5 t 1 3\n<a/>\n", b"MSG five t 1 4\n<a/>\n", b"MSG 5 t 1 99999999999\n", b"MSG\n"]
)
def test_a_damaged_frame_is_never_skipped(data):
    with pytest.raises(BrokerError, match="the broker sent"):
        read([data])


def test_an_endless_line_is_refused(monkeypatch):
    monkeypatch.setattr(replies, "MAX_LINE", 100)
    with pytest.raises(BrokerError, match="without an end"):
        read([b"x" * 60] * 2)


def test_fields_that_are_no_numbers_are_left_out():
    assert numbers("accepted=3 note=fine word position=12 odd=²") == {"accepted": 3, "position": 12}
