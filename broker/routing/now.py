"""Refuses NOW() below a broker of the first release, which does not pass on when a message was accepted."""

from collections.abc import Callable

from seshat.filters.tree import Query, uses_now
from seshat.overlay.link import ENVELOPES
from seshat.overlay.stream import RootStatus

from ..common.errors import BrokerError
from .router import Router


def require_times(status: RootStatus, query: Query) -> None:
    """Raises BrokerError if the query has NOW(), and messages reach this broker without their times."""
    if ENVELOPES in status.lacking and uses_now(query):
        reason = f"the broker {status.lacking[ENVELOPES]} above this one is of a release without NOW()"
        raise BrokerError("refused", reason)


class NowGuard:
    """Ends a client's subscriptions with NOW() if the way to the root comes to lead through such a broker."""

    def __init__(self, router: Router, lose: Callable[[str, BrokerError], None]) -> None:
        self._router = router
        self._lose = lose
        self._queries: dict[str, Query] = {}

    def watch(self, name: str, query: Query) -> None:
        if uses_now(query):
            self._queries[name] = query
            self._router.observers.add(self._check)
        else:
            self.forget(name)

    def forget(self, name: str) -> None:
        if self._queries.pop(name, None) is not None and not self._queries:
            self.close()

    def close(self) -> None:
        self._router.observers.discard(self._check)

    def _check(self) -> None:
        for name, query in list(self._queries.items()):
            try:
                require_times(self._router.root_status, query)
            except BrokerError as error:
                self.forget(name)
                self._lose(name, error)
