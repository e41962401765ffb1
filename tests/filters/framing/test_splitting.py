"""`--split`: records out of a wrapper, each able to stand alone."""

import random

import pytest

from seshat.filters.framing import Framer
from seshat.filters.scan import SCANNER, Names
from support.framing import at_random, however_read, in_pieces, messages, read
from support.messages import damaged, message


@pytest.mark.parametrize(
    ("document", "records"),
    [
        (
            "<all>text<r>1</r><skip a='>'><r/></skip><rr/><r><r>in</r></r>",
            ["<r>1</r>", "<r/>", "<r><r>in</r></r>"],
        ),
        ("<all><!-- <r/> --><![CDATA[<r/>]]><?p <r/>?><p:r/></all>", ["<p:r/>"]),
        ("<all a='it's'><r>1</r><g b = '>'><r>it's</r>", ["<r>1</r>", "<r>it's</r>"]),
        (
            "<all xmlns='d' xmlns:p=\"p\"><r a='1'/><p:r xmlns:p='own'>x</p:r></all><all><r/></all>",
            ["<r xmlns='d' xmlns:p=\"p\" a='1'/>", "<p:r xmlns='d' xmlns:p='own'>x</p:r>", "<r/>"],
        ),
        (
            "<g xmlns='1'><g><g xmlns='2'><r/></g></g><e xmlns='3'/><r/></g><r/>",
            ["<r xmlns='2'/>", "<r xmlns='1'/>", "<r/>"],
        ),
        (
            "<all xmlns='1'><r/><?xml version='1.0'?><!DOCTYPE all SYSTEM 'x'><all><r/>",
            ["<r xmlns='1'/>", "<r/>"],
        ),
    ],
)
def test_each_outermost_record_comes_with_the_namespaces_that_it_inherits(framer, document, records):
    assert however_read(lambda: framer(split="r"), document.encode()) == [xml.encode() for xml in records]


def test_records_of_a_document_in_another_encoding_become_utf8(framer):
    document = "<?xml version='1.0' encoding='ISO-8859-1'?><all xmlns='é'><r>Ã©</r><r>e</r>".encode("latin-1")
    records = however_read(lambda: framer(split="r"), document)
    assert records == ["<r xmlns='é'>Ã©</r>".encode(), "<r xmlns='é'>e</r>".encode()]


def test_records_get_the_text_of_their_documents_entities(framer):
    document = b"""<!DOCTYPE all [<!ENTITY ns "urn:a"><!ENTITY co 'R &amp; "D"'><!ENTITY long "%s">]>
        <all xmlns='&ns;'><r a="&co;">&co;<!--&co;--></r><r>&long;&long;&long;</r><r &co;/></all>
        <?xml version="1.0"?><all><r>&co;</r></all>""" % (b"x" * 100)
    record, *rejected = however_read(lambda: framer(split="r", message_size=300), document)
    assert record == b"""<r xmlns='urn:a' a="R &amp; &quot;D&quot;">R &amp; "D"<!--&co;--></r>"""
    assert [each.code for each in rejected] == ["too-large", "bad-xml", "bad-xml"]


def test_a_broken_record_costs_no_other(framer):
    document = b"<all xmlns='d'>\n<r><a></b></r>\n<r>1</r>\n<r>cut\n<r>2</r><group>\n<r a='\n<r>3</r>\n<r>cut"
    events = however_read(lambda: framer(split="r"), document)
    assert messages(events) == [b"<r xmlns='d'>%d</r>" % n for n in (1, 2, 3)]
    assert [event.line for event in events if not isinstance(event, bytes)] == [2, 4, 6, 8]


def test_a_wrapper_that_starts_again_and_again_takes_constant_memory(framer):
    reader = framer(split="r", depth=5)
    for piece in in_pieces(b"<all xmlns='d'>some text<r>1</r>" * 500, 100):
        assert set(read(reader, [piece], finish=False)) == {b"<r xmlns='d'>1</r>"}
        assert reader.buffered < 40
    assert len(reader._wrapper._scopes) <= 6


def test_both_paths_split_any_input_alike(framer):
    chance = random.Random(1)
    for _ in range(400):
        data = damaged(chance, b"".join(message(chance, depth=4) for _ in range(3)))
        assert read(framer(split="a"), at_random(chance, data)) == read(Framer(Names(), split="a"), [data]), (
            data
        )


@pytest.mark.skipif(SCANNER != "compiled", reason="only the compiled scanner keeps records")
def test_the_scan_of_a_record_allows_for_the_added_declarations():
    names = Names()
    names.add("*")
    reader = Framer(names, split="r")
    read(reader, [b"<all xmlns='d'>"], finish=False)
    reader.feed(b"<r a='1'><b>2</b></r><r xmlns='e' a='3'>4</r>")
    scan = reader.next_event().scan
    assert [[field[-1] for field in scan.fields(index)] for index in (0, 1)] == [["2", "1", "2"], ["4", "3"]]


def test_a_malformed_namespace_of_the_wrapper_is_rejected_and_not_passed_on(framer):
    rejected, record = however_read(lambda: framer(split="r"), b"<all xmlns='&#x110000;'><r>1</r></all>")
    assert (rejected.code, record) == ("bad-xml", b"<r>1</r>")
