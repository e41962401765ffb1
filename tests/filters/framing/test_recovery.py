"""A broken message never takes a good one with it, and none of its parts comes out."""

import random

import pytest

from seshat.filters.framing import Framer, Rejected
from seshat.filters.scan import Names, check_message
from support.framing import at_random, drain, however_read, in_pieces, messages, read
from support.messages import NAMES, damaged, message

GOOD = b"<m><n>1</n></m>"
DECLARED = b'<?xml version="1.0"?><other/>'
PARTS = [name for name in NAMES if name != "m"]


@pytest.mark.parametrize(
    ("broken", "follower"),
    [
        (b"<m><a></b>\n<part/>\n</m>", b"<z/>"),
        (b"<m><a></b>\n<part/>\n", GOOD),
        (b"<m><a></b>\n<part/>\n", DECLARED),
        (b"<m><part/>", GOOD),
        (b"<m><part/>\0", GOOD),
        (b"<m><part/>]]>]]>", GOOD),
        (b"<m a='1\n", b"<z/>"),
        (b"<m a='1", b"<m a='2'/>"),
        (b"<Quo", b"<Quote/>"),
        (b"<m a='x<y'>\n<part/>\n</m>", b"<z/>"),
        (b"<m a='it's'>\n<part/>\n</m>", b"<z/>"),
        (b'<m a="5" disk" b = ">">\n<part/>\n</m>', b"<z/>"),
        (b"<m a='\x1b[0m'>\n<part/>\n</m>", b"<z/>"),
        (b"<m a='\x1b[0m'/>", b"<z/>"),
        (b"<m a='\x1b[0m\n", b"<z/>"),
        (b"<m a='1\0", b"<z/>"),
        (b"<m]]>]]>", GOOD),
        (b'<?xml version="1.0" encoding="Shift_JIS"?><\x95\\><a></b>\n<part/></\x95\\>', b"<z/>"),
        (b"<m a=1>\n<part/>\n</m>", b"<z/>"),
        (b"<m a='1' a='2'/>", b"<z/>"),
        (b"<m>R & D\n<part/></m>", b"<z/>"),
        (b"<m>\xff</m>", b"<z/>"),
        (b"<m><a></b><![CDATA[\n<m>forged</m>\n]]><!--\n<m>forged</m>\n--></m>", b"<z/>"),
        (b"<m><![CDATA[</m>\n<?xml version='1.0'?><m/>]]><?p <m/> ?></b></m>", b"<z/>"),
        (b"<m><![CDATA[never closed\n", GOOD),
        (b"<m><?cut\n", DECLARED),
        (b"<m><a><?cut\n", b"<m><?p?></m>"),
        (b"<?xml vers\n", GOOD),
        (b'<?xml version="1.0"?>', DECLARED),
        (b'<!DOCTYPE m SYSTEM "cut\n', GOOD),
        (b'<!DOCTYPE m [<!ENTITY e "\n<m>forged</m>">]><m>&e;</m>', b"<z/>"),
        (b'<?xml version="1.0" encoding="UTF-7"?><m/>', b"<z/>"),
        (b"the tail</part><part/></m>\n", GOOD),
        (b"words ", GOOD),
        (b"</part>\n", GOOD),
    ],
)
def test_reading_resumes_at_the_next_good_message(framer, broken, follower):
    rejected, *rest = however_read(framer, b"\n\n" + broken + follower)
    assert (rejected.code, rejected.line, rest) == ("bad-xml", 3, [follower])


@pytest.mark.parametrize("prolog", ["", '<?xml version="1.0"?>\n'])
def test_a_message_cut_at_any_byte_takes_no_other_with_it(framer, prolog):
    chance = random.Random(1)
    for _ in range(12):
        victim, good = (message(chance, "m", [prolog], names=PARTS, sections=["<?p i?>"]) for _ in range(2))
        data = b"".join(victim[:cut] + b"\n" + good + b"\n" for cut in range(1, len(victim)))
        events = read(framer(), at_random(chance, data))
        assert messages(events) == [good] * (len(victim) - 1), victim
        assert len(events) == 2 * (len(victim) - 1), victim


def test_any_damage_between_good_messages_costs_none_of_them(framer):
    chance = random.Random(2)
    for _ in range(500):
        good = [b'<?xml version="1.0"?><m n="%d"/>' % n for n in range(4)]
        broken = [damaged(chance, message(chance, sections=[], prologs=[""])) for _ in good]
        data = b"".join(bad + b"\n" + xml for bad, xml in zip(broken, good, strict=True))
        if not (b"<![CDATA[" in data and b"]]>" in data) and not (b"<!--" in data and b"-->" in data):
            assert [xml for xml in read(framer(), at_random(chance, data)) if xml in good] == good, data


