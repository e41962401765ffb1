"""In a run of messages with one shape, each gets the verdict and the records that it gets alone."""

import random
import re

import pytest

from seshat.broker.protocols.line.reader import LineReader
from seshat.filters.batch import Batch
from seshat.filters.scan import SCANNER, Names, check_message
from support.messages import damaged, message
from support.scanning import alone, assert_same_records, records_of

pytestmark = pytest.mark.skipif(SCANNER != "compiled", reason="there is no compiled scanner")

MODELS = [
    b"<m><a>@</a><b>@</b><item><a>@</a></item></m>",
    b"<?xml version='1.0' encoding=\"latin1\"?>\r\n"
    b"<m a='@' b=\"@\" c=''>\r\n  <a>@</a>\r\n  <b/> <a></a>\r\n</m>",
    b"<m xmlns:p='@'>@<p:a item='@'/>@<%b b='@'>@</%b>@</m>" % (b"long" * 10, b"long" * 10),
    b"<a>@</a>",
]
PLAIN = [b"", b" ", b"1", b"x" * 15, b"y" * 16, b"z" * 17, b" a longer value > with / spaces " * 3, b"\x7f"]
PLAIN += [b"5% of $3!", b"w" * 56, b"v" * 1500]  # harmless stops, and values that reach past a window
ODD = [b"'", b'"', b"<", b"&", b"&amp;", b"]", b"]]>", b"\r", b"\n", b"\0", b"\xff", "é".encode(), b"<b/>"]

JSON_MODELS = [
    b'{"a":~,"b":~,"item":{"a":~,"c":[~,[~]]}}',
    b'{\r\n  "a" : ~ ,\n  "item": [ {"a": ~}, {} , ~ ],\n  "b": [], "a": [[]]\n}',
    b'{"item.a":~,"@a":~,"@item":{"b.a":[~]},"%b":~}' % (b"long" * 20),
    b'{"a":~}',
]
JSON_VALID = [
    *b'null true false 0 -0 7 -12.50 0.5 1e5 -1.5E-3 "" "a" "\\"" "\\u00e9\\n" "\xc3\xa9" ",}"'.split(),
    *(b"1" * length for length in (55, 56, 57, 70)),
    *(b"1." + b"2" * length for length in (53, 54, 55)),
    *(b'"%b"' % (b"x" * length) for length in (55, 56, 57, 9000)),
]
JSON_ODD = [b"", *b'01 -01 - -. 1. .5 1.2.3 1e +1 nul nulll True " "\\x" "\x01" "\xff" {} [1] 1,2'.split()]


def filled(chance, model, values):
    return re.sub(b"@", lambda _: b"".join(chance.choices(values, k=chance.randint(1, 2))), model)


def json_runs():
    chance = random.Random(0)
    for model in JSON_MODELS * 30:
        kinds = [JSON_VALID] * 6 + [JSON_VALID, JSON_VALID, JSON_VALID * 3 + JSON_ODD] * 8
        yield [re.sub(b"~", lambda _, values=values: chance.choice(values), model) for values in kinds]


def runs():
    yield from json_runs()
    chance = random.Random(0)
    made_up = (message(chance, depth=2, sections=[""]) for _ in range(150))
    for model in MODELS * 40 + [re.sub(rb"(?<=>)[^<>]+(?=<)", b"@", each) for each in made_up]:
        run = [filled(chance, model, PLAIN[2:]) for _ in range(6)]
        for _ in range(10):
            odd = filled(chance, model, PLAIN * 4 + ODD)
            run += [filled(chance, model, PLAIN), damaged(chance, odd) if chance.random() < 0.3 else odd]
        yield run


@pytest.fixture(params=[("*",), ("a", "item")])
def names(request):
    made = Names()
    for name in request.param:
        made.add(name)
    return made


def test_a_batch_gives_what_its_messages_give_alone(names):
    for run in runs():
        batch = Batch.of(run)
        malformed = [at for at, each in enumerate(run) if records_of(alone(each), names).errors]
        assert list(records_of(batch, names).errors) == malformed
        assert_same_records(batch, names)


@pytest.mark.parametrize("counted", [False, True])
def test_a_stream_gives_only_well_formed_messages_with_their_own_records(names, counted):
    for run in runs():
        reader = LineReader(names, message_size=1 << 20, depth=256, line_length=1000)
        reader.feed(b"\n".join(b"PUB %d\n%b" % (len(each), each) if counted else each for each in run))
        reader.finish()
        while (event := reader.next_event()) is not None:
            if isinstance(event, Batch):
                assert_same_records(event, names)
                for each in event:
                    check_message(each)


def test_a_message_that_fits_the_shape_is_still_held_to_the_size_limit(names):
    small, large = b"<m><a>1</a></m>", b"<m><a>%b</a></m>" % (b"1" * 100)
    reader = LineReader(names, message_size=100, depth=256, line_length=1000)
    reader.feed(small * 10 + large + small * 10)
    before, rejected, after = iter(reader.next_event, None)
    assert (list(before), rejected.code, list(after)) == ([small] * 10, "too-large", [small] * 10)
