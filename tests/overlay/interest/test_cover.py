from collections import Counter
from functools import reduce
from itertools import permutations
from operator import or_
from random import Random

import pytest

from seshat.filters.syntax import parse
from seshat.overlay.interest import EVERYTHING, Cover, Interest, covers
from support.covering import interest, random_interest, selected


def told(change):
    return list(change.register), list(change.withdraw)


def union(interests):
    return reduce(or_, map(selected, interests), 0)


def test_equal_interests_are_counted():
    cover, wanted = Cover(), interest("a = 1")
    assert told(cover.add(wanted)) == ([wanted], [])
    assert told(cover.add(wanted)) == told(cover.remove(wanted)) == ([], [])
    assert told(cover.remove(wanted)) == ([], [wanted])
    with pytest.raises(KeyError):
        cover.remove(wanted)


def test_what_is_uncovered_is_reduced_before_it_is_registered():
    cover, wide, widest_left = Cover(), interest("n > 5"), interest("odd = 1 & n > 10")
    cover.add(wide)
    for n in range(50):
        assert told(cover.add(interest(f"odd = 1 & n > {59 - n}"))) == ([], [])
    assert told(cover.remove(wide)) == ([widest_left], [wide])
    assert told(cover.add(wide)) == ([wide], [widest_left])


def test_of_interests_that_cover_each_other_exactly_one_is_registered():
    alike = [interest(text) for text in ("a IN (1, 2)", "a = 1 | a = 2", "a = 1 | a = 2 | (a = 1 & b = 1)")]
    for coming in permutations(alike):
        for going in permutations(alike):
            cover = Cover()
            for each in coming:
                cover.add(each)
            for each in going:
                assert len(cover) == 1
                cover.remove(each)
            assert len(cover) == 0


def test_covering_names_an_interest_that_is_still_there():
    cover, middle = Cover(), interest("a > 1")
    narrow = [interest(f"a > 2 & b = {n}") for n in range(20)]
    for each in (EVERYTHING, middle, *narrow):
        cover.add(each)
    assert cover.covering(EVERYTHING) is None
    assert cover.covering(narrow[0]) == cover.covering(interest("a = 9")) == middle
    cover.remove(middle)
    assert cover.covering(narrow[0]) == EVERYTHING
    cover.remove(EVERYTHING)
    assert cover.covering(narrow[0]) is cover.covering(interest("a = 9")) is None


def nested_interest(random):
    """Returns interests of which one often covers many, so that those move together."""
    parts = [f"a > {random.randrange(4)}", f"b = {random.randrange(5)}", f"g/a <= {random.randrange(4)}"]
    text = " & ".join(parts if random.random() < 0.7 else random.sample(parts, random.randrange(3)))
    return interest(text or "*", random.choice(["*", "q.*", "q.a", "q.b"]))


@pytest.mark.parametrize("make", [random_interest, nested_interest])
def test_the_parent_always_knows_just_enough(make):
    random = Random(3)
    pool = [make(random) for _ in range(200)]
    for _ in range(4):
        cover, held, parent = Cover(), [], set()
        for step in range(700):
            if random.random() < (0.75 if step < 250 else 0.5 if step < 450 else 0):
                held.append(random.choice(pool))
                change = cover.add(held[-1])
            elif held:
                change = cover.remove(held.pop(random.randrange(len(held))))
            else:
                continue
            assert max(Counter([*change.register, *change.withdraw]).values(), default=1) == 1
            assert parent.isdisjoint(change.register) and parent.issuperset(change.withdraw)
            parent = parent.union(change.register).difference(change.withdraw)
            assert parent == set(cover) <= set(held)
            assert union(parent) == union(held)
            for new in change.register:
                assert not any(covers(new, old) or covers(old, new) for old in parent - {new})
        assert not held
        assert len(cover) == 0
        assert not any([cover._by_interest, cover._by_number, cover._wider.size])


@pytest.mark.parametrize("make", [random_interest, nested_interest])
@pytest.mark.parametrize("max_moves", [1, 3])
def test_between_slices_the_parent_never_knows_too_little(make, max_moves, seed=4):
    random = Random(seed)
    pool = [make(random) for _ in range(200)] + [EVERYTHING] * 6
    cover, held, parent = Cover(max_moves), [], set()

    def tell(change):
        assert parent.isdisjoint(change.register) and parent.issuperset(change.withdraw)
        parent.update(change.register)
        parent.difference_update(change.withdraw)
        assert sorted(map(hash, parent)) == sorted(map(hash, cover))
        assert union(parent) == union([*parent, *held])

    for step in range(1500):
        if random.random() < (0.75 if step < 300 else 0.5 if step < 1000 else 0):
            held.append(random.choice(pool))
            tell(cover.add(held[-1]))
        elif held:
            registered = [each for each in cover if each in held]
            held.remove(leaving := random.choice(registered if registered and step % 2 else held))
            tell(cover.remove(leaving))
        if random.random() < 0.3:
            tell(cover.tidy())
        while step % 100 == 99 and not cover.is_tidy:
            tell(cover.tidy())
        assert not cover.is_tidy or parent <= set(held)
    assert not any([held, parent, cover._by_interest, cover._wider.size])


def test_a_wide_interest_comes_and_goes_in_slices():
    cover, narrow = Cover(max_moves=10), {interest(f"a = {n}") for n in range(95)}
    for each in narrow:
        cover.add(each)
    for change, left in ((cover.add, {EVERYTHING}), (cover.remove, narrow)):
        changes = [change(EVERYTHING)]
        while not cover.is_tidy:
            changes.append(cover.tidy())
        assert max(len(each.register) + len(each.withdraw) for each in changes) <= 11
        assert set(cover) == left
    assert changes[-1].withdraw == [EVERYTHING]


def test_a_huge_query_is_registered_as_it_is_and_only_everything_covers_it():
    huge, other = (Interest("*", parse(f"a IN ({','.join(map(str, range(n)))})")) for n in (5000, 6000))
    cover, narrow = Cover(), Interest("*", parse("a = 1"))
    for each in (huge, other, narrow):
        assert list(cover.add(each).register) == [each]
    assert set(cover.add(EVERYTHING).withdraw) == {huge, other, narrow}
