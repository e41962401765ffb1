"""Entities that are plain text are expanded for matching, and all others are refused."""

import random
import tracemalloc
from array import array
from xml.etree import ElementTree

import pytest

from seshat.filters import Engine, MessageError
from seshat.filters.batch import Batch, bad_messages, expanded_sizes
from seshat.filters.framing import Framer
from seshat.filters.headers import encode_headers
from seshat.filters.index import Index
from seshat.filters.scan import Names, check_message, parse_message
from seshat.filters.syntax import parse
from support.framing import read

VALUES = ["", " ", "\n", "\r\n", "x", "é", "]", ">", "'", "&#34;", "&#13;", "&#9;", "&lt;", "&#38;#10;", "/"]
USES = ["&e;", "&f;", "&e;", "&amp;", "]", "]]", ">", "x", "\n", "<!--&e;-->", "<![CDATA[&f;]]>", "<b/>"]


def defining(value, body="<a>&e;</a>"):
    return f'<!DOCTYPE a [<!ENTITY e "{value}">]>{body}'.encode()


def test_the_verdict_and_the_values_are_those_of_expat():
    chance, accepted = random.Random(1), 0

    def some(pieces):
        return "".join(chance.choices(pieces, k=chance.randrange(4)))

    for _ in range(2000):
        values = [some(VALUES).replace("]]>", "") for _ in "ef"]
        value, tag, after = some(USES[:9]), some([""] * 9 + [" &e;"]), some([""] * 9 + ["&f;"])
        body = f'<a b="{value}"{tag}>{some(USES)}{some(USES)}</a>{after}'
        xml = '<!DOCTYPE a [<!ENTITY e "{}"><!ENTITY f "{}">]>{}'.format(*values, body).encode()
        try:
            expected = ElementTree.fromstring(xml)
        except ElementTree.ParseError:
            with pytest.raises(MessageError):
                check_message(xml)
        else:
            root, accepted = parse_message(xml), accepted + 1
            assert (root.text, dict(root.attributes)) == ("".join(expected.itertext()), expected.attrib), xml
    assert accepted > 1000


@pytest.mark.parametrize(
    "xml",
    [
        defining("é"),
        b'<!DOCTYPE a SYSTEM "a.dtd" [<!ENTITY e "&#233;"><!ENTITY e "second"><!ENTITY lt "x">]><a>&e;</a>',
        b'<?xml version="1.0" encoding="latin1"?>\n<!DOCTYPE a [<!ENTITY \xe9\n\'\xe9\' >]><m a="&\xe9;"/>',
        defining("é").decode().encode("utf-16"),
    ],
)
def test_a_query_sees_the_text_of_an_entity(xml):
    (engine := Engine()).add("a = é")
    assert engine.matches(xml)


@pytest.mark.parametrize(
    ("declaration", "reason"),
    [
        ('e "<b/>"', "holds markup"),
        ('e "&#60;b/>"', "holds markup"),
        ('e "&f;"', "refers to another"),
        ('e "&#38;e;"', "refers to another"),
        ('e "%p;"', "not escaped"),
        ('e "R &#38; D"', "not escaped"),
        ('e "&#38;#0;"', "forbids the character"),
        ('e "&#xD800;"', "forbids the character"),
        ('e SYSTEM "file.txt"', "not a file"),
        ('e PUBLIC "p" "file.gif" NDATA gif', "not a file"),
        ('% e "text"', "a parameter"),
    ],
)
def test_any_other_entity_is_refused_even_if_unused(declaration, reason):
    with pytest.raises(MessageError, match=reason):
        check_message(f"<!DOCTYPE a [<!ENTITY {declaration}>]><a/>".encode())


def test_the_size_limit_applies_to_the_expanded_message():
    xml = defining("x" * 103, "<a b='&e;'>&e;<!-- &e; --></a>")
    size = len(xml) + 200
    assert read(Framer(Names(), message_size=size), [xml]) == [xml]
    assert not bad_messages(Batch.of([xml]), Names(), size, 9)
    [rejected] = read(Framer(Names(), message_size=size - 1), [xml])
    [error] = bad_messages(Batch.of([xml]), Names(), size - 1, 9).values()
    assert rejected.code == error.code == "too-large" and "entities expanded" in rejected.reason


def test_an_expansion_of_gigabytes_is_refused_without_being_made():
    with pytest.raises(MessageError, match="entities would add more than"):
        parse_message(defining("x" * 1_000_000, f"<a>{'&e;' * 100_000}</a>"))


def test_a_batch_of_messages_that_inflate_is_matched_one_at_a_time():
    bodies = (f"<a><n>{n}</n><text>{'&e;' * 1000}!</text></a>" for n in range(40))
    messages = [defining("x" * 1000, body) for body in bodies]
    headers = [encode_headers({"odd": str(n % 2)}) for n in range(42)]
    batch, index = Batch.of([*messages, b"<a>", messages[0][:-1]], headers), Index()
    index.add(parse("text % x! & n > 33"))
    tracemalloc.start()
    try:
        assert list(bad_messages(batch, index.names, 2 << 20, 9)) == [40, 41]
        assert list(index.select_any(batch.take(array("I", range(1, 40))))) == list(range(33, 39))
        assert tracemalloc.get_traced_memory()[1] < 15 << 20
    finally:
        tracemalloc.stop()
    index.add(parse("^odd = 1 & n < 4"), "headers")
    assert list(index.select_any(batch, "headers")) == [1, 3]


def test_only_a_doctype_defines_entities():
    quoting = [b"<a><![CDATA[<!ENTITY e 'x'>]]></a>", b"<!DOCTYPE a [<!-- <!ENTITY e 'x'> -->]><a/>"]
    assert list(expanded_sizes(Batch.of([*quoting, defining("x", "<a/>")]))) == [2]
