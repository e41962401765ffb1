"""Each operator's keys and compiled check are held equal to the evaluator, on values that nearly match."""

from random import Random

import pytest

from seshat.filters.index import Index, pattern_sets
from seshat.filters.syntax import parse
from seshat.filters.text.folding import fold, fold_widely
from seshat.filters.text.patterns import compile_re2
from support.conditions import KINDS, message
from support.matching import assert_agreement, index_of, selected


@pytest.mark.parametrize("kind", KINDS)
def test_the_index_equals_the_evaluator_and_ends_empty(kind, backend, seed=0):
    random, (condition, value), index, added = Random(seed), KINDS[kind], Index(), []
    for count in (2, 120, 30):
        forms = random.choices(
            ["{}", "NOT {}", "{} AND {}", "ALL {}"], [8, 2, 2, kind != "arithmetic"], k=count
        )
        queries = [parse(form.format(condition(random), condition(random)), sql=True) for form in forms]
        added += [(index.add(query), query) for query in queries]
        assert_agreement(index, dict(added), [message(random, value) for _ in range(40)])
        random.shuffle(added)
        for _ in range(len(added) * 2 // 3):
            index.remove(added.pop()[0])
    assert index.candidates
    for handle, _ in added:
        index.remove(handle)
    assert (index.size, len(index.names)) == (0, 0)


def test_letters_that_ilike_or_a_pattern_takes_as_one_have_one_key():
    cased = [each for each in map(chr, range(0x20000)) if each.upper() != each or each.lower() != each]
    everything = "".join(cased).encode()
    for letter in cased:
        alike = {found.decode() for found in compile_re2(f"(?i){letter}").findall(everything)} | {
            fold(letter)
        }
        if len(letter.upper()) == 1:  # the others give a pattern no key
            assert set(map(fold_widely, alike)) == {fold_widely(letter)}, letter
        assert len(fold_widely(letter).encode()) <= 1.5 * len(letter.encode())


def test_patterns_run_one_by_one_if_their_set_is_too_large_to_compile(backend, monkeypatch):
    monkeypatch.setattr(pattern_sets, "MEMORY", 2000)
    monkeypatch.setattr(pattern_sets, "MEMORY_BY_WEIGHT", 0)
    index = index_of(*(rf"v MATCHES '^\d{{{n}}}$'" for n in range(1, 60)))
    assert selected(index, [b"<v>123</v>", b"<v>x</v>"]) == {2: [0]}
    assert index.candidates == 1


def test_patterns_that_fill_several_sets_are_all_found(backend, monkeypatch):
    monkeypatch.setattr(pattern_sets, "MAX_SET_WEIGHT", 500)
    index = Index()
    for n in range(1, 60):
        handle = index.add(parse(rf"v MATCHES '^\d{{{n}}}$'"))
        assert selected(index, [b"<v>%s</v>" % (b"1" * n), b"<v>1</v>"]).keys() == {0, handle}
