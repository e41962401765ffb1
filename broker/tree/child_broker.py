"""One child as its parent's router sees it: a cursor with the child's interests, and a publisher."""

import zlib
from collections.abc import Callable, Iterator
from functools import partial

from msgspec.structs import replace

from seshat.filters.batch import bad_messages
from seshat.filters.syntax import encode
from seshat.filters.tree import ALWAYS
from seshat.overlay.envelope import Envelope
from seshat.overlay.interest import Interest
from seshat.overlay.link import LinkError
from seshat.overlay.stream import BatchReceipt, Downstream, Fetch, Locate, Page, RootRequest, RootStatus

from ..access.grants import Grants
from ..config import Limits
from ..routing.admission import failed_answer
from ..routing.cursor import Cursor
from ..routing.delivery import Delivery
from ..routing.router import Router
from .child_interests import ChildInterests
from .child_stream import ChildStream, envelope_of

# A child stops sending requests when it hears that the root is gone. One that had more in flight links again.
MAX_UNSENT_REQUESTS = 10_000


class ChildBroker:
    """Serves one link: it is the `ChildHandler` that the link calls."""

    def __init__(self, router: Router, link: Downstream, grants: Grants, limits: Limits) -> None:
        self._stream = ChildStream(link, router.position)
        self.cursor = Cursor(router, self._stream, grants, kind="link")
        self.cursor.is_link = True
        self.interests = ChildInterests(router, self.cursor, limits.interests)
        self._unsent_requests = 0
        self._limits = limits
        self._router = router
        self._link = link
        self.needs, self.poll = link.needs, link.poll  # the router's questions go straight to the link
        router.children[self] = None
        router.retaining.add(self.cursor)
        self.root_changed(router.root_status, router.position)

    # Calls from the link

    def prepare(self, read: Callable[[], Interest], then: Callable[[Interest | Exception], None]) -> None:
        def decoded(outcome: Interest | Exception) -> None:
            if isinstance(outcome, Exception):
                then(outcome)
            else:
                self._router.prepare(self.cursor.grants, outcome, lambda _: then(outcome))

        self._router.scheduler.call_in_thread(read, decoded)

    def register(self, interest: Interest) -> None:
        self.interests.register(interest)

    def withdraw(self, interest: Interest) -> None:
        self.interests.withdraw(interest)

    def start(self, log: str, position: int) -> None:
        current = self._router.root_status.log
        assert current
        self._stream.sent = position if log == current.id else current.start - 1
        self.cursor.seek(self._stream.sent + 1)

    def request(self, request: RootRequest, then: Callable[[Page], None]) -> None:
        router = self._router

        def answered(page: Page) -> None:
            if isinstance(request, Locate):
                # Otherwise a later page would cover positions that were matched without its newest interests.
                self.send_position()
                then(page)
            else:
                router.admission.restrict(page, self.cursor.grants, partial(restricted, page))

        def restricted(page: Page, visible: list[Envelope] | Exception) -> None:
            if isinstance(visible, Exception):
                router.report_failure(visible)
                then(failed_answer(request, page))
            else:
                then(Page(page.first, page.last, visible))

        self._unsent_requests = 0 if router.root_status.connected else self._unsent_requests + 1
        if self._unsent_requests > MAX_UNSENT_REQUESTS:
            raise LinkError("too many requests are waiting for a connection to the root")
        if isinstance(request, Fetch):
            router.requests.fetch(self, request.first, partial(self._answer_fetch, then))
        else:
            router.requests.request(request, answered, owner=self)

    def submit(self, envelope: Envelope, then: Callable[[BatchReceipt], None]) -> None:
        """Publishes a batch. A child is trusted no further than its user, so it is checked like any other."""
        router, limits = self._router, self._limits
        if bad := bad_messages(envelope.batch, router.index.names, limits.message_size, limits.depth):
            router.counters.rejected += len(bad)
            envelope = envelope.without(bad)
        count = len(bad)
        router.publish(
            envelope, self.cursor.grants, lambda got: then(replace(got, refused=got.refused + count))
        )

    def pause(self) -> None:
        self.cursor.hold()

    def resume(self) -> None:
        self.cursor.release()

    def send_position(self) -> None:
        if self.cursor.started:
            self._stream.advance(self.cursor.position)

    def close(self) -> None:
        del self._router.children[self]
        self.cursor.close()
        self._router.requests.cancel(self)
        self.interests.close()

    # Calls from the router

    def root_changed(self, status: RootStatus, position: int) -> None:
        # What this broker hides is part of each epoch, as state seen through other filters is another state.
        grants, filters = self.cursor.grants, [*self._router.admission.accept]
        filters += [] if grants.restrict == ALWAYS else [grants.restrict]
        hidden = b"".join(map(encode, filters))
        keyed = {
            topic: zlib.crc32(hidden, epoch)
            for topic, epoch in status.keyed.items()
            if grants.may_receive(topic)
        }
        granted = status.granted + (() if "*" in grants.subscribe else ((grants.user, grants.subscribe),))
        path = (*status.path, self._router.id)
        self._link.root_changed(replace(status, path=path, keyed=keyed, granted=granted), position)

    def _answer_fetch(self, then: Callable[[Page], None], page: Page) -> int:
        """Answers with what the start of a page holds for the child, as a `PageReader`."""
        wanted: list[Delivery] = []
        reached = page.last

        def answer(steps: Iterator[int]) -> None:
            nonlocal reached
            try:
                *_, reached = steps
                result = Page(page.first, reached, [envelope_of(delivery) for delivery in wanted])
            except Exception as error:
                self._router.report_failure(error)
                result = Page(page.last + 1, reached := page.last)  # a gap
            then(result)

        self._router.replayer.read_page(page, self.cursor, answer, wanted.append)
        return reached
