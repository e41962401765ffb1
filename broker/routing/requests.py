"""A broker's requests to the root. While it is not connected, they wait here and can be cancelled."""

import asyncio
from collections.abc import Callable
from functools import partial
from itertools import chain
from typing import TypeVar

from seshat.overlay.stream import Fetch, Locate, Page, RootRequest

from ..common.scheduler import Scheduler, report_failure

MAX_OPEN_FETCHES = 4  # so that a crowd of replays takes bounded memory, and leaves time for everybody else
MAX_KEPT_PAGES = 8
NEXT_POSITION = Locate()

T = TypeVar("T")

PageReader = Callable[[Page], int]  # returns the last position that it has used
OnConfirmation = Callable[[int | None], None]


class RootRequests:
    """Sends requests through `send`. The `owner` of a request is any object by which it can be cancelled.

    `in_turn` passes a page on after all that the router has received so far.
    """

    def __init__(
        self,
        scheduler: Scheduler,
        send: Callable[[RootRequest, Callable[[Page], None]], None],
        in_turn: Callable[[Callable[[Page], None], Page], None],
    ) -> None:
        self._scheduler = scheduler
        self._send = send
        self._in_turn = in_turn
        self._connected = False
        self._unsent: dict[object, list[Callable[[], None]]] = {}  # by owner
        self._confirming: dict[object, list[OnConfirmation]] = {}  # by the request that they await
        self._to_confirm: list[OnConfirmation] = []  # these will share the next request
        self._fetches: dict[object, dict[PageReader, int]] = {}  # by owner, in the order of their turns
        self._open_fetches = 0
        self._unread: dict[int, Page] = {}  # what readers have left of their pages, by its first position

    def request(self, request: RootRequest, then: Callable[[Page], None], owner: object = None) -> None:
        if self._connected:
            self._request_confirmation()  # so that answers come in the order of the calls
            self._send(request, then)
        else:
            self._unsent.setdefault(owner, []).append(partial(self._send, request, then))

    def confirm(self, then: OnConfirmation) -> None:
        """Calls back with the position from which the root serves all subscriptions made so far.

        It calls back with None instead if the broker is not connected to the root, or loses it meanwhile.
        Calls that come while one request is on its way share the next.
        """
        if not self._connected:
            then(None)
            return
        self._to_confirm.append(then)
        if not self._confirming:
            self._request_confirmation()

    def fetch(self, owner: object, first: int, read: PageReader) -> None:
        """Gives `read` the page of the log from `first` on, in a later iteration of the event loop."""
        self._fetches.setdefault(owner, {})[read] = first
        self._scheduler.call_soon(self._start_fetches)

    def cancel_fetch(self, owner: object, read: PageReader) -> bool:
        """Cancels a fetch, and returns True, unless it has been sent already."""
        if read not in (waiting := self._fetches.get(owner, {})):
            return False
        del waiting[read]
        if not waiting:
            del self._fetches[owner]
        return True

    def cancel(self, owner: object) -> None:
        """Cancels an owner's requests that have not been sent. The others are still answered."""
        self._unsent.pop(owner, None)
        self._fetches.pop(owner, None)

    def forget_pages(self) -> None:
        """Drops the kept pages. Each holds only what was wanted when it was fetched, from the log of then."""
        self._unread = {}

    def set_connected(self, connected: bool) -> None:
        self._connected = connected
        if connected:
            unsent, self._unsent = self._unsent, {}
            for send in chain.from_iterable(unsent.values()):
                send()
            self._start_fetches()
        else:
            waiting = [*chain.from_iterable(self._confirming.values()), *self._to_confirm]
            self._confirming, self._to_confirm = {}, []
            self._call_back(waiting, None)

    def _request_confirmation(self) -> None:
        if self._to_confirm:
            key = object()
            self._confirming[key], self._to_confirm = self._to_confirm, []
            self._send(NEXT_POSITION, partial(self._confirmed, key))

    def _confirmed(self, key: object, answer: Page) -> None:
        self._call_back(self._confirming.pop(key, []), answer.first)
        self._request_confirmation()

    def _call_back(self, waiting: list[OnConfirmation], position: int | None) -> None:
        for then in waiting:
            try:
                then(position)
            except Exception as error:  # the others belong to other clients, which must still be answered
                report_failure(self._scheduler, error)

    def _start_fetches(self) -> None:
        while self._connected and self._fetches and self._open_fetches < MAX_OPEN_FETCHES:
            owner, waiting = next(iter(self._fetches.items()))
            read, first = next(iter(waiting.items()))
            del self._fetches[owner], waiting[read]
            if waiting:
                self._fetches[owner] = waiting
            self._open_fetches += 1
            # It gets today's dictionary, so that `forget_pages` also reaches a page that is on its way.
            fetched = partial(self._fetched, read, self._unread)
            if page := self._unread.pop(first, None):
                self._in_turn(fetched, page)
            else:
                self._send(Fetch(first), fetched)

    def _fetched(self, read: PageReader, unread: dict[int, Page], page: Page) -> None:
        self._scheduler.call_soon(self._end_fetch)
        if (following := read(page) + 1) <= page.last:
            rest = (envelope.between(following, page.last) for envelope in page.envelopes)
            unread[following] = Page(following, page.last, list(filter(None, rest)))
            if len(unread) > MAX_KEPT_PAGES:
                del unread[next(iter(unread))]

    def _end_fetch(self) -> None:
        self._open_fetches -= 1
        self._start_fetches()


def awaitable(call: Callable[[Callable[[T], None]], None]) -> asyncio.Future[T]:
    """Makes a call that takes a callback, and returns a future of what the callback is given."""
    future: asyncio.Future[T] = asyncio.get_running_loop().create_future()
    call(lambda result: None if future.done() else future.set_result(result))
    return future
