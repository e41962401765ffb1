"""One file outside the package adds an operator, and every part of the engine then knows it."""

import runpy
from pathlib import Path

import pytest

from seshat.filters import Engine
from seshat.filters.inspect import explain
from seshat.filters.operators import OPERATORS, Operator, register
from seshat.filters.scan import parse_message
from seshat.filters.syntax import decode, encode, parse, render
from seshat.overlay.interest import Cover, covers
from support.covering import interest
from support.language import refusal
from support.matching import assert_same_answers, index_of, selected

MESSAGE = b"<m><f>setup-7.exe</f><f>notes.txt</f><n>12</n><n>N/A</n></m>"


@pytest.fixture(scope="module", autouse=True)
def examples():
    """Registers the examples once both grammars are in use, and removes them afterwards."""
    for sql in False, True:
        assert "found ENDS" in refusal("f ENDS WITH '.exe'", sql=sql).reason
    assert parse("n %%6") == parse("n % '%6'")
    built_in = set(OPERATORS)
    for path in sorted(Path(__file__).with_name("examples").glob("*.py")):
        runpy.run_path(str(path))
    yield
    for name in OPERATORS.keys() - built_in:
        del OPERATORS[name]


@pytest.mark.parametrize("sql", [False, True])
@pytest.mark.parametrize(
    ("text", "matches"),
    [
        ("f ends with '.exe'", True),
        ("f NOT ENDS WITH '.exe'", False),
        ("ALL f ENDS WITH '.exe'", False),
        ("n %%6", True),
        ("n %% 5 OR n %% '7'", False),
    ],
)
def test_it_is_parsed_in_both_dialects_written_back_and_sent_over_a_link(text, matches, sql):
    query = parse(text, sql=sql)
    assert parse(render(query), sql=sql) == decode(encode(query)) == query
    engine = Engine()
    engine.add(text, sql=sql)
    assert engine.matches(MESSAGE) == matches


def test_its_missing_operand_is_an_error_with_a_column():
    assert str(refusal("f ENDS WITH ")) == "column 13: expected a string, found the end"


def test_its_keys_spare_the_index_all_but_a_few_candidates(backend):
    index = index_of(*(f"f ENDS WITH -{n}.exe" for n in range(1000)))
    assert selected(index, [MESSAGE]) == {7: [0]}
    assert index.candidates <= 3


def test_without_keys_it_is_a_candidate_only_where_its_field_occurs(backend):
    index = index_of("n %% 4", "n %% 5", "other %% 4")
    assert selected(index, [MESSAGE]) == {0: [0]}
    assert index.candidates == 2


def test_the_index_gives_the_evaluators_answers(backend):
    messages = [
        f"<m><f>{a}</f><f>{b}</f></m>" for a in ("", "6", "a.exe", ".exe.") for b in ("", "9", ".exe")
    ]
    assert_same_answers(["f ENDS WITH .exe", "ALL f ENDS WITH .exe", "f %% 3", "ALL f %% 2"], messages)


def test_it_is_explained():
    assert list(explain(parse("f ENDS WITH .exe & n %% 5"), parse_message(MESSAGE)).lines()) == [
        "false    all of",
        "false      n %% '5'",
        "             n: '12', 'N/A' (unreadable: 'N/A')",
        "true       f ENDS WITH '.exe'",
        "             f: 'setup-7.exe', 'notes.txt'",
    ]


@pytest.mark.parametrize(
    ("wide", "narrow"),
    [("f % exe", "f ENDS WITH .exe"), ("f ENDS WITH e", "g/f ENDS WITH e & n = 1"), ("n %% 3", "n %% 6")],
)
def test_it_is_covered_among_many_other_interests(wide, narrow):
    assert not covers(interest(narrow), interest(wide))
    cover = Cover()
    for text in [narrow, *(f"f ENDS WITH .{n}" for n in range(50))]:
        cover.add(interest(text))
    assert list(cover.add(interest(wide)).withdraw) == [interest(narrow)]
    cover.remove(interest(narrow))
    assert not cover.add(interest(narrow)).register


def test_a_spelling_that_is_taken_is_refused():
    class Fits(Operator):
        name = "fits"
        spellings = ("LIKE",)

    with pytest.raises(ValueError, match="like has LIKE already"):
        register(Fits())
    assert "fits" not in OPERATORS
