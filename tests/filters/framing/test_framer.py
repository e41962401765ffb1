"""Well-formed input: where messages start and end."""

import random

import pytest

from seshat.filters.errors import MessageLimitError, MessageSizeError
from seshat.filters.framing import Framer, Rejected
from seshat.filters.scan import Names
from support.framing import at_random, drain, however_read, in_pieces, messages, read
from support.messages import message

SEPARATORS = [
    b"",
    b"\n",
    b"\r\n",
    b" \t",
    b"\0",
    b"\xef\xbb\xbf",
    b"]]>]]>",
    b"<!-- <m/> -->",
    b"\n<?next one?>",
]


def test_any_messages_with_any_separators_come_out_byte_for_byte(framer):
    chance = random.Random(1)
    for _ in range(200):
        sent = [message(chance) for _ in range(4)]
        data = b"".join(b"".join(chance.choices(SEPARATORS, k=2)) + xml for xml in sent)
        assert read(framer(), at_random(chance, data + chance.choice(SEPARATORS))) == sent


def test_a_message_comes_out_at_its_last_byte(framer):
    chance, reader = random.Random(2), framer()
    for _ in range(40):
        xml = message(chance)
        assert read(reader, in_pieces(xml[:-1], 1), finish=False) == []
        assert read(reader, [xml[-1:]], finish=False) == [xml]
        assert reader.buffered == 0


def test_one_read_gives_one_batch(framer):
    reader = framer()
    reader.feed(b"<a>1</a>\n" * 500 + b"<a>")
    assert len(reader.next_event()) == 500
    assert reader.next_event() is None


@pytest.mark.parametrize(
    "xml",
    [
        b'<?xml version="1.0"?>\n<!-- kept -->\n<?kept too?>\n<a/>',
        b'<!DOCTYPE a SYSTEM "nowhere.dtd">\n<a/>',
        b"<!DOCTYPE a [\n<!ELEMENT a ANY>\n<!-- it's ]> -->\n<!ATTLIST a b CDATA '>'>\n]><a/>",
        '<?xml version="1.0" encoding="ISO-8859-1"?><é>é</é>'.encode("latin-1"),
        '<?xml version="1.0" encoding="utf-16"?><a>é</a>'.encode(),
        '<?xml version="1.0" encoding="Shift_JIS"?><表><性能 ソ="ゾ">ー</性能></表>'.encode("shift_jis"),
        '<?xml version="1.0" encoding="Big5"?><功能><也/></功能>'.encode("big5"),
        b"<a><?p <?q ?></a>",
        b"<a><?p ends with <??><?p <?><?p <?xml version='1.0'?></a>",
        b'<?xml version="1.0"?><?p\n<?q\n<?xml-stylesheet ?><!DOCTYPE a [<?p <? ?>]><a/>',
        b"<!DOCTYPE a [<!ENTITY e ']>'>]><a b='&e;'>&e;</a>",
        b"<log4j:event><log4j:message/></log4j:event>",
        b"<m>\n<m>nested</m>\nSYNC\n</m>",
        b"<m" + b"".join(b" a%d='>'" % n for n in range(100)) + b"/>",
    ],
)
def test_unusual_messages_are_passed_on_unchanged(framer, xml):
    assert however_read(framer, b"<a/>" + xml + b"<z/>") == [b"<a/>", xml, b"<z/>"]


@pytest.mark.parametrize("name", [b"a", b"a--"])
def test_an_end_tag_in_a_comment_after_the_root_does_not_lengthen_the_message(framer, name):
    root = b"<%s b='>'/>" % name
    assert however_read(framer, root + b"<!-- </%s>" % name + b"<!-- -->" * (name != b"a--")) == [root]


@pytest.mark.parametrize("prolog", [b"", b'<?xml version="1.0"?>'])
def test_outside_a_root_an_instruction_that_holds_a_declaration_is_taken_for_cut_off(framer, prolog):
    events = however_read(framer, prolog + b"<?p cut" + (follower := b'<?xml version="1.0"?><z/>'))
    assert events == [Rejected("bad-xml", "a <? is not closed by ?>", 1), follower]


def test_the_limits_are_exact(framer):
    fits, deep = b"<m>" + b"x" * 93 + b"</m>", b"<a><b><c/></b></a>"
    events = however_read(
        lambda: framer(message_size=100, depth=3), fits + fits.replace(b"x", b"xx", 1) + deep
    )
    assert events == [
        fits,
        Rejected("too-large", "the message is larger than 100 bytes", 1, MessageSizeError),
        deep,
    ]
    assert read(framer(depth=2), [deep]) == [
        Rejected("too-large", "elements are nested more than 2 deep", 1, MessageLimitError)
    ]


@pytest.mark.parametrize(
    "shape", [b"<m>%s</m>", b"<m a='%s'/>", b"<m><![CDATA[%s]]></m>", b"<m><?p %s?></m>"]
)
def test_a_large_message_may_arrive_in_small_pieces(framer, shape):
    xml = shape % (b"x" * (4 << 20))
    assert read(framer(), in_pieces(xml + b"<z/>", 500)) == [xml, b"<z/>"]


def test_repair_replaces_only_what_xml_forbids(framer):
    data = b"<a b='\x01'>\x1b[0m \xff &#0;&#x1B;&#65; \xef\xbf\xbf<![CDATA[&#0;\0]]></a>\0<z/><a>&bad;</a>"
    events = however_read(lambda: framer(repair=True), data)
    assert messages(events) == ["<a b='�'>�[0m � ��&#65; �<![CDATA[&#0;�]]></a>".encode(), b"<z/>"]
    assert len(events) == 3


def test_guesses_change_nothing_whether_right_or_wrong():
    chance = random.Random(3)
    data = b"\n".join(
        message(chance, "m", prologs=[""])[: chance.choice([None] * 9 + [20])] for _ in range(400)
    )
    reader, events = Framer(Names()), []
    for block in in_pieces(data, 700):
        guess = reader.guess(block, len(block))
        events += read(reader, [block[: guess.start if guess else 0]], finish=False)
        if guess and reader.adopt(guess):
            events += guess.batch
            reader.feed(block[guess.end :])
        else:
            reader.feed(block[guess.start if guess else 0 :])
        events += drain(reader)
    assert events + read(reader, []) == read(Framer(Names()), [data])


@pytest.mark.parametrize("code", ["001B", "FFFE", "FFFF"])
@pytest.mark.parametrize("shape", ["<a><![CDATA[%c]]></a>", "<a><!--%c--></a>", "<a>%c</a>"])
def test_a_forbidden_character_is_named_wherever_it_stands(framer, shape, code):
    [rejected] = however_read(framer, (shape % int(code, 16)).encode())
    assert rejected.reason == f"XML forbids the character U+{code}"


def test_a_closed_framer_holds_nothing_and_gives_nothing(framer):
    reader = framer()
    assert read(reader, [b"<m>\n<m/>\n"], finish=False) == [] and reader.waiting
    reader.close()
    assert (reader.buffered, reader.waiting, read(reader, [])) == (0, False, [])
