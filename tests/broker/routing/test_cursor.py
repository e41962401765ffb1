from seshat.broker.access.grants import UNLIMITED
from seshat.broker.config import Limits
from seshat.broker.routing.cursor import PAGES_AT_ONCE
from seshat.broker.routing.router import Router
from seshat.broker.routing.subscriber import Since, Subscriber
from seshat.filters.index import Index
from seshat.overlay.interest import EVERYTHING
from seshat.overlay.stream import Fetch, LogInfo, Page, Reach
from support.simulation import Clock

HEAD = 100


class SlowRoot:
    def __init__(self):
        self.reads = []

    def register(self, interest):
        pass

    def ask(self, question, then):
        self.reads.append(then) if isinstance(question, Fetch) else then(Page(HEAD + 1, HEAD))


def test_the_replays_of_one_client_read_few_pages_at_once_and_all_catch_up():
    clock = Clock()
    clock.time = lambda: clock.now
    router = Router(clock, Index())
    router.upstream = root = SlowRoot()
    router.reached(Reach(log=LogInfo("log", 1, on_disk=True), connected=True), HEAD)
    subscriber = Subscriber(router, None, UNLIMITED, Limits())
    for name in range(50):
        subscriber.subscribe(str(name), EVERYTHING, Since(position=1), lambda _: None)
    for left in range(50, 0, -1):
        clock.run(1)
        assert len(root.reads) == min(left, PAGES_AT_ONCE)
        root.reads.pop()(Page(1, HEAD))
    assert subscriber.position == HEAD
