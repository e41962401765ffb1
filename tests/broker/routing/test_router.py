import pytest

from seshat.broker.routing.fan_out import fan_out
from seshat.broker.routing.subscriber import Since
from seshat.filters.index import Index
from support.brokers import readings
from support.routing import Reader, publish, root_router


def fail(*_):
    raise ZeroDivisionError


def test_a_delivery_that_fails_is_reported_and_is_a_gap_for_that_consumer_alone():
    router = root_router()
    failing, other = Reader(router), Reader(router)
    failing.deliver = fail
    first, second = publish(router, 1), publish(router, 2)
    assert failing.gaps == [(first, first), (second, second)]
    assert (other.bodies, other.gaps) == (readings([1, 2]), [])
    with pytest.raises(ZeroDivisionError):
        router.scheduler.run(0)


def test_a_batch_that_cannot_be_matched_is_reported_and_shows_as_a_gap():
    router = root_router()
    reader = Reader(router)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Index, "select", fail)
        lost = publish(router, 1)
    assert reader.gaps == [(lost, lost)]
    publish(router, 2)
    assert (reader.bodies, reader.gaps) == (readings([2]), [(lost, lost)])
    with pytest.raises(ZeroDivisionError):
        router.scheduler.run(0)


def test_a_batch_whose_matches_cannot_be_handed_out_is_reported_and_shows_as_a_gap():
    router = root_router()
    reader = Reader(router)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(type(reader.subscriber.grants), "may_receive", fail)
        lost = publish(router, 1)
    publish(router, 2)
    assert (reader.bodies, reader.gaps) == (readings([2]), [(lost, lost)])
    with pytest.raises(ZeroDivisionError):
        router.scheduler.run(0)


def test_a_page_that_cannot_be_replayed_is_a_gap_and_the_reader_goes_on():
    router = root_router()
    lost = publish(router, 1)
    reader = Reader(router, since=Since(lost))
    with pytest.MonkeyPatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Index, "select", fail)
        router.scheduler.run(0)
    publish(router, 2)
    assert (reader.bodies, reader.gaps) == (readings([2]), [(lost, lost)])


def test_a_replay_looks_only_at_its_own_subscription_when_a_crowd_replays_the_same_query(monkeypatch):
    def counting(batch, matches, replaying):
        looked_at.extend(len(matches.subscriptions[handle]) for handle in matches.indices)
        return fan_out(batch, matches, replaying)

    router, looked_at = root_router(), []
    since = Since(publish(router, 1))
    readers = [Reader(router, since=since) for _ in range(200)]
    monkeypatch.setattr("seshat.broker.routing.replay.fan_out", counting)
    router.scheduler.run(0)
    assert [reader.bodies for reader in readers] == [readings([1])] * 200
    assert looked_at == [1] * 200
