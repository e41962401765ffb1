from seshat.broker.access.grants import UNLIMITED
from seshat.broker.routing.cursor import Cursor
from seshat.broker.routing.subscriber import Since
from seshat.filters.batch import Batch
from seshat.filters.syntax import parse
from seshat.overlay.envelope import Envelope
from seshat.overlay.interest import EVERYTHING, Interest
from support.brokers import readings
from support.routing import Reader, publish, root_router


def test_a_subscription_that_starts_within_a_batch_gets_only_the_rest_of_it():
    class Names(list):
        def deliver(self, delivery):
            self.extend(map(list, delivery.names()))

    router = root_router()
    cursor = Cursor(router, names := Names(), UNLIMITED)
    cursor.follow()
    router.subscribe(cursor, "early", EVERYTHING).activate(0)
    router.subscribe(cursor, "late", EVERYTHING).activate(router.position + 4)
    router.publish(Envelope("t", Batch.of(readings(range(5)))), UNLIMITED, lambda _: None)
    assert names == [["early"]] * 3 + [["early", "late"]] * 2


def test_queries_for_other_topics_do_not_run():
    router = root_router()
    others = [Reader(router, interest=Interest(glob, parse("n >= 0"))) for glob in ("u", "u.*", "*.u", "t?")]
    reader = Reader(router, interest=Interest("t*", parse("n >= 0")))
    publish(router, 1)
    assert (reader.bodies, router.index.candidates) == (readings([1]), 1)
    assert not any(other.bodies for other in others)


def test_a_replay_runs_only_its_own_queries():
    router = root_router()
    publish(router, 1)
    for n in range(20):
        Reader(router, interest=Interest("*", parse(f"n < {100 + n}")))
    reader = Reader(router, since=Since(), interest=Interest("*", parse("n = 1")))
    router.scheduler.run(0)
    assert (reader.bodies, router.index.candidates) == (readings([1]), 1)
