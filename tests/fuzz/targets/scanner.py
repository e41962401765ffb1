"""One message, or a run of them. The compiled scanner must give lxml's verdict and lxml's values."""

from seshat.filters.batch import Batch
from seshat.filters.scan import SCANNER, Names, lxml_parser
from seshat.filters.scan.backend import is_plainly_well_formed
from support.scanning import assert_agreement, assert_same_records

from ..vocabulary import MESSAGES, XML

NEXT = b"\x1e"
SEEDS = [*MESSAGES, NEXT.join(b"<m a='%b'><a>%b</a> <b/></m>" % (n, n) for n in (b"1", b"", b"2" * 20))]
WORDS = [*XML, NEXT]
WANTED = [("*", "a"), ("a", "item", "größe", "n" * 16), ()]


def check(data):
    if SCANNER == "compiled":
        assert_agreement(data, WANTED[len(data) % len(WANTED)])
        model, *others = data.split(NEXT)
        (names := Names()).add("*")
        assert_same_records(Batch.of([model] * 3 + others + [model] * 2), names)  # the third gives the shape
    if is_plainly_well_formed(data, 3):
        lxml_parser.check(data, 3)