def test_whatever_the_input_both_paths_give_the_same_well_formed_messages_however_it_is_read(framer):
    chance = random.Random(3)
    for _ in range(400):
        data = b"".join(message(chance, chance.choice("am"), depth=2) + b"\n" for _ in range(4))
        for _ in range(3):
            data = damaged(chance, data)
        events = read(framer(), at_random(chance, data))
        assert events == read(Framer(Names()), [data]), data
        for xml in messages(events):
            check_message(xml)


def test_a_part_with_the_roots_name_does_not_derail_what_follows(framer):
    events = however_read(framer, b"<m><m>part</m><a></b></m>" + GOOD + GOOD)
    assert messages(events)[-2:] == [GOOD, GOOD]


def test_followers_at_the_start_of_a_line_come_out_when_the_wait_expires(framer):
    reader = framer()
    assert read(reader, [b"<m>\n  <m>nested</m>\n"], finish=False) == []
    assert not reader.waiting
    assert read(reader, [GOOD + b"\n<m>cut too\n" + GOOD + b"\n<m>"], finish=False) == []
    assert reader.waiting
    reader.expire()
    cut_off = "the message is cut off: <m> is never closed"
    assert drain(reader) == [Rejected("bad-xml", cut_off, 1), GOOD, Rejected("bad-xml", cut_off, 4), GOOD]
    assert not reader.waiting
    assert read(reader, [b"</m>"]) == [b"<m></m>"]


@pytest.mark.parametrize(
    ("first", "rest"), [(b"<m><![CDATA[\n<m>forged</m>\n", b"]]></m>"), (b"<m>\n<more>slow", b"</more></m>")]
)
def test_a_slow_message_is_not_given_up(framer, first, rest):
    reader = framer()
    assert read(reader, [first], finish=False) == []
    assert not reader.waiting
    reader.expire()
    assert read(reader, [b"", rest]) == [first + rest]


def test_the_wait_for_one_message_does_not_count_against_the_next(framer):
    reader, nesting = framer(), b"<m>\n<m/>\n</m>"
    assert read(reader, [nesting[:-2], nesting[-2:] + nesting[:-2]], finish=False) == [nesting]
    reader.expire()
    assert read(reader, [b"", nesting[-2:]]) == [nesting]


@pytest.mark.parametrize("shape", [b"<m>%s</m>", b"<m a='%s'>\n<part/></m>", b"<m><![CDATA[%s\n<m/>]]></m>"])
def test_an_oversized_message_is_skipped_in_bounded_memory(framer, shape):
    reader, events = framer(message_size=1000), []
    for piece in in_pieces(shape % (b"x" * 100_000) + b"<z/>", 300):
        events += read(reader, [piece], finish=False)
        assert reader.buffered < 2500
    assert [events[0].code, *events[1:]] == ["too-large", b"<z/>"]


@pytest.mark.parametrize(
    "broken", [b"<m><n>1</n>\n", b"<m><n></x></m>\n", b"<m><![CDATA[\n", b"<m><?p \n", b"<m \n"]
)
def test_a_flood_of_broken_messages_is_counted_exactly(framer, broken):
    events = read(framer(), in_pieces(broken * 3000 + GOOD, 9000))
    assert [event.line + n for event in events[:-1] for n in range(event.times)] == list(range(1, 3001))
    assert events[-1] == GOOD


@pytest.mark.parametrize("fault", [b"<1", b"<![CDATx", b"&" + b"n" * 20 + b" ", b"]]>"])
def test_a_fault_that_straddles_the_size_limit_has_one_reason_however_it_is_read(framer, fault):
    for size in range(9, 12 + len(fault)):
        data = b"<m>1234567" + fault + b"</m><m/>"
        rejected, good = however_read(lambda size=size: framer(message_size=size), data)
        assert (rejected.code, good) == ("bad-xml" if size >= 10 + len(fault) else "too-large", b"<m/>")


@pytest.mark.parametrize("data", [b"<?xml version='1.0'?><al<a>", b"<m><a>cut\n<?xml?><other a='1'><m></m>"])
def test_reading_resumes_at_one_position_wherever_the_size_limit_falls(framer, data):
    for size in range(len(GOOD), len(data)):
        events = however_read(lambda size=size: framer(message_size=size), data + b"\n<?xml version='1.0'?>")
        assert isinstance(events[0], Rejected)


def test_a_netconf_mark_ends_leading_text_wherever_the_reads_fall(framer):
    assert however_read(framer, b"x]]>]]><m/>")[1:] == [b"<m/>"]
