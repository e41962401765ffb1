from operator import le
from random import Random

import pytest

from seshat.overlay.interest.points import Buckets


@pytest.mark.parametrize("axes", [0, 1, 2, 3])
def test_a_search_finds_exactly_the_points_below_nearest_first(axes):
    random = Random(axes)

    def point():
        return tuple(random.randrange(40) for _ in range(axes))

    buckets, name, entries = Buckets(), ("a",), []
    for number in range(4000):
        if random.random() < (0.9 if number < 1500 else 0.2):
            entries.append((*point(), number))
            buckets.add(name, entries[-1])
        elif entries:
            buckets.remove(name, entries.pop(random.randrange(len(entries))))
        assert bool(buckets.held) == bool(entries)
        if entries and (number % 40 == 0 or len(entries) < 3):
            limit = point()
            below = sorted((entry for entry in entries if all(map(le, entry, limit))), reverse=True)
            assert list(buckets.below(name, limit)) == [entry[-1] for entry in below]
