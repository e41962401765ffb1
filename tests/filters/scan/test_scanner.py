"""The compiled scanner is held equal to lxml, on verdicts and on values."""

import random

import pytest

from seshat.filters.batch import Batch
from seshat.filters.scan import SCANNER, parse_message
from support.messages import DEBRIS, damaged, message
from support.scanning import assert_agreement, expected_fields

if SCANNER != "compiled":
    pytest.skip("the compiled scanner is not in use", allow_module_level=True)

from seshat.filters.scan.batch_scan import is_plainly_well_formed, records_of
from seshat.filters.scan.names import Names


@pytest.mark.parametrize("wanted", [(), ("a", "größe", "n" * 16), ("*", "item")])
def test_well_formed_messages_give_lxmls_values_without_its_help(wanted):
    chance = random.Random(1)
    for _ in range(300):
        xml = message(chance)
        assert is_plainly_well_formed(xml), xml
        assert_agreement(xml, wanted)


def test_damaged_messages_get_lxmls_verdict():
    chance = random.Random(2)
    for _ in range(4000):
        assert_agreement(damaged(chance, message(chance, depth=2)))


@pytest.mark.parametrize(
    "shape", [b"<a>%s</a>", b"<a b='%s'/>", b"<a><!--%s--></a>", b"<a><![CDATA[%s]]></a>"]
)
def test_long_runs_beyond_ascii_get_lxmls_verdict_wherever_the_damage_falls(shape):
    chance = random.Random(4)
    for _ in range(1000):
        text = "".join(chance.choices("яé東\u0800\ud7ff\ue000\ufffd，😀 a", k=chance.randrange(60))).encode()
        at = chance.randrange(len(text) + 1)
        debris = chance.choice([*DEBRIS, b"\xe0\x9f\xbf", b"\xef\xbf\xbf", b"\xc1\xbf", b"\xe6", b""])
        assert is_plainly_well_formed(shape % text)
        assert_agreement(shape % (text[:at] + debris + text[at + chance.randrange(2) :]))


def test_no_beginning_of_a_message_passes_for_a_whole_one():
    chance = random.Random(3)
    for _ in range(50):
        xml = message(chance)
        assert not any(is_plainly_well_formed(xml[:length]) for length in range(len(xml)))


@pytest.mark.parametrize(
    "xml",
    [
        '<?xml version="1.0" encoding="GB18030"?><a>😀</a>'.encode("gb18030"),
        "<a>é</a>".encode("utf-32"),
        b'<!DOCTYPE a [<!ATTLIST a b CDATA "x">]><a p:c="1&#10;">&#13;<p:item/></a>',
        b"<a>1</a><!-- end -->",
    ],
)
def test_unusual_messages_get_the_records_of_a_stand_in(xml):
    assert not is_plainly_well_formed(xml)
    assert parse_message(xml).name == "a"
    assert_agreement(xml)


@pytest.mark.parametrize("count", [2, 47, 48, 49, 5000])
def test_a_repeated_attribute_is_found_among_any_number(count):
    attributes = b"".join(b" a%d='1'" % n for n in range(count))
    assert is_plainly_well_formed(b"<m%s/>" % attributes)
    assert not is_plainly_well_formed(b"<m%s a%d='1'/>" % (attributes, count // 2))


def test_the_depth_limit_is_exact():
    assert is_plainly_well_formed(b"<a>" * 255 + b"<a/>" + b"</a>" * 255)
    assert not is_plainly_well_formed(b"<a>" * 256 + b"<a/>" + b"</a>" * 256)


def test_a_scan_is_reused_until_a_new_name_is_wanted():
    names, batch = Names(), Batch.of([b"<m><a>1</a><b>2</b></m>"])
    names.add("a")
    first = records_of(batch, names)
    names.add("a")
    assert records_of(batch, names) is first
    names.add("b")
    assert [field[-1] for field in records_of(batch, names).fields(0)] == ["12", "1", "2"]


def test_names_come_and_go_in_any_number():
    names = Names()
    numbers = {name: names.add(name) for name in (f"n{n}" for n in range(1000))}
    for name in list(numbers)[::2]:
        names.remove(name)
        del numbers[name]
    numbers["fresh"] = names.add("fresh")
    xml = "<m><fresh/>" + "".join(f"<n{n}/>" for n in range(1000)) + "</m>"
    found = records_of(Batch.of([xml.encode()]), names).fields(0)
    assert found == expected_fields(parse_message(xml.encode()), numbers, False)
    assert len(set(numbers.values())) == len(names) == 501
