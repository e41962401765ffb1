"""A meter stops a run at its deadline, and says which queries the time went to."""

from threading import Timer
from time import monotonic

import pytest

from seshat.filters.batch import Batch
from seshat.filters.index import Index, MatchMeter, OverBudgetError
from seshat.filters.syntax import parse
from support.matching import index_of, selected

pytestmark = pytest.mark.usefixtures("backend")

MANY_VALUES = b"<m last='1'>" + b"".join(b"<v>%d</v>" % n for n in range(3000)) + b"</m>"
COSTLY = " & ".join(f"v NOT LIKE '_{n}_x'" for n in range(20))


@pytest.mark.parametrize("query", [COSTLY, "v NOT MATCHES '^[a-z]+$'", "v NOT INCLUDES '/x.*/'"])
def test_a_run_gives_up_inside_one_message_and_leaves_the_index_whole(query):
    index = index_of(query)
    with pytest.raises(OverBudgetError):
        index.select(Batch.of([MANY_VALUES]), meter=MatchMeter(monotonic()))
    assert selected(index, [b"<v>1</v>", MANY_VALUES]) == {0: [0, 1]}


def test_the_time_goes_to_the_costly_query():
    index, meter = index_of("last = 1", COSTLY, "last > 0"), MatchMeter()
    assert index.select(Batch.of([MANY_VALUES] * 3), meter=meter).keys() == {0, 1, 2}
    assert max(meter.spent, key=meter.spent.get) == 1


def test_the_time_of_a_lookup_goes_to_a_query_below_it(compiled, backend):
    index, meter = index_of("other = 1", "v INCLUDES 'absent'"), MatchMeter()
    assert not index.select(Batch.of([MANY_VALUES] * 3), meter=meter)
    assert meter.spent.keys() == ({1} if backend == "compiled" else set())


def test_runs_that_are_each_too_short_for_a_sample_are_charged_in_the_end():
    index, meter, batch = index_of("a > 1"), MatchMeter(), Batch.of([b"<a>2</a>"])
    for _ in range(2000):
        index.select(batch, meter=meter)
    assert meter.spent.keys() == {0}


def test_another_thread_can_stop_a_run():
    index, meter = Index(), MatchMeter()
    for n in range(2000):
        index.add(parse(f"v NOT LIKE '_{n}_x'"))
    Timer(0.01, setattr, (meter, "deadline", 0)).start()
    with pytest.raises(OverBudgetError):
        index.select(Batch.of([MANY_VALUES] * 300), meter=meter)
