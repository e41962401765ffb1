import pytest

from seshat.broker.durable.name import GAP_READ_TIME, DurableName, DurableRecord, NameHolder
from seshat.overlay.stream import LogInfo, Page, RootStatus
from support.brokers import readings
from support.routing import Reader, publish, root_router


def name_for(record, router):
    return DurableName(record, router, on_move=lambda name: None, on_release=lambda name: None)


def test_a_name_whose_holder_ends_in_the_middle_of_a_batch_does_not_pass_it():
    router = root_router()
    record = DurableRecord("", "all", "*", False, "*", router.root_status.log.id, router.position + 1, None)
    earlier, holder = Reader(router), Reader(router, name_for(record, router))
    earlier.deliver = lambda _: holder.subscriber.close()
    position = publish(router, 1)
    assert holder.subscriber.closed and record.position == position


def connect(name, router):
    """A holder that has been sent what there is, and whose name has had the chance to move on."""
    reader = Reader(router, name, name.since)
    name.holder = NameHolder(reader.subscriber, None)
    router.scheduler.run(1)
    name.skip_unmatched()
    return reader


def visit(name, router):
    reader = connect(name, router)
    reader.subscriber.close()
    return len(reader.gaps), reader.bodies


@pytest.fixture(params=["evicted", "in an older log", "in a newer log"])
def behind_a_gap(request):
    router = root_router()
    log = router.root_status.log
    position = {
        "evicted": (log.id, log.start - 5),
        "in an older log": ("other", log.start - 5),
        "in a newer log": ("other", log.start + 5000),
    }[request.param]
    return name_for(DurableRecord("", "all", "*", False, "*", *position, None), router), router


def test_a_gap_is_told_again_until_a_message_after_it_is_acknowledged(behind_a_gap):
    name, router = behind_a_gap
    position = publish(router, 1)
    reader = connect(name, router)
    router.scheduler.run(2 * GAP_READ_TIME)
    name.skip_unmatched()
    reader.subscriber.close()
    assert visit(name, router) == (1, readings([1]))
    name.advance(position + 1)
    assert visit(name, router) == (0, [])


def test_with_no_message_after_it_a_gap_is_told_again_until_a_holder_has_had_time_to_read(behind_a_gap):
    name, router = behind_a_gap
    assert [visit(name, router) for _ in range(2)] == [(1, [])] * 2
    reader = connect(name, router)
    router.scheduler.run(GAP_READ_TIME)
    name.skip_unmatched()
    reader.subscriber.close()
    assert visit(name, router) == (0, [])


@pytest.mark.parametrize("step", [5000, -5000])
def test_a_new_log_under_a_holder_is_told_again_to_the_next(step):
    router = root_router()
    log = router.root_status.log
    other = LogInfo("other", log.start + step, on_disk=False)
    name = name_for(DurableRecord("", "all", "*", False, "*", other.id, other.start, None), router)
    root, router.upstream.request = router.upstream, lambda _, then: then(Page(other.start, other.start - 1))
    router.root_changed(RootStatus(log=other, connected=True), other.start - 1)
    first = connect(name, router)
    del root.request
    root.start()
    name.skip_unmatched()
    first.subscriber.close()
    assert (len(first.gaps), visit(name, router)) == (1, (1, []))
