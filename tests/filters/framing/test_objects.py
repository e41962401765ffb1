"""Framing JSON: between other messages, in arrays, and after damage."""

import json
from functools import partial
from random import Random

import pytest

from fuzz.reading import events_however_read
from seshat.filters.framing import Framer, JsonFramer, Rejected
from seshat.filters.scan import Names
from support.framing import at_random, drain, however_read, in_pieces, messages, read
from support.objects import damaged, random_object

GOOD, OTHER = b'{"id": 1}', b'{"id": 2, "tags": ["a", {"b": "}"}]}'


def outline(events):
    return [event.code if isinstance(event, Rejected) else event for event in events]


@pytest.mark.parametrize("gap", [b"", b"\n", b"\r\n", b"\0", b" ", b",\n", b"\n\xef\xbb\xbf", b"\n\x1e"])
def test_objects_come_out_unchanged_wherever_the_reads_fall(framer, gap):
    chance = Random(1)
    sent = [random_object(chance) for _ in range(30)]
    assert however_read(framer, gap.join(sent)) == sent


def test_objects_and_xml_mix(framer):
    sent = [GOOD, b"<m>{</m>", b"{}", b"<m/>", b'{\n"a": [\n{"b": "<m/>"}]\n}']
    assert however_read(framer, b"".join(sent)) == sent


def test_an_object_comes_out_at_its_last_byte(framer):
    reader = framer()
    assert read(reader, in_pieces(OTHER[:-1], 1), finish=False) == []
    assert read(reader, [b"}"], finish=False) == [OTHER]


@pytest.mark.parametrize(
    "end", [b"\n", *(pytest.param(end, marks=pytest.mark.slow) for end in (b"\r\n", b"\0", b"\n  "))]
)
def test_an_object_cut_at_any_byte_is_rejected_once_and_takes_no_other_with_it(framer, end):
    chance = Random(2)
    for whole in [OTHER, *(random_object(chance, 2, one_line=True) for _ in range(8))]:
        for cut in range(1, len(whole)):
            data = end.join([GOOD, whole[:cut], GOOD, b"<m/>", OTHER])
            expected = [GOOD, "bad-json", GOOD, b"<m/>", OTHER]
            assert outline(read(framer(), at_random(chance, data))) == expected, whole[:cut]


def test_damage_costs_only_its_own_line_and_does_not_depend_on_the_reads():
    chance = Random(3)
    for _ in range(500):
        data = b"\n".join([GOOD, damaged(chance, random_object(chance, 2, one_line=True)), OTHER, GOOD])
        events = events_however_read(Framer, data, chance.randint(1, 9))
        assert events[0] == GOOD and events[-2:] == [OTHER, GOOD], data


@pytest.mark.parametrize(
    ("broken", "reason"),
    [
        (b'{"a": 1,\n "b" 2}', "expecting ':' delimiter at line 3, column 6"),
        (b"  {'a': 1}", "expecting property name enclosed in double quotes at line 2, column 4"),
        ('{"é": “x”}'.encode(), "expecting value at line 2, column 7"),
        (b'{"a": [1}', "expecting ',' delimiter at line 2, column 9"),
        (b'{"a": "x', "the object is cut off at line 2, column 9"),
        (b'{"a": [', "the object is cut off at line 2, column 8"),
    ],
)
def test_a_rejection_has_the_place_in_the_input_and_the_cause(framer, broken, reason):
    _, rejected, last = however_read(framer, b"\n".join([GOOD, broken, OTHER]))
    assert (rejected.line, rejected.reason, last) == (2, f"not valid JSON: {reason}", OTHER)


def test_the_parts_of_a_broken_object_are_no_messages(framer):
    broken = (
        json.dumps({"a": "bad", "b": [{"c": 1}, {"c": "<m/>"}]}, indent=2).replace('"bad"', "bad").encode()
    )
    assert outline(however_read(framer, broken + b"\n" + GOOD)) == ["bad-json", GOOD]


def test_a_broken_object_whose_brackets_balance_spares_the_rest_of_its_line(framer):
    assert outline(however_read(framer, b'{"a": 01}' + GOOD + OTHER)) == ["bad-json", GOOD, OTHER]


def test_a_line_inside_a_broken_object_is_read_again_and_what_is_left_is_not_rejected_again(framer):
    data = b'{"a": [\n%b,\n%b\n],\n"b": 01\n}\n%b' % (GOOD, OTHER, GOOD)
    assert outline(however_read(framer, data)) == ["bad-json", GOOD, OTHER, GOOD]


def test_a_line_that_could_be_a_part_waits_until_the_time_is_up(framer):
    reader = framer()
    assert read(reader, [b'{"a": [\n' + GOOD + b"\n"], finish=False) == [] and reader.waiting
    reader.expire()
    assert outline(drain(reader)) == ["bad-json", GOOD] and not reader.waiting


def test_a_line_that_cannot_be_a_part_does_not_wait(framer):
    assert outline(read(framer(), [b'{"a": 1,\n' + GOOD], finish=False)) == ["bad-json", GOOD]


