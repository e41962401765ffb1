import random

import pytest

from seshat.broker.protocols.line.reader import LineReader
from seshat.filters.framing import Framer, Rejected, elements
from seshat.filters.scan import Names
from support.framing import at_random, in_pieces, messages, one_by_one, read

GOOD = b"<?xml version='1.0'?><end/>"
BROKEN = [
    b"<a>\n",
    b"<a>",
    b"<a\n",
    b"<a></b>\n",
    b"<a>&</a>\n",
    b"<a>\xff</a>\n",
    b"<a><!--\n",
    b"<?xml version='1.0'?>\n",
    b"<a id='NUMBER'><b>NUMBER</b>\n",
]
PARTS = [
    *b"<a> <a> <a> <b> </a> </b> <a/> <a NUMBER NUMBER & ' > <!-- --> <![CDATA[ ]]> <?p ?> <!DOCTYPE".split(),
    *(
        b"\n",
        b"\n",
        b" ",
        b"\0",
        b"\xff",
        b"\xef\xbb\xbf",
        b"\nPING\n",
        b"<a k='NUMBER'>",
        b"<?xml version='1.0'?>",
    ),
]


def flood(unit, times):
    return b"".join(unit.replace(b"NUMBER", b"%d" % number) for number in range(times))


@pytest.mark.parametrize("unit", BROKEN)
def test_a_flood_is_counted_in_few_steps_and_the_message_after_it_is_delivered(framer, unit):
    events = read(framer(), in_pieces(flood(unit, 50_000) + GOOD, 256 << 10))
    assert messages(events) == [GOOD]
    assert sum(event.times for event in events if isinstance(event, Rejected)) == 50_000
    assert len(events) < 1000


@pytest.mark.parametrize(
    ("unit", "times", "delivered"),
    [(b"<a>\n", 1000, [b"<z/>"]), (b"<a>\n", 2, []), (b"<a></x>\n<part/></a>\n", 1000, [b"<z/>"])],
)
def test_a_wrong_end_tag_ends_only_a_flood_of_unclosed_messages(framer, unit, times, delivered):
    closing = b"" if b"</a>" in unit else b"</x>\n"
    assert messages(read(framer(), [unit * times + closing + b"<z/>"])) == delivered


def test_a_flood_is_reported_at_the_line_where_it_begins(framer):
    line = 1
    for rejected in read(framer(), [flood(b"<a></b>\n", 1000)]):
        assert rejected.line == line
        line += rejected.times


@pytest.mark.parametrize(
    "make",
    [
        lambda size: Framer(Names(), message_size=size, depth=4),
        lambda size: Framer(Names(), message_size=size, depth=4, split="a"),
        lambda size: LineReader(Names(), message_size=size, depth=4, line_length=50),
    ],
    ids=["bare", "split", "line protocol"],
)
def test_rejecting_copies_together_changes_no_result(make, monkeypatch):
    chance = random.Random(1)
    monkeypatch.setattr(elements, "FLOOD", 1)

    def some(most):
        return b"".join(chance.choices(PARTS, k=chance.randint(1, most)))

    def events(pieces, size, check_every):
        monkeypatch.setattr(elements, "FLOOD_CHECK", check_every)
        return [
            each[:2] if isinstance(each, Rejected) else each for each in one_by_one(read(make(size), pieces))
        ]

    for _ in range(300):
        data = flood(some(3), 1) + flood(chance.choice([b"<a>", b""]) + some(4), 40) + flood(some(8), 2)
        pieces, size = at_random(chance, data), chance.choice([150, 1 << 20])
        assert events(pieces, size, 1) == events(pieces, size, 10**9), data
