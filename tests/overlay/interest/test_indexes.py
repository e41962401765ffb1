from operator import le
from random import Random

import pytest

from seshat.overlay.interest.indexes import PointTree


@pytest.mark.parametrize("axes", [0, 1, 2, 3])
def test_a_search_finds_exactly_the_points_below_nearest_first(axes):
    random = Random(axes)

    def point():
        return tuple(random.randrange(40) for _ in range(axes))

    points, entries = PointTree([]), []
    for number in range(4000):
        if random.random() < (0.9 if number < 1500 else 0.2):
            entries.append((*point(), number))
            points.add(entries[-1])
        elif entries:
            points.remove(entries.pop(random.randrange(len(entries))))
        assert bool(points) == bool(entries)
        if number % 40 == 0:
            limit = point()
            below = sorted((entry for entry in entries if all(map(le, entry, limit))), reverse=True)
            assert list(points.below(limit)) == [entry[-1] for entry in below]
