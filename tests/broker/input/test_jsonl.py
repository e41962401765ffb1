import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from lxml import etree

from seshat.broker.input.formats import jsonl
from support.decoding import decode, decode_pieces, decoder_for, outline, spread
from support.framing import in_pieces

VALUES = [{"a": 1, "b": {"c": ["é", "y"]}}, {"a": 2}]
RECORDS = ["<record><a>1</a><b><c>é</c><c>y</c></b></record>", "<record><a>2</a></record>"]
LINES = "".join(json.dumps(value, ensure_ascii=False) + "\n" for value in VALUES)


@pytest.mark.parametrize(
    "saved",
    [
        LINES,
        LINES.rstrip(),
        LINES.encode("utf-16"),
        LINES.encode("utf-8-sig"),
        *(LINES.replace("\n", end) for end in ("", "\r\n", ",\n", "\n\n// next\n")),
        *(json.dumps(VALUES, indent=indent) for indent in (None, 0, 2)),
        "\n".join(json.dumps(value, indent=2) for value in VALUES),
    ],
)
def test_records_come_out_however_they_are_laid_out(saved):
    assert decode("a.jsonl", saved) == RECORDS


def test_values_stay_as_they_were_written():
    written = '{"n": [9007199254740993, 1.10, 1e400, [true, null]], "a b": "</a>&\\n", "": {}, "n": 0}'
    assert decode("a.json", written) == [
        "<record><n>9007199254740993</n><n>1.10</n><n>1e400</n><n>true</n><n/>"
        "<a_b>&lt;/a&gt;&amp;&#10;</a_b><_></_><n>0</n></record>"
    ]


def test_an_array_may_hold_plain_values():
    assert decode("a.json", '[12.5e3,"x",[1]]') == [
        f"<record>{inside}</record>" for inside in ("12.5e3", "x", "<item>1</item>")
    ]


def test_a_line_cut_at_any_character_takes_no_other_with_it():
    line = '{"a": [{"b": "x\\"}"}, 12], "c": {"d": null}}'
    for cut in range(1, len(line)):
        assert outline(decode("a.jsonl", f"{line[:cut]}\n{LINES}")) == [1, *RECORDS], line[:cut]


@pytest.mark.parametrize(
    "bad",
    [
        "plain words",
        "[INFO] started",
        "{'a': 1}",
        '{"a": x, "b": {"c": 1}}',
        '{"a": "%s"}' % ("x" * 9000),
        json.dumps({"k" * 100: [0] * 200}),
        '{"a":' * 300 + "1" + "}" * 300,
        '{"a":' + "[" * 3000,
    ],
    ids=lambda bad: bad[:20],
)
def test_a_bad_line_is_rejected_once(bad):
    events = decode_pieces("a.jsonl", in_pieces(f"{LINES}{bad}\n{LINES}".encode(), 70), message_size=5000)
    assert outline(events) == [*RECORDS, 3, *RECORDS]


@pytest.mark.parametrize("indent", [None, 2])
def test_a_bad_record_of_an_array_takes_no_other_with_it(indent):
    text = json.dumps([VALUES[0], {"a": "bad", "b": [{"c": "}"}]}, VALUES[1]], indent=indent)
    first, rejected, last = decode("a.json", text.replace('"bad"', "bad"))
    assert [first, last] == RECORDS
    assert "expecting value" in rejected.reason


def test_an_array_that_is_cut_off_says_so():
    *records, rejected = decode("a.json", json.dumps(VALUES)[:-1])
    assert records == RECORDS and "cut off" in rejected.reason


def test_a_record_comes_out_at_its_last_byte():
    assert spread(decoder_for("a.json").feed(b'[{"a": 2}')) == RECORDS[1:]


def test_a_long_record_in_short_pieces_is_parsed_once_at_its_last_byte(monkeypatch):
    parsed, parse = [], jsonl._DECODER.decode
    monkeypatch.setattr(jsonl._DECODER, "decode", lambda text: parsed.append(len(text)) or parse(text))
    data, decoder = b'{"a": "%s"}' % (b"x" * 1_000_000), decoder_for("a.json")
    assert len([record for piece in in_pieces(data, 1000) for record in spread(decoder.feed(piece))]) == 1
    assert parsed == [len(data)]


def test_an_empty_array_is_an_empty_element():
    assert decode("a.json", '{"a": [], "b": [[]], "c": [[], 1]}') == ["<record><a/><b/><c>1</c></record>"]


def test_an_escape_that_xml_cannot_hold_is_replaced():
    assert decode("a.json", '{"a": "\\u001b[0m\\u0000\\ud800"}') == [
        "<record><a>\ufffd[0m\ufffd\ufffd</a></record>"
    ]


def test_split_converts_the_items_under_a_key():
    assert decode("a.json", json.dumps({"n": 2, "items": VALUES}), split="items") == RECORDS


@given(st.lists(st.tuples(st.text(), st.text(st.characters(exclude_categories=["Cc", "Cs", "Cn"])))))
def test_no_key_or_text_becomes_markup(pairs):
    [record] = decode_pieces("a.json", [json.dumps(dict(pairs)).encode()])
    assert [cell.text or "" for cell in etree.fromstring(record)] == list(dict(pairs).values())
