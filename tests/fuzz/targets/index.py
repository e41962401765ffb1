"""A byte of options, then queries and a message, or a literal and values. The index must equal the evaluator.

NUL parts the two, and a line feed parts the queries or the values.
"""

from contextlib import suppress
from functools import lru_cache
from xml.sax.saxutils import escape

from seshat.filters.errors import MessageError, QueryError
from seshat.filters.index import Index
from seshat.filters.scan import check_message
from seshat.filters.syntax import parse
from seshat.filters.tree import negate
from support.matching import assert_agreement

from ..vocabulary import QUERIES, QUERY, SELECTORS

DAY_FIRST, SQL, LITERAL = 1, 2, 4
MOST = 8  # queries or values

MESSAGE = (
    "<m b='2014-10-03'><a>ice</a><b> 2.50 </b><c>10.1.2.3</c><a>14:30</a>"
    "<g a='1'>fog<b>1</b><c>r&#97;in</c></g><not/></m>"
)
OBJECT = (
    '{"@b": "2014-10-03", "a": ["ice", ["14:30"]], "b": 2.50, "g": {"a": 1, "c": "r\\u0061in"}, "g.b": 1}'
)
COMPARED = {
    "2.5": "25e-1\n0x10\n-.5\n9007199254740993",
    "1e400": "10e399\n+00473.000",
    "true": "TRUE\n1",
    "2014-10-03": "10/3/2014 2:03 PM\n3.10.2014\nOctober 3, 2014",
    "14:03:30": "2:03pm\nThu Oct 28 20:44:40 1999",
    "2014-10-03T14:03:00.5-05:00": "Sun, 29 Apr 2012 14:30:00 -0500\n2014-10-03 19:03:00.50Z\n2014/10/3",
    "'café'": "cafe\u0301\nIt's 3.5 a_b, Café",
    "'i_e%'": "ice fog\nICE",
}
SEEDS = [
    *(f"\0{query}\0{MESSAGE}".encode() for query in [*QUERIES, "\n".join(QUERIES)]),
    *(f"\0{query}\0{OBJECT}".encode() for query in [*QUERIES, "g.b = 1 | /*/c % rain", "`x y` = 1"]),
    *(f"{SQL:c}{selector}\0{MESSAGE}".encode() for selector in SELECTORS),
    *(f"{LITERAL:c}{literal}\0{values}".encode() for literal, values in COMPARED.items()),
]
WORDS = [*QUERY, b"<a>", b"</a>", b"<b>1</b>", b"<g a='2'/>", b"<![CDATA[1]]>", b"&#32;", b"<!---->"]


def check(data):
    options = data[0] if data else 0
    asked, _, given = data[1:].decode(errors="ignore").partition("\0")
    if options & LITERAL:
        signs = ["=", "<", ">=", *(["%", "LIKE", "ILIKE", "INCLUDES"] if asked.startswith("'") else [])]
        texts = [*(f"v {sign} {asked}" for sign in signs), "v = $w", "v < $w"]
        values = escape(given).split("\n")[:MOST]
        messages = [f"<m><v>{value}</v><w>{values[0]}</w></m>" for value in values]
    else:
        texts, messages = asked.split("\n")[:MOST], [given]
    compare(texts, messages, sql=bool(options & SQL), day_first=bool(options & DAY_FIRST))


def compare(texts, messages, *, sql, day_first):
    """With each query's negation, which tells false from unknown, and again after some have left."""
    trees = [tree for text in texts for tree in _both_ways(text, sql, day_first)]
    sound = [message for message in map(str.encode, messages) if _is_sound(message)]
    index = Index(day_first)
    added = [(index.add(tree), tree) for tree in trees]
    while added:
        assert_agreement(index, dict(added), sound)
        for _ in range(max(len(trees) - 2, 2)):
            if added:
                index.remove(added.pop(0)[0])
    assert index.size == 0


@lru_cache(maxsize=256)  # most changes leave the query alone
def _both_ways(text, sql, day_first):
    with suppress(QueryError):
        tree = parse(text, sql=sql, day_first=day_first)
        return tree, negate(tree)
    return ()


def _is_sound(message):
    with suppress(MessageError):
        check_message(message)
        return True
    return False
