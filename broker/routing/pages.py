"""Pages from the root's log. What a reader leaves of one at the end of its turn is kept for its next."""

from collections.abc import Callable

from seshat.overlay.stream import Fetch, Page

MOST_KEPT = 8


class Pages:
    def __init__(self, ask: Callable[[Fetch, Callable[[Page], None], object], None]) -> None:
        self._ask = ask
        self._rests: dict[int, Page] = {}  # by their first position

    def fetch(self, first: int, read: Callable[[Page], int], asker: object = None) -> None:
        """`read` is given the page from `first` on, and returns the last position that it dealt with."""
        rests = self._rests  # as of the question, so that `forget` also reaches a page that is on its way

        def answered(page: Page) -> None:
            if (following := read(page) + 1) <= page.last:
                batches = (messages.between(following, page.last) for messages in page.batches)
                rests[following] = Page(following, page.last, list(filter(None, batches)))
                if len(rests) > MOST_KEPT:
                    del rests[next(iter(rests))]

        if rest := rests.pop(first, None):
            answered(rest)
        else:
            self._ask(Fetch(first), answered, asker)

    def forget(self) -> None:
        """A page holds only what was wanted when it was asked for, and only of the log of that time."""
        self._rests = {}
