from types import SimpleNamespace

from seshat.broker.durable.name import Name
from seshat.broker.durable.store import Record
from support.routing import Reader, publish, root_router


def test_a_name_whose_holder_ends_in_the_middle_of_a_batch_does_not_pass_it():
    router = root_router()
    keeper = SimpleNamespace(moved=lambda name: None, released=lambda name: None)
    record = Record("", "all", "*", False, "*", router.reach.log.id, router.position + 1, None)
    earlier, holder = Reader(router), Reader(router, Name(record, router, keeper))
    earlier.deliver = lambda _: holder.subscriber.close()
    position = publish(router, 1)
    assert holder.subscriber.closed and record.position == position
