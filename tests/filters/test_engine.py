import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from seshat.filters import Engine, MessageError, QueryError

pytestmark = pytest.mark.usefixtures("backend")


def quote(price):
    return b"<q><Price>%d</Price></q>" % price


def test_every_add_gives_a_new_id_and_matches_ascend():
    engine = Engine()
    ids = [engine.add(query) for query in ("Price > 1", "Price = 5", "Price>1.0", "Price < 0")]
    assert (engine.match(quote(5)), len(engine)) == (ids[:3], 4)
    engine.remove(ids[0])
    engine.remove(ids[1])
    again = engine.add("Price * 2 = 10", sql=True)
    assert again not in ids
    assert engine.match(quote(5)) == [ids[2], again]
    assert not engine.matches(quote(0))


def test_an_id_is_removed_only_once_and_never_returns():
    engine = Engine()
    first = engine.add("*")
    engine.clear()
    assert (len(engine), engine.match("<a/>")) == (0, [])
    assert engine.add("*") != first
    with pytest.raises(KeyError):
        engine.remove(first)


def test_a_bad_query_changes_nothing():
    engine = Engine()
    with pytest.raises(QueryError):
        engine.add("Price >")
    assert len(engine) == 0


@pytest.mark.parametrize("message", [b"", b"<a>", b"<a/><b/>", "<a>\ud800</a>", b"<a>" * 300 + b"</a>" * 300])
def test_a_bad_message_is_an_error_and_the_engine_goes_on(message):
    engine = Engine()
    with pytest.raises(MessageError):
        engine.match(message)
    anything = engine.add("*")
    with pytest.raises(MessageError):
        engine.match_many([quote(1), message])
    assert engine.match(quote(1)) == [anything]


def test_a_message_may_be_text_or_any_bytes():
    engine = Engine()
    wanted = engine.add("a = é")
    text = '<?xml version="1.0" encoding="ISO-8859-1"?><a>é</a>'
    messages = [text, text.encode("latin-1"), bytearray("<a>é</a>".encode()), memoryview(b"<a>&#233;</a>")]
    assert engine.match_many(iter(messages)) == [[wanted]] * 4


def test_wrong_arguments_are_refused():
    with pytest.raises(TypeError, match="a query is str, not bytes"):
        Engine().add(b"a = 1")
    with pytest.raises(TypeError, match="bytes or str"):
        Engine().match(None)
    with pytest.raises(TypeError, match="several messages"):
        Engine().match_many(b"<a/>")
    with pytest.raises(ValueError, match="at least 1"):
        Engine().match_many([], threads=0)


def test_day_first_holds_for_queries_and_messages():
    engine = Engine(day_first=True)
    ids = [engine.add("d = 3/10/2014"), engine.add("d = 2014-10-03")]
    assert engine.match_many(["<d>3/10/2014</d>", "<d>2014-10-03</d>", "<d>10/3/2014</d>"]) == [ids, ids, []]


def test_threads_keep_the_order(monkeypatch):
    monkeypatch.setattr("seshat.filters.index.index.MIN_SHARE", 1e-12)
    engine = Engine()
    ids = [engine.add(f"Price = {price}") for price in range(7)]
    matches = engine.match_many([quote(n % 7) for n in range(2100)], threads=2)
    assert matches == [[ids[n % 7]] for n in range(2100)]


def test_each_call_sees_one_set_of_queries_while_another_thread_changes_it():
    engine = Engine()
    lasting = engine.add("Price > 1")

    def change():
        for n in range(150):
            engine.remove(engine.add(f"Price = 5 | Field{n} MATCHES 'x'"))

    with ThreadPoolExecutor(3) as pool:
        changing = pool.submit(change)
        results = list(pool.map(engine.match_many, [[quote(5)] * 20] * 60))
        changing.result()
    assert all(result == [result[0]] * 20 and result[0][0] == lasting for result in results)


def test_the_manuals_examples_print_what_it_says(capsys):
    page = (Path(__file__).parents[2] / "docs/reference/engine.md").read_text(encoding="utf-8")
    code = "".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL))
    exec(code, {})
    assert capsys.readouterr().out.splitlines() == re.findall(r"print\(.*  # (.*)", code) != []
