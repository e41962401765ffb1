"""What queries mean for JSON and for headers."""

from random import Random

import pytest

from seshat.filters import Engine, QueryError
from seshat.filters.batch import Batch
from seshat.filters.evaluator import Evaluation
from seshat.filters.headers import encode_headers
from seshat.filters.index import Index
from seshat.filters.inspect import Survey
from seshat.filters.scan import parse_message
from seshat.filters.syntax import decode, encode, needs_sql, parse, render
from support.matching import index_of
from support.strategies import random_headers, random_message, random_query

EVENT = """{"user": {"name": "Ada", "id.hi": 9007199254740993}, "tag": ["x", ["y"]], "none": [[]],
    "@meta": {"beat": "b"}, "@at": 5, "Net price (EUR)": 0.1000000000000000055, "v [m/s]": 3, "€ each": 2,
    "log": "\\u001b[1mfull\\u0000disk ", "a": 1, "a": 2}"""


@pytest.mark.parametrize(
    ("query", "matches"),
    [
        ("/user/name = Ada & user.name = Ada & /user.id/hi = 9007199254740993", True),
        ("/name = Ada", False),
        ("hi = 9007199254740992", False),
        ("/*/name = Ada & /*[./a = 1] & /@* = 5", True),
        ("user[id.hi > 1 & name = Ada]", True),
        ("NOT EXISTS user.name", False),
        ("tag = x & tag = y & a = 1 & a = 2 & EXISTS none & none IS NULL", True),
        ("@at = 5 & meta/beat = b & @meta.beat = b & EXISTS @meta", True),
        ("`Net price (EUR)` > 0.1 & `v [m/s]` = 3 & /`€ each` = 2", True),
        ("* INCLUDES 'ada AND disk' & log LIKE '_[1m%k'", True),
        ("* INCLUDES user", False),
    ],
)
def test_an_object_is_a_tree_of_fields(backend, query, matches):
    (engine := Engine()).add(query)
    assert engine.matches(EVENT) is matches
    tree = parse(query)
    assert parse(render(tree), sql=needs_sql(tree)) == decode(encode(tree)) == tree


def test_a_dot_nests_only_in_json(backend):
    (engine := Engine()).add("a.b = 1")
    messages = ["<a.b>1</a.b>", "<a><b>1</b></a>", '{"a.b": 1}', '{"a": {"b": 1}}']
    assert engine.match_many(messages) == [[1], [], [1], [1]]


@pytest.mark.parametrize(("message", "unseen"), [(b"<a.b/>", ["c.d"]), (b'{"a": {"b": 1}, "c": 1}', ["c.d"])])
def test_a_dotted_name_is_seen_whole_or_in_its_parts(backend, message, unseen):
    index = index_of("a.b = 1 | c.d = 1 | /*/a.b = 2")
    index.select(Batch.of([message]))
    assert index.unseen_names() == unseen


def test_every_path_that_fields_lists_finds_its_field():
    (survey := Survey()).add(EVENT.encode())
    evaluation = Evaluation(parse_message(EVENT.encode()))
    paths = [row["path"] for row in survey.rows() if row["path"].isascii()]
    assert {"/user/id/hi", "/@at", "/meta/beat", "/Net_price__EUR_"} <= set(paths)
    assert all(evaluation.verdict(parse(f"EXISTS {path}")) for path in paths)


@pytest.mark.parametrize(
    ("query", "sql", "matched"),
    [
        ("^region = EU", False, [0, 1, 2]),
        ("region = EU", False, [3]),
        ("region = 'EU'", True, [0, 3]),
        ("region IS NULL", True, [2]),
        ("`region` = 'EU' OR `@*` = 'EU' OR `*` = '5'", True, [3]),
        ("`^region` = 'EU' AND region = 'US'", True, [1]),
        ("`m[region = EU]`", True, []),
        ("JMSPriority + 1 = 6 AND `^x-y z` = 'é'", True, [0, 1, 2]),
    ],
)
def test_only_a_selectors_plain_name_falls_back_on_a_header(backend, query, sql, matched):
    bodies = [b"<m/>", b'<m region="US"/>', b'{"region": null}', b'{"region": "EU"}']
    headers = [encode_headers({"region": "EU", "priority": "5", "x-y z": " é"})] * 3 + [b""]
    (index := Index()).add(parse(query, sql=sql))
    assert list(index.select_any(Batch.of(bodies, headers))) == matched


@pytest.mark.parametrize(
    ("query", "sql", "said"),
    [
        ("line[^region = EU]", False, "outside the bracket"),
        ("^region = 'EU'", True, "a header goes in backticks"),
    ],
)
def test_a_header_in_the_wrong_place_gets_a_hint(query, sql, said):
    with pytest.raises(QueryError, match=said):
        parse(query, sql=sql)


def test_the_index_agrees_with_the_evaluator_on_messages_with_headers(backend):
    random, index = Random(1), Index()
    queries = {index.add(query): query for query in (random_query(random) for _ in range(400))}
    messages, headers = zip(
        *[(random_message(random), random_headers(random)) for _ in range(40)], strict=True
    )
    selected = index.select(Batch.of(messages, list(map(encode_headers, headers))))
    for at, message in enumerate(messages):
        evaluation = Evaluation(parse_message(message), headers=headers[at])
        wanted = {handle for handle, query in queries.items() if evaluation.verdict(query)}
        assert {handle for handle in selected if at in selected[handle]} == wanted, message
