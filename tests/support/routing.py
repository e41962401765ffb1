"""A root in memory with its router, on a made-up clock."""

from seshat.broker.access.grants import UNLIMITED
from seshat.broker.config import Limits
from seshat.broker.log import MemoryLog
from seshat.broker.root import Root
from seshat.broker.routing.router import Router
from seshat.broker.routing.subscriber import Subscriber
from seshat.filters.batch import Batch
from seshat.filters.index import Index
from seshat.overlay.envelope import Envelope
from seshat.overlay.interest import EVERYTHING

from .brokers import readings
from .simulation import Clock


class Reader:
    def __init__(self, router, watcher=None, since=None, interest=EVERYTHING, grants=UNLIMITED):
        self.bodies, self.gaps = [], []
        self.subscriber = Subscriber(router, self, grants, Limits().subscriptions)
        self.subscriber.subscribe("all", interest, since, lambda _: None, watcher)

    def deliver(self, delivery):
        self.bodies += delivery.envelope.batch

    def gap(self, name, first, last):
        self.gaps.append((first, last))


def root_router(accept=()):
    clock = Clock()
    clock.time = lambda: clock.now
    router, log = Router(clock, Index(), accept), MemoryLog(1 << 20, 60)
    router.upstream = log._follower = root = Root(router, log, clock)
    root.start()
    return router


def publish(router, number):
    receipts = []
    router.publish(Envelope("t", Batch.of(readings([number]))), UNLIMITED, receipts.append)
    return receipts[0].position
