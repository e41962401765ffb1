"""Work is counted in function calls, which a busy machine does not change."""

import cProfile
from itertools import pairwise
from random import Random

import pytest

from seshat.filters.tree import And, Condition, Field, Literal, LiteralKind, Not, Or, Step, StepTarget
from support.uncompiled import uncompiled

plain = uncompiled("seshat.overlay.interest")  # the profiler cannot see the calls of compiled code
EVERYTHING, Cover, Interest = plain.EVERYTHING, plain.Cover, plain.Interest
covers, never_matches = plain.covers, plain.never_matches


def field(name, where=None):
    return Field((Step(name, StepTarget.EITHER, True, where),))


def has(name, operator, *values):
    """Built without the parser, which would take most of the time."""
    kinds = (LiteralKind.TEXT if isinstance(value, str) else LiteralKind.NUMBER for value in values)
    return Condition(operator, field(name), tuple(map(Literal, kinds, map(str, values))))


def anywhere(*parts):
    return Interest("*", And(parts) if len(parts) > 1 else parts[0])


def scattered(n):
    return n * 7919 % 10007


SECTOR = has("Sector", "=", "SEC0")
SHAPES = {
    "equalities": lambda n: anywhere(has("id", "=", n)),
    "thresholds": lambda n: anywhere(has("c", ">", n)),
    "shared sector": lambda n: anywhere(SECTOR, has("Symbol", "=", f"Z{n}"), has("Price", ">", scattered(n))),
    "symbols and thresholds": lambda n: anywhere(has("Symbol", "=", f"Z{n % 20}"), has("Price", ">", n)),
    "windows": lambda n: anywhere(SECTOR, has("v", ">", n), has("v", "<", n + 5)),
    "nested ranges": lambda n: anywhere(has("v", "between", -n, scattered(n))),
    "two thresholds": lambda n: anywhere(has("Price", ">", n), has("Volume", ">", -n)),
    "alternatives": lambda n: anywhere(Or((has("Symbol", "=", "HOT"), has("Symbol", "=", f"Z{n}")))),
    "exclusions": lambda n: anywhere(Not(has("Symbol", "=", f"Z{n}"))),
    "brackets": lambda n: anywhere(Condition("exists", field("geocode", has("value", "=", n)))),
    "topics": lambda n: Interest(f"feed.{n}" + ".*" * (n % 2), SECTOR),
    "substrings": lambda n: anywhere(has("text", "contains", f"code {n};")),
    "words": lambda n: anywhere(has("text", "includes", f"+storm +w{n}")),
}


def calls(work, *arguments):
    profile = cProfile.Profile()
    profile.runcall(work, *arguments)
    return sum(entry.callcount for entry in profile.getstats())


def test_the_calls_inside_covering_are_counted():
    assert calls(Cover().add, SHAPES["shared sector"](1)) > 100


def filled(interests):
    cover = Cover()
    for each in interests:
        cover.add(each)
    return cover


def come_and_go(cover, interests):
    for each in interests:
        cover.add(each)
    for each in interests:
        cover.remove(each)


@pytest.mark.parametrize("shape", SHAPES)
def test_coming_and_going_cost_little_more_among_ten_times_as_many(shape):
    def cost(size):
        numbers = Random(size).sample(range(size + 40), size + 40)
        visitors = [SHAPES[shape](n) for n in numbers[:40]]
        cover = filled(SHAPES[shape](n) for n in numbers[40:])
        registered = calls(come_and_go, cover, visitors)
        cover.add(EVERYTHING)
        assert list(cover) == [EVERYTHING]
        return registered + calls(come_and_go, cover, visitors)

    assert cost(1000) < 2.5 * cost(100)


@pytest.mark.parametrize("going", ["widest first", "narrowest first", "shuffled"])
@pytest.mark.parametrize("coming", ["widest first", "narrowest first", "shuffled"])
def test_no_call_on_a_chain_of_thresholds_is_slow(coming, going):
    chain = [SHAPES["thresholds"](n) for n in range(300)]
    orders = {"widest first": chain, "narrowest first": chain[::-1], "shuffled": Random(1).sample(chain, 300)}
    cover = Cover()
    costs = [calls(cover.add, each) for each in (EVERYTHING, *orders[coming])]
    costs += [calls(cover.remove, each) for each in (EVERYTHING, *orders[going])]
    assert max(costs) < 600
    assert len(cover) == 0


HIDDEN = [anywhere(SECTOR, has("Symbol", "=", f"Z{n}"), has("Price", ">", 500 + n)) for n in range(1000)]


def test_a_wide_interest_that_leaves_uncovers_all_that_it_hid():
    cover = filled([EVERYTHING, *HIDDEN])
    assert set(cover.remove(EVERYTHING).register) == set(cover) == set(HIDDEN)
    assert set(cover.add(EVERYTHING).withdraw) == set(HIDDEN)


@pytest.mark.parametrize(
    "wide",
    [
        [anywhere(has("Price", ">", n)) for n in range(20)],
        [anywhere(has("Price", ">", 20 - n)) for n in range(20)],
        [anywhere(Or((SECTOR, has("id", "=", n)))) for n in range(20)],
        [EVERYTHING, anywhere(SECTOR), anywhere(has("Price", ">", 1))] * 5,
    ],
    ids=["narrowing", "widening", "overlapping", "mixed"],
)
def test_one_wide_interest_takes_over_from_another_without_a_look_at_all_they_hide(wide):
    cover = filled([wide[0], *HIDDEN])
    for old, new in pairwise(wide):
        assert calls(cover.add, new) + calls(cover.remove, old) < 2 * len(HIDDEN)
        assert list(cover) == [new]


def test_proofs_about_huge_queries_are_bounded():
    def alternatives(make):
        return anywhere(Or(tuple(map(make, range(2500)))))

    listed = anywhere(has("id", "in", *range(2501)))
    assert covers(listed, alternatives(lambda n: has("id", "=", n)))
    assert covers(anywhere(has("id", ">=", 0)), listed)
    windows = alternatives(lambda n: has("id", "between", n, n + 1))
    assert calls(covers, windows, listed) < 2500 * 200
    denials = And(tuple(Not(has(f"f{n}", ">", n)) for n in range(2500)))
    assert calls(never_matches, denials) < 2500 * 200
