"""One JSON object, or a run of them. The compiled scanner must give the library's verdict and values."""

from seshat.filters.batch import Batch
from seshat.filters.scan import SCANNER, Names
from seshat.filters.scan.backend import is_plainly_well_formed
from seshat.filters.scan.parsers import parser_for
from support.scanning import assert_agreement, assert_same_records
from support.selecting import assert_both_select_alike

from ..vocabulary import JSON, OBJECTS

NEXT = b"\x1e"
PADDING = b', "z": "%b"}' % (b"z" * 40)  # near the end of its input, the scanner uses no vectors
SEEDS = [*OBJECTS, NEXT.join(b'{"a.b": %b, "@c": [%b]}' % (n, n) for n in (b"1", b"null", b'"2"', b"-0.5"))]
WORDS = [*JSON, NEXT]
WANTED = [("*", "a"), ("a", "item", "größe", "n" * 16), (), ("/*", "b")]


def check(data):
    if SCANNER == "compiled":
        wanted, names = WANTED[len(data) % len(WANTED)], Names()
        assert_agreement(data, wanted)
        assert_agreement(data.removesuffix(b"}") + PADDING, wanted)
        for name in wanted:
            names.add(name)
        model, *others = (each.removesuffix(b"}") + PADDING for each in data.split(NEXT))
        assert_same_records(Batch.of([model] * 3 + others + [model] * 2), names)  # the third gives the shape
        assert_both_select_alike("a,item[],a.item,all=*[]", Batch.of([data]))
    if is_plainly_well_formed(data, 3):
        parser_for(data).check(data, 3)
