import json
from random import Random

import pytest

from seshat.filters import QueryError
from seshat.filters.batch import Batch
from seshat.filters.headers import encode_headers
from seshat.filters.selection import Selection
from support.objects import random_object
from support.selecting import assert_both_select_alike
from support.strategies import random_headers, random_message

XML = b'<m id="1"><low/><low> 2.50 </low><tag k="x, y">"a"</tag><tag>b\nc</tag><g><a>1</a><b>2</b></g></m>'
JSON = b"""{"id": 9007199254740993, "low": [null, 2.50], "tag": [true, ["b\\nc"]],
    "g": {"a": 1, "b" : [" 2", {}]}, "Unit price": "\\u00e9\\u001b"}"""


@pytest.mark.parametrize(
    ("fields", "message", "line"),
    [
        ("id, low,none", XML, '{"id":"1","low":"2.50","none":null}'),
        ("id, low,none", JSON, '{"id":9007199254740993,"low":2.50,"none":null}'),
        ("tag[],more = none[]", XML, '{"tag[]":["\\"a\\"","b\\nc"],"more":[]}'),
        ("tag[]", JSON, '{"tag[]":[true,"b\\nc"]}'),
        ("g,g/b", XML, '{"g":"12","g/b":"2"}'),
        ("g,g.b", JSON, '{"g":{"a":1,"b":[" 2",{}]},"g.b":"2"}'),
        ("t=tag[@k = 'x, y'],g[a = 1]/b", XML, '{"t":"\\"a\\"","g[a = 1]/b":"2"}'),
        ("the price=`Unit price`,^region", JSON, '{"the price":"é\\u001b","^region":"EU"}'),
    ],
)
def test_a_line_has_each_fields_first_value_or_all_of_them(backend, fields, message, line):
    batch = Batch.of([message], [encode_headers({"region": "EU"})])
    assert list(Selection(fields).apply(batch)) == [line.encode()]


def test_the_compiled_code_selects_what_the_plain_code_does(compiled):
    random = Random(1)
    messages = [make(random) for _ in range(300) for make in (random_message, random_object)]
    batch = Batch.of(messages, [encode_headers(random_headers(random)) for _ in messages])
    assert_both_select_alike("a,b[],@a,a.b,item[],/*,/*/a[],*[],g[b > 1]/a,^a,^b[]", batch)


def test_nested_fields_cannot_multiply_a_message(backend):
    message = b"<a>" * 200 + b"x" * 100_000 + b"</a>" * 200
    too_large, small = Selection("a[]").apply(Batch.of([message, b"<a>1</a>"]))
    assert (list(json.loads(too_large)), small) == (["@@error"], b'{"a[]":["1"]}')


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ("", "column 1: expected a field, found nothing"),
        ("a,,b", "column 3: expected a field, found nothing"),
        ("a,Unit price", "column 8: expected the field to end, found price"),
        ("a,x=b[c >]", "column 10: expected a value"),
        ("a | EXISTS b", "expected a field"),
        ("a,b,a", "column 5: a is selected twice"),
        (",".join(f"a{n}" for n in range(300)), "at most 256 fields"),
    ],
)
def test_a_mistake_is_named_with_its_column(fields, said):
    with pytest.raises(QueryError, match=said):
        Selection(fields)


def test_lists_that_differ_only_in_spaces_are_equal():
    assert len({Selection("a,x=b"), Selection(" a , x = b "), Selection("x=b,a")}) == 2
