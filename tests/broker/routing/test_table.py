from seshat.broker.access.grants import UNLIMITED
from seshat.broker.routing.cursor import Cursor
from seshat.filters.batch import Batch
from seshat.overlay.interest import EVERYTHING
from seshat.overlay.stream import Publication
from support.brokers import readings
from support.routing import root_router


def test_a_subscription_that_starts_within_a_batch_gets_only_the_rest_of_it():
    class Names(list):
        def deliver(self, delivery):
            self.extend(map(list, delivery.names()))

    router = root_router()
    cursor = Cursor(router, names := Names(), UNLIMITED)
    cursor.follow()
    router.subscribe(cursor, "early", EVERYTHING, 0)
    router.subscribe(cursor, "late", EVERYTHING, router.position + 4)
    router.table.slicer.slices = lambda messages: [messages]
    router.publish(Publication("t", Batch.of(readings(range(5)))), UNLIMITED, lambda _: None)
    assert names == [["early"]] * 3 + [["early", "late"]] * 2