@pytest.mark.parametrize(
    "excess",
    [
        b'{"a": "%b"}' % (b"x" * 50_000),
        b'{"a":' * 9000 + b"1" + b"}" * 9000,
        b'{"a": [%b1]}' % (b'"]",' * 9000),
    ],
    ids=["long", "deep", "many"],
)
@pytest.mark.parametrize("layout", [b"%b\n%b", b"[%b,%b]"], ids=["lines", "array"])
def test_what_passes_a_limit_is_refused_at_once_and_not_kept(framer, excess, layout):
    reader, [first, *later] = framer(message_size=1000), in_pieces(layout % (excess, GOOD), 2000)
    assert outline(read(reader, [first], finish=False)) == ["too-large"]
    for piece in later[:-1]:
        assert read(reader, [piece], finish=False) == [] and reader.buffered < 200
    assert read(reader, later[-1:]) == [GOOD]


def test_json_in_broken_xml_is_its_text_until_the_input_has_shown_json(framer):
    broken = b"<m>\x01\n" + GOOD + b"\n</m>\n"
    assert outline(however_read(framer, broken + b"<m/>")) == ["bad-xml", b"<m/>"]
    assert messages(however_read(framer, OTHER + b"<m/><m><cut>\n" + GOOD)) == [OTHER, b"<m/>", GOOD]
    assert messages(however_read(framer, b"stray words\n" + GOOD)) == [GOOD]


@pytest.mark.parametrize("indent", [None, 0, 2, "\t"])
def test_the_items_of_an_array_are_messages(framer, indent):
    items = [json.loads(OTHER), {}, json.loads(GOOD)]
    data = json.dumps(items, indent=indent).encode()
    assert list(map(json.loads, however_read(framer, data + b"[]\n" + data))) == items * 2


@pytest.mark.parametrize("item", [b"5", b'"x]"', b"[1, {}]", b"null", b'{"a": bad, "b": [{}]}'])
def test_an_item_that_is_no_object_costs_no_other(framer, item):
    assert outline(however_read(framer, b"[%b, %b, %b]" % (GOOD, item, OTHER))) == [GOOD, "bad-json", OTHER]


def test_an_array_that_is_cut_off_is_reported_once(framer):
    data = b"\n [%b, %b]" % (GOOD, OTHER)
    for cut in range(len(GOOD) + 3, len(data)):
        first, *_, rejected = events = read(framer(), [data[:cut]])
        assert first == GOOD and outline(events).count("bad-json") == 1, data[:cut]
    assert "nothing closes the [ at line 2, column 2" in rejected.reason


@pytest.mark.parametrize("kind", [Framer, JsonFramer])
def test_split_takes_the_outermost_arrays_under_a_key(kind):
    inner = b'{"hits": [{"id": 3}]}'
    data = b'{"a": "\\"hits\\": [{}]", "hits": {"n": ["hits"], "h\\u0069ts" :\n[%b, %b]}}\n[{"hits": [%b]}]'
    make = partial(kind, Names(), split="hits")
    assert however_read(make, b"\xef\xbb\xbf" + data % (GOOD, inner, OTHER)) == [GOOD, inner, OTHER]


def test_split_keeps_neither_the_wrapper_nor_the_array():
    reader, found = JsonFramer(Names(), split="features"), []
    data = b'{"note": "%b", "features": [%b]}' % (b"x\\n" * 50_000, b",".join([OTHER] * 5000))
    for piece in in_pieces(data, 1000):
        found += read(reader, [piece], finish=False)
        assert reader.buffered < 6000
    assert found == [OTHER] * 5000


def test_json_in_xml_that_is_split_is_text(framer):
    assert however_read(partial(framer, split="m"), b"<all>%b [%b]<m/></all>" % (GOOD, GOOD)) == [b"<m/>"]


def test_json_alone_may_have_comments_and_no_xml():
    data = b"```json\n// {}\n%b,\n# note\n<m/>\nwords\n%b\n```\x1a" % (GOOD, OTHER)
    assert outline(however_read(partial(JsonFramer, Names()), data)) == [GOOD, "bad-json", "bad-json", OTHER]


def test_repair_replaces_what_is_no_character(framer):
    assert read(framer(repair=True), [b'{"a": "\xe9\x01&#0;"}']) == ['{"a": "\ufffd\ufffd&#0;"}'.encode()]


def test_a_netconf_mark_in_an_array_does_not_close_it_wherever_the_reads_fall(framer):
    assert however_read(framer, b"[%s]]>]]>%s]" % (GOOD, OTHER)) == [GOOD, OTHER]


def test_an_array_that_ends_with_a_whole_but_broken_item_is_cut_off():
    assert outline(events_however_read(Framer, b'[{"a": 01}', 3)) == ["bad-json", "bad-json"]


def test_json_in_the_middle_of_a_run_of_xml_counts_as_shown(framer):
    data = b"<a/>%s<a/>\n<m>\n%s\n" % (GOOD, OTHER)
    assert outline(however_read(framer, data)) == [b"<a/>", GOOD, b"<a/>", "bad-xml", OTHER]
