import pytest
from hypothesis import given
from hypothesis import strategies as st

from seshat.broker.common.errors import BrokerError
from seshat.broker.protocols.stomp import wire
from seshat.broker.protocols.stomp.reader import Sends, StompReader
from seshat.broker.protocols.stomp.subscriptions import Unacknowledged
from support.stomp import frame, send


def events(pieces, version="1.2"):
    reader = StompReader(message_size=100, head_size=400)
    for piece in pieces:
        reader.feed(piece)
        yield from iter(lambda: reader.next_event(version), None)


def outcome(pieces):
    """What was read, in a form that does not depend on how the SENDs were grouped."""
    found = []
    try:
        for event in events(pieces):
            if isinstance(event, Sends):
                found += [
                    (event.frame.route[0], body, event.receipts.get(at))
                    for at, body in enumerate(event.bodies)
                ]
            else:
                found.append((event.command, dict(event.headers)))
    except BrokerError as error:
        found.append(error.reason)
    return found


def bytewise(data):
    return [data[at : at + 1] for at in range(len(data))]


@pytest.mark.parametrize("cut", [bytewise, lambda data: [data]])
def test_frames_are_read_wherever_the_reads_fall(cut):
    data = (
        b"\n\r\nSEND\r\ndestination:/topic/a\r\ndestination:/topic/b\r\n\r\n<a>\n\n</a>\0\n\n"
        + send(b"a\0b", "a", content_length=3, receipt="")
        + b"SUBSCRIBE\nid\\c: a\\c\\\\n\\r\\n:b \n\n\0DISCONNECT\nreceipt:7\n\0"
    )
    assert outcome(cut(data)) == [
        ("/topic/a", b"<a>\n\n</a>", None),
        ("/topic/a", b"a\0b", ""),
        ("SUBSCRIBE", {"id:": " a:\\n\r\n:b "}),
        ("DISCONNECT", {"receipt": "7"}),
    ]


def test_sends_that_go_the_same_way_come_as_one():
    data = (
        send(b"1") + send(b"2", receipt="r", x=1) + send(b"3", "other") + send(b"4", "other", transaction=1)
    )
    assert [(run.bodies, run.receipts) for run in events([data])] == [
        ([b"1", b"2"], {1: "r"}),
        ([b"3"], {}),
        ([b"4"], {}),
    ]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"SEND\na:\\t\n\n", "has no escape \\t"),
        (b"SEND\na:\\\n\n", "has no escape \\"),
        (b"SEND\nno colon\n\n", "header 1 is not written name:value"),
        (b"SEND\na:\xff\n\n", "must be UTF-8"),
        (b"SEND\na:b\0", "in the middle of its headers"),
        (b"SEND\ncontent-length:-1\n\n", "must be a number"),
        (b"SEND\ncontent-length:1\n\n\xc3\xa9\0", "counts bytes"),
        (b"SEND\ncontent-length:101\n\n", "limits.message_size"),
        (b"SEND\n\n" + b"x" * 101, "limits.message_size"),
        (b"SEND\n" + b"a:b\n" * 100, "the headers pass 400 bytes"),
        (b"ACK\n\nbody\0", "takes no body"),
    ],
)
def test_a_fault_is_named_at_once_and_after_the_frames_before_it(data, cause):
    for pieces in ([send(b"good") + data], bytewise(send(b"good") + data)):
        good, fault = outcome(pieces)
        assert good[1] == b"good"
        assert cause in fault


def test_escapes_follow_the_version_and_the_command():
    with pytest.raises(BrokerError, match=r"1\.1 has no escape"):
        list(events([frame("ACK", id="\\r")], "1.1"))
    for command in ("CONNECT", "STOMP"):
        assert next(events([frame(command, passcode="a\\cb\\x")], None)).headers["passcode"] == "a\\cb\\x"


@given(st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0"), max_size=50))
def test_any_header_survives_writing_and_reading(value):
    assert outcome([wire.frame("ACK", {"id": value}, "1.2")]) == [("ACK", {"id": value})]


PARTS = [
    b"SEND\n",
    b"ACK\n",
    b"\n",
    b"\r\n",
    b"\0",
    b"content-length:2\n",
    b"a:\\c\n",
    b"ab",
    b"x" * 99,
    send(b"a"),
]


@given(st.lists(st.sampled_from(PARTS), max_size=20))
def test_the_outcome_of_any_input_does_not_depend_on_the_reads(parts):
    data = b"".join(parts)
    assert outcome([data]) == outcome(parts) == outcome(bytewise(data))


@given(st.permutations(range(1, 12)))
def test_single_acknowledgements_move_only_past_an_unbroken_run(order):
    waiting, reached, done = Unacknowledged(), 0, set()
    waiting.add([10 * number for number in range(1, 12)])
    for number in order:
        assert waiting.acknowledge(10 * number + 1) == 0
        reached = waiting.acknowledge(10 * number) or reached
        done.add(number)
        assert reached == 10 * (min(set(range(1, 13)) - done) - 1)
    assert len(waiting) == 0
