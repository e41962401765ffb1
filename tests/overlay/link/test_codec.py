from array import array

import pytest

from seshat.filters.batch import Batch
from seshat.overlay.link import LinkError
from seshat.overlay.link.codec import FrameReader, encode
from seshat.overlay.link.frames import Ask, Credit, Down, Resume, Settle, Submit, Up
from seshat.overlay.stream import Fetch, LogInfo, Numbered, Page, Publication, Reach, Receipt, Ticket

BATCH = Batch.of([b"<m/>"])
HOLDING = {
    "a log's start": lambda number: Reach((), LogInfo("log", number, False)),
    "a page's first": lambda number: Page(number, 1),
    "a page's last": lambda number: Page(1, number),
    "a message's position": lambda number: Page(1, 1, [Numbered("a", BATCH, array("q", [number]))]),
    "a receipt's count": lambda number: Settle(1, Receipt(refused=number)),
    "a receipt's position": lambda number: Settle(1, Receipt(position=number)),
    "a ticket's sequence": lambda number: Submit(1, Publication("a", BATCH, Ticket("origin", number, 1))),
    "a ticket's settled": lambda number: Submit(1, Publication("a", BATCH, Ticket("origin", 1, number))),
    "where to resume": lambda number: Resume("log", number),
    "what to fetch": lambda number: Ask(1, Fetch(number)),
    "what a child needs": lambda number: Credit(0, [number]),
}


def received(frame):
    reader = FrameReader(Up | Down, largest=1000)
    reader.feed(encode(frame))
    return reader.next_frame()[0]


@pytest.mark.parametrize("what", HOLDING)
def test_a_number_that_could_overflow_later_ends_the_link_that_brought_it(what):
    frame = HOLDING[what]
    assert encode(received(frame(2**53))) == encode(frame(2**53))
    for number in (-1, -(2**63), 2**63 - 1):
        with pytest.raises(LinkError, match="damaged frame"):
            received(frame(number))
