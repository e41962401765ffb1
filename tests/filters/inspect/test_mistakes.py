import pytest

from seshat.filters.inspect.mistakes import misplaced
from seshat.filters.syntax import parse

MESSAGES = [b"<q id='1'><day><low>1</low></day><price>2</price></q>", b"<q><year><low>3</low></year></q>"]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("/price > 1", [("/price", "/q/price")]),
        ("NOT @price > 1 & low = 1", [("@price", "/q/price")]),
        ("low < $day[low = 1]/id", [("day/id", "/q/@id")]),
        ("year/low = 9 | day[low = 9]/low = 1 | day/high = 1 | price = 9 | * INCLUDES 'x'", []),
    ],
)
def test_a_path_that_leads_nowhere_is_named_with_where_its_name_is(query, expected):
    assert list(misplaced([parse(query)], MESSAGES)) == expected
