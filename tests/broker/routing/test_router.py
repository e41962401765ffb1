import pytest

from seshat.filters.index import Index
from support.brokers import readings
from support.routing import Reader, publish, root_router


def fail(*_):
    raise ZeroDivisionError


def test_a_consumer_that_fails_is_reported_and_costs_the_others_nothing():
    router = root_router()
    Reader(router).deliver = fail
    other = Reader(router)
    publish(router, 1), publish(router, 2)
    assert (other.bodies, other.gaps) == (readings([1, 2]), [])
    with pytest.raises(ZeroDivisionError):
        router.scheduler.run(0)


def test_a_batch_that_cannot_be_matched_is_reported_and_shows_as_a_gap():
    router = root_router()
    reader = Reader(router)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Index, "select", fail)
        lost = publish(router, 1)
    publish(router, 2)
    assert (reader.bodies, reader.gaps) == (readings([2]), [(lost, lost)])
    with pytest.raises(ZeroDivisionError):
        router.scheduler.run(0)
