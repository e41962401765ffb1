"""A byte of options, then a query in either dialect, or an encoded one."""

from seshat.filters.errors import QueryError
from seshat.filters.evaluator import evaluate
from seshat.filters.index import Index
from seshat.filters.scan import parse_message
from seshat.filters.syntax import decode, encode, needs_sql, parse, render
from seshat.filters.syntax.parser import parse_by_grammar

from ..vocabulary import QUERIES, QUERY, SELECTORS

DAY_FIRST, SQL, ENCODED = 1, 2, 4

SEEDS = [
    *(b"\0" + text.encode() for text in [*QUERIES, "a = 1", "a > 2 & b = x"]),
    *(bytes([SQL]) + text.encode() for text in [*SELECTORS, "a = 'x' AND b < 2"]),
    *(bytes([ENCODED]) + encode(parse(text)) for text in QUERIES),
    *(bytes([ENCODED]) + encode(parse(text, sql=True)) for text in SELECTORS),
]
WORDS = QUERY
MESSAGE = parse_message(b"<m b='2014-10-03'><a>ice</a><c>2</c><g a='1'><b>1</b></g></m>")


def check(data):
    options, given = data[0] if data else 0, data[1:]
    text = given.decode(errors="surrogateescape")
    sql, day_first = bool(options & SQL), bool(options & DAY_FIRST)
    try:
        tree = decode(given) if options & ENCODED else parse(text, sql=sql, day_first=day_first)
    except QueryError as error:
        assert error.reason and 1 <= error.column <= len(text) + 1
        return
    assert decode(encode(tree)) == tree
    written = render(tree)
    if not options & ENCODED:
        assert parse_by_grammar(text, sql, day_first, shortcut=False) == tree, "the shortcut differs"
        assert parse(written, sql=needs_sql(tree), day_first=day_first) == tree, written
    evaluate(tree, MESSAGE, day_first)
    index = Index(day_first)
    index.remove(index.add(tree))
    assert index.size == 0
