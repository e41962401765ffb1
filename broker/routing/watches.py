"""Those subscriptions of one client that follow keys.

Cython compiles this module, with the types in `watches.pxd`.
"""

from collections.abc import Callable, Iterable, Mapping
from functools import partial

from seshat.overlay.interest import Interest

from ..access.grants import Grants
from ..common.errors import BrokerError
from .cursor import RoutedSubscription
from .delivery import Delivery
from .progress import ProgressWatcher
from .router import Router
from .snapshot import SnapshotReader
from .watch import Watch, keyed_topics


class Watches:
    """Passes on their changes, and ends them through `unsubscribe` if the broker can no longer serve them."""

    def __init__(
        self,
        router: Router,
        grants: Grants,
        progress: Mapping[str, ProgressWatcher],
        unsubscribe: Callable[[Iterable[str]], None],
    ) -> None:
        self._router = router
        self._grants = grants
        self._progress = progress
        self._unsubscribe = unsubscribe
        self._by_name: dict[str, Watch] = {}
        # The epochs and the restriction under which each got its messages.
        self._bases: dict[str, object] = {}
        self._snapshots: dict[str, SnapshotReader] = {}

    def add(self, watch: Watch) -> None:
        """Raises BrokerError if the root is known to have no keyed topic for it."""
        if self._router.root_status.connected:
            self._bases[watch.name] = self._basis_of(watch)
        watch.on_failure = partial(self._lose, watch)
        self._by_name[watch.name] = watch
        self._router.observers.add(self._check)

    def subscribe_to_current(
        self, watch: Watch, interest: Interest, then: Callable[[bool], None], *, full: bool
    ) -> RoutedSubscription:
        def confirmed(start: int | None) -> None:
            then(start is not None)
            snapshot.start()

        snapshot = self._snapshots[watch.name] = SnapshotReader(self._router, watch, self._grants, self)
        snapshot.subscription = self._router.subscribe(snapshot.cursor, watch.name, interest)
        snapshot.set_full(full)
        self._router.requests.confirm(confirmed)
        return snapshot.subscription

    def remove(self, name: str) -> None:
        """Forgets a subscription, if it is one of these."""
        self._bases.pop(name, None)
        if (watch := self._by_name.pop(name, None)) and watch.pacer:
            watch.pacer.clear()
        if snapshot := self._snapshots.pop(name, None):
            snapshot.close()
        if not self._by_name:
            self._router.observers.discard(self._check)

    def set_full(self, full: bool, even_live: bool) -> None:
        for watch in self._by_name.values():
            if watch.pacer:
                watch.pacer.set_full(full)
        for snapshot in list(self._snapshots.values()):
            snapshot.set_full(full, even_live)

    def deliver(self, delivery: Delivery) -> Delivery | None:
        """Passes on the hits of these subscriptions, and returns the others."""
        batch, others = delivery.batch, []
        if not batch.changes:
            return delivery
        for hit in delivery.hits:
            serial, name, _ = hit
            if (rows := batch.changes.get(serial)) is None:
                others.append(hit)
            elif (watch := self._by_name.get(name)) is not None:
                if (changes := watch.pick(batch, rows)) is None:
                    continue
                if name in self._progress:
                    self._progress[name].delivered(*changes.span())
                watch.send(changes, rows.entering)
        return Delivery(batch, others) if others else None

    def _basis_of(self, watch: Watch) -> object:
        return keyed_topics(self._router.root_status, watch.topics, self._grants), self._grants.restrict

    def _check(self) -> None:
        """Ends the subscriptions that have lost their keyed topics, and renews snapshots that are void."""
        for name, watch in list(self._by_name.items()) if self._router.root_status.connected else ():
            try:
                basis = self._basis_of(watch)
            except BrokerError as error:
                self._lose(watch, error)
                continue
            if self._bases.get(name, basis) != basis and name in self._snapshots:
                self._snapshots[name].start_again()
            if name in self._by_name:
                self._bases[name] = basis

    def _lose(self, watch: Watch, error: BrokerError) -> None:
        if self._by_name.get(watch.name) is watch:
            self._unsubscribe([watch.name])
            watch.sink.subscription_lost(watch.name, error.code, error.reason)
