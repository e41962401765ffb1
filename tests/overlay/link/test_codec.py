from array import array

import pytest

from seshat.filters.batch import Batch
from seshat.overlay.envelope import Envelope, Ticket
from seshat.overlay.link import LinkError, codec
from seshat.overlay.link.frames import (
    CAPABILITIES,
    Ask,
    Credit,
    Down,
    Resume,
    Settle,
    Submit,
    Up,
)
from seshat.overlay.stream import BatchReceipt, Fetch, LogInfo, Page, RootStatus

BATCH = Batch.of([b"<m/>"])
HOLDING = {
    "a log's start": lambda number: RootStatus((), LogInfo("log", number, False)),
    "a page's first": lambda number: Page(number, 1),
    "a page's last": lambda number: Page(1, number),
    "a message's position": lambda number: Page(1, 1, [Envelope("a", BATCH, array("q", [number]))]),
    "a receipt's count": lambda number: Settle(1, BatchReceipt(refused=number)),
    "a receipt's position": lambda number: Settle(1, BatchReceipt(position=number)),
    "a ticket's sequence": lambda number: Submit(1, Envelope("a", BATCH, ticket=Ticket("origin", number, 1))),
    "a ticket's settled": lambda number: Submit(1, Envelope("a", BATCH, ticket=Ticket("origin", 1, number))),
    "where to resume": lambda number: Resume("log", number),
    "what to fetch": lambda number: Ask(1, Fetch(number)),
    "what a child needs": lambda number: Credit(0, [number]),
}


def encode(*arguments):
    return b"".join(codec.encode(*arguments))


def received(frame, capabilities=CAPABILITIES):
    reader = codec.LinkFrameReader(Up if isinstance(frame, Up) else Down, max_size=1 << 20)
    reader.feed(encode(frame, capabilities))
    return reader.next_frame()[0]


@pytest.mark.parametrize("what", HOLDING)
def test_a_number_that_could_overflow_later_ends_the_link_that_brought_it(what):
    frame = HOLDING[what]
    assert encode(received(frame(2**53))) == encode(frame(2**53))
    for number in (-1, -(2**63), 2**63 - 1):
        with pytest.raises(LinkError, match="damaged frame"):
            received(frame(number))


@pytest.mark.parametrize("positions", [range(5, 8), array("q", [5, 6, 9])])
def test_each_message_keeps_its_position_time_and_columns_through_selection_and_a_link(positions):
    columns = {"notes": Batch.of([b"a", b"", b"c"])}
    whole = Envelope("t", Batch.of([b"<a/>", b"<secret/>", b"<c/>"]), positions, 1.5, columns)
    page = Page(5, 9, [whole.take(array("I", [0, 2])), whole.between(7, 9)])
    assert b"secret" not in encode(page)
    some, last = received(page).envelopes
    assert (list(some.positions), list(some.batch)) == ([5, positions[2]], [b"<a/>", b"<c/>"])
    assert (some.time, list(some.columns["notes"]), list(last.columns["notes"])) == (
        1.5,
        [b"a", b"c"],
        [b"c"],
    )


@pytest.mark.parametrize("capabilities", [CAPABILITIES, frozenset()], ids=["this release", "the first"])
def test_a_ticket_goes_up_and_never_down(capabilities):
    envelope = Envelope("t", BATCH, ticket=Ticket("origin", 2, 1))
    assert received(Submit(1, envelope), capabilities).envelope.ticket == envelope.ticket
    envelope.assign(7, 1.5)
    assert b"origin" not in encode(page := Page(7, 7, [envelope]), capabilities)
    assert list(received(page, capabilities).envelopes[0].positions) == [7]


@pytest.mark.parametrize(
    "frame",
    [
        Submit(1, Envelope("t", BATCH, range(1, 2))),
        Submit(1, Envelope("a/b", BATCH)),
        Submit(1, Envelope("t", BATCH, columns={"notes": Batch.of([b"a", b"b"])})),
        Page(1, 1, [Envelope("t", BATCH)]),
        Page(1, 2, [Envelope("t", Batch.of([b"<a/>", b"<b/>"]), array("q", [2, 1]))]),
    ],
)
def test_an_inconsistent_envelope_ends_the_link(frame):
    with pytest.raises(LinkError, match="damaged frame"):
        received(frame)
