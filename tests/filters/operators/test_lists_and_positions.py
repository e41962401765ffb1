import pytest

from seshat.filters.syntax import parse, render
from support.language import holding, refusal, verdict
from support.matching import assert_same_answers


@pytest.mark.parametrize(
    ("query", "values", "expected"),
    [
        ("v % (x, 'ce f')", ["ice fog"], True),
        ("v NOT LIKE ('a%', 'i%')", ["ice"], False),
        ("v ILIKE ('A#%', 'I#%') ESCAPE '#'", ["i%"], True),
        ("v MATCHES ('^x', 'e$')", ["ice"], True),
        ("v WITHIN (192.0.2.0/24, ::1/128)", ["::1"], True),
        ("v NOT WITHIN (192.0.2.0/24, ::1/128)", ["host"], None),
        ("ALL v LIKE ('a%', 'b%')", ["ant", "bee"], True),
        ("ALL v LIKE ('a%', 'b%')", ["ant", "cat"], False),
        ("ALL v NOT WITHIN (10.0.0.0/8, ::1/128)", ["::2", "11.0.0.1"], True),
        ("ALL v NOT WITHIN (10.0.0.0/8, ::1/128)", ["::2", "host"], False),
    ],
)
def test_a_list_is_true_if_any_item_is(query, values, expected, backend):
    assert verdict(query, holding(*values)) is expected
    assert_same_answers([query], [holding(*values)])


def test_a_list_has_one_form_and_an_error_points_at_its_item():
    assert parse("v LIKE (b, a, b)") == parse("`v` LIKE ('a', 'b')", sql=True)
    assert parse("v LIKE (a, a)") == parse("v LIKE a")
    assert refusal("v WITHIN (10.0.0.0/8, host)").column == 23
    assert refusal("v MATCHES (a, 'b(')").column == 16
    assert "a string" in refusal("v LIKE ()").reason


PATHS = "<m AS='0'><p><x/><AS>1</AS><AS>2</AS></p><q><AS>3</AS><AS/><AS>5</AS></q></m>"


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("ALL AS[1] IN (0, 1, 3) & AS[1] = 0 & AS[1] = 3", True),
        ("ALL AS[last()] IN (0, 2, 5) & AS[last()] = 2", True),
        ("p/AS[last() - 1] = 1", True),
        ("q/AS[2] > 0", None),
        ("AS[3] = 5 & NOT AS[4]", True),
        ("p/*[2] = 1", True),
        ("AS[2][. = 1]", False),
        ("m[1]/q[AS[last()] = 5]", True),
    ],
)
def test_a_position_counts_among_siblings(query, expected, backend):
    assert verdict(query, PATHS) is expected
    assert_same_answers([query], [PATHS, '{"p": {"AS": [1, 2]}, "q": [{"AS": [3, null, 5]}, {"AS": 6}]}'])


def test_a_selector_needs_no_backticks_for_a_position():
    assert parse("AS[last()] = 7", sql=True) == parse("`AS[last()]` = 7", sql=True) == parse("AS[last()] = 7")


@pytest.mark.parametrize("sql", [False, True])
@pytest.mark.parametrize("word", ["INTERSECTS", "using", "NOW", "INTERVAL", "last"])
def test_no_new_word_is_reserved(word, sql):
    query = f"{word} = 1 AND EXISTS {word} AND ALL {word} IN (1) AND NOT {word} IS NULL"
    assert verdict(query, holding(**{word: "1"}), sql=sql) is True
    assert parse(render(parse(query, sql=sql)), sql=sql) == parse(query, sql=sql)
