"""One subscription with `ChangeOptions`: it picks the rows that the options ask for, and passes them on.

Cython compiles this module, with the types in `watch.pxd`.
"""

from array import array
from collections.abc import Callable

from seshat.overlay.changes import NO_ROWS, ChangedRows
from seshat.overlay.link import STATE
from seshat.overlay.stream import RootStatus
from seshat.overlay.topics import topic_matches

from ..access.grants import Grants
from ..common.errors import BrokerError
from ..common.scheduler import Scheduler
from .changes import ChangeOptions, Changes, ChangeSink
from .delivery import RoutedBatch
from .pacer import Pacer


class Watch:
    """`max_held` bounds what `--every` may hold back. Past it, `on_failure` is to end the subscription."""

    def __init__(
        self,
        name: str,
        topics: str,
        options: ChangeOptions,
        sink: ChangeSink,
        scheduler: Scheduler,
        max_held: int,
    ) -> None:
        self.name = name
        self.topics = topics
        self.options = options
        self.sink = sink
        self.pacer = Pacer(name, options.every, scheduler, sink.deliver_changes) if options.every else None
        self.on_failure: Callable[[BrokerError], None] | None = None
        self._wants_gone = options.gone or options.current
        self._max_held = max_held

    def pick(self, batch: RoutedBatch, rows: ChangedRows) -> Changes | None:
        messages = rows.entering if self.options.entering else rows.kept
        gone = rows.gone if self._wants_gone else NO_ROWS
        return Changes(self.name, batch, messages, gone) if messages or gone else None

    def send(self, changes: Changes, entering: "array[int]") -> None:
        if not self.pacer:
            self.sink.deliver_changes(changes)
            return
        self.pacer.add(changes, entering)
        if self.pacer.size > self._max_held and self.on_failure:
            reason = f"every would hold back more than limits.pending, {self._max_held} bytes"
            self.on_failure(BrokerError("too-large", reason))


def keyed_topics(status: RootStatus, topics: str, grants: Grants) -> dict[str, int]:
    """Returns the epoch of each keyed topic that a subscription covers. Raises BrokerError for none."""
    if STATE in status.lacking:
        raise BrokerError(
            "refused",
            f"the broker {status.lacking[STATE]} above this one is of a release without current state",
        )
    found = {
        topic: epoch
        for topic, epoch in status.keyed.items()
        if topic_matches(topics, topic) and grants.may_receive(topic)
    }
    if not found:
        which = "no topic" if topics == "*" else f"no topic that matches {topics}"
        raise BrokerError("not-found", f"{which} has a key; set one at the root, under [topics.NAME]")
    return found
