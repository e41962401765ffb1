"""A child broker as a consumer of this one, which it uses as its `Upstream`."""

from array import array
from collections import Counter
from collections.abc import Callable, Iterable

from msgspec.structs import replace

from seshat.filters.scan import bad_messages
from seshat.overlay.ends import Downstream
from seshat.overlay.interest import Interest
from seshat.overlay.link import LinkError
from seshat.overlay.stream import Fetch, Locate, Numbered, Page, Publication, Question, Reach, Receipt

from ..access.grants import Grants
from ..config import Limits
from .cursor import Cursor
from .delivery import Delivery
from .router import Router
from .table import Subscription

# A child stops asking when it hears that the root is out of reach. One that had more under way links again.
MOST_UNASKED = 10_000


class Branch:
    def __init__(self, router: Router, child: Downstream, grants: Grants, limits: Limits) -> None:
        self.cursor = Cursor(router, self, grants)
        self.subscriptions: dict[Interest, Subscription] = {}
        self._repeats: Counter[Interest] = Counter()
        self._unasked = 0
        self._limits = limits
        self._router = router
        self._child = child
        self._sent = router.position  # the pages so far end here
        router.children[self] = None
        router.awaited.add(self.cursor)
        self.reached(router.reach, router.position)

    # What the child asks

    def register(self, interest: Interest) -> None:
        if interest in self.subscriptions:  # queries that this broker cannot read all stand as `*`
            self._repeats[interest] += 1
        elif len(self.subscriptions) < self._limits.interests:
            self.subscriptions[interest] = self._router.subscribe(self.cursor, "", interest, start=0)
        else:
            raise LinkError(f"the child has more queries than limits.interests, {self._limits.interests}")

    def withdraw(self, interest: Interest) -> None:
        if interest not in self.subscriptions:
            raise LinkError("an interest was withdrawn that was not registered")
        if self._repeats[interest]:
            self._repeats[interest] -= 1
        else:
            del self._repeats[interest]
            self._router.unsubscribe([self.subscriptions.pop(interest)])

    def start(self, log: str, position: int) -> None:
        current = self._router.reach.log
        assert current
        self._sent = position if log == current.id else current.start - 1
        self.cursor.seek(self._sent + 1)

    def ask(self, question: Question, then: Callable[[Page], None]) -> None:
        def read(page: Page) -> int:
            wanted: list[Delivery] = []
            last = self._router.replay(page, self.cursor, wanted.append)
            then(Page(page.first, last, [delivery.messages for delivery in wanted]))
            return last

        def answer(page: Page) -> None:
            if isinstance(question, Locate):
                self.beat()  # or what its newest interests missed would later pass for matching nothing
                then(page)
            else:
                then(Page(page.first, page.last, self._router.visible(page.batches, self.cursor.grants)))

        self._unasked = 0 if self._router.reach.connected else self._unasked + 1
        if self._unasked > MOST_UNASKED:
            raise LinkError("too many questions wait for a root that is out of reach")
        if isinstance(question, Fetch):
            self._router.pages.fetch(question.first, read, asker=self)
        else:
            self._router.ask(question, answer, asker=self)

    def submit(self, publication: Publication, then: Callable[[Receipt], None]) -> None:
        """A child is trusted no further than its user: what it sends is checked like any publisher's."""
        batch, limits = publication.batch, self._limits
        if bad := bad_messages(batch, self._router.table.index.names, limits.message_size, limits.depth):
            self._router.counters.rejected += len(bad)
            publication = replace(publication, batch=batch.without(array("I", bad)))
        self._router.publish(
            publication, self.cursor.grants, lambda got: then(replace(got, refused=got.refused + len(bad)))
        )

    def pause(self) -> None:
        self.cursor.hold()

    def resume(self) -> None:
        self.cursor.release()

    def beat(self) -> None:
        if self.cursor.placed and self.cursor.position > self._sent:
            self._send(self.cursor.position)

    def close(self) -> None:
        del self._router.children[self]
        self.cursor.close()
        self._router.drop_questions(self)
        self._router.unsubscribe(self.subscriptions.values())

    # What the router tells

    def reached(self, reach: Reach, position: int) -> None:
        self._child.reached(Reach((*reach.path, self._router.id), reach.log, reach.connected), position)

    def needs(self) -> Iterable[int]:
        return self._child.needs()

    def poll(self) -> None:
        self._child.poll()

    def deliver(self, delivery: Delivery) -> None:
        self._send(delivery.messages.positions[-1], delivery.messages)

    def gap(self, cursor: Cursor, first: int, last: int) -> None:
        if first - 1 > self._sent and first <= last:
            self._send(first - 1)  # or the gap would seem to take in what merely did not match
        self._sent = last
        self._send(last)

    def caught_up(self, cursor: Cursor) -> None:
        pass

    def _send(self, last: int, *batches: Numbered) -> None:
        first, self._sent = self._sent + 1, last
        self._child.receive(Page(first, last, batches))
