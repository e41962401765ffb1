"""The queue in front of the root's log.

One append runs at a time, and it takes all that has queued meanwhile, so a log on disk commits in groups.
"""

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from time import monotonic, time

from seshat.overlay.envelope import Envelope
from seshat.overlay.stream import BatchReceipt, Downstream

from ..common.scheduler import Scheduler, report_failure
from ..log import Log, OvertakenError, StorageError, cost_of
from ..state import CurrentState, StateDraft
from .receipts import Receipts, receipt_for
from .unique import RecentKeys

GROUP_SIZE = 4 << 20
LINK_TIMEOUT = 10.0  # how long publishers wait for a link that needs what they would evict
RECHECK_INTERVAL = 0.01


class Submission:
    """An envelope that waits to be appended. `keys` are those of its messages, for `unique`."""

    def __init__(
        self, envelope: Envelope, then: Callable[[BatchReceipt], None], keys: Sequence[bytes | None]
    ) -> None:
        self.envelope = envelope
        self.then = then
        self.keys = keys
        self.since = monotonic()
        self.outcome: Envelope | BatchReceipt = envelope  # what the log stores of it, or its earlier receipt


class Appender:
    """Drops repeats from what is submitted, adds the changes of current state, and appends it to the log."""

    def __init__(
        self,
        downstream: Downstream,
        log: Log,
        scheduler: Scheduler,
        unique: Mapping[str, RecentKeys],
        state: CurrentState,
        receipts: Receipts,
    ) -> None:
        self.paused = False
        self.receipts = receipts
        self._downstream = downstream
        self._log = log
        self._scheduler = scheduler
        self._unique = unique
        self._state = state
        self._queue: deque[Submission] = deque()
        self._group: list[Submission] = []  # what is being appended
        self._draft: StateDraft | None = None  # and its changes to current state
        self._busy = False  # appending, or waiting for a link
        self._draining = False
        self._waiting_since: float | None = None
        self._given_up = 0  # nobody waits any more for a link that needs this position, or an earlier one

    def submit(self, envelope: Envelope, then: Callable[[BatchReceipt], None]) -> None:
        recent = self._unique.get(envelope.topic)
        keys = recent.maker.keys_of(envelope.batch) if recent else ()
        self._queue.append(Submission(envelope, then, keys))
        self._drain_queue()

    def pause(self) -> None:
        self.paused = True

    def resume(self) -> None:
        self.paused = False
        self._scheduler.call_soon(self._drain_queue)

    def _drain_queue(self) -> None:
        if self._draining:  # a log in memory calls back from within `append`
            return
        self._draining = True
        try:
            while self._queue and not (self._busy or self.paused):
                self._busy = True
                self._group = self._next_group()
                if self._group:
                    self._append()
                else:
                    self._downstream.poll()
                    self._scheduler.call_later(RECHECK_INTERVAL, self._continue)
        finally:
            self._draining = False

    def _continue(self) -> None:
        self._busy = False
        self._drain_queue()

    def _next_group(self) -> list[Submission]:
        """Takes from the queue what can be appended without evicting anything that a link still needs."""
        group: list[Submission] = []
        tickets, size, needed = set(), 0, self._first_needed()
        while self._queue and size < GROUP_SIZE:
            submission = self._queue[0]
            envelope = submission.envelope
            if group or needed or len(self._queue) > 1:
                size += cost_of(envelope)
            # A link that is up to date may still fall behind within this group.
            if (group or needed) and self._log.would_evict(needed or self._log.head + 1, size):
                if not group:
                    self._wait_for(needed)
                break
            if ticket := envelope.ticket:
                if ticket in tickets:  # it came by two ways at once: the second gets the receipt of the first
                    break
                tickets.add(ticket)
            group.append(self._queue.popleft())
            self._waiting_since = None
        return group

    def _first_needed(self) -> int:
        """Returns the first position in the log that a link or a saved query still needs, or 0."""
        needs = self._downstream.needs()
        if not needs:
            return 0
        lost, head = max(self._log.first - 1, self._given_up), self._log.head
        first = head + 1
        for position in needs:
            if lost < position < first:
                first = position
        return first if first <= head else 0

    def _wait_for(self, needed: int) -> None:
        """Notes that publishers are waiting. After the timeout, each link in the way is given up in turn."""
        now = self._scheduler.time()
        if self._waiting_since is None:
            self._waiting_since = now
        if now - self._waiting_since >= LINK_TIMEOUT:
            self._given_up = needed

    def _append(self) -> None:
        try:
            envelopes = self._prepare_group()
        except Exception as error:  # the publishers must still be answered, and the queue go on
            report_failure(self._scheduler, error)
            self._appended(StorageError(f"the root could not prepare the messages: {error!r}"))
            return
        if envelopes:
            self._log.append(envelopes, self._group[0].since, self._appended)
        else:
            self._appended(None)

    def _prepare_group(self) -> list[Envelope]:
        """Returns the envelopes that the log is to store for the group."""
        pending: dict[str, set[bytes]] = {}
        draft = self._draft = StateDraft(self._state) if self._state.topics or self._state.rules else None
        envelopes = draft.upkeep(self._log.head, on_disk=self._log.info.on_disk) if draft else []
        for submission in self._group:
            submission.outcome = outcome = self._prepare(submission, pending, draft)
            # An emptied envelope is stored if it has a ticket, so that its receipt can be given again.
            if isinstance(outcome, Envelope) and (outcome or outcome.ticket):
                envelopes.append(outcome)
        return envelopes

    def _prepare(
        self, submission: Submission, pending: dict[str, set[bytes]], draft: StateDraft | None
    ) -> Envelope | BatchReceipt:
        """Returns what the log is to store of a submission, or its receipt if it has been stored before."""
        envelope = submission.envelope
        if known := envelope.ticket and self.receipts.find(envelope.ticket):
            return known
        if submission.keys and (recent := self._unique.get(envelope.topic)):  # a reload may have removed it
            envelope = recent.drop_repeats(
                envelope, submission.keys, pending.setdefault(envelope.topic, set()), time()
            )
        if draft:
            envelope, refused = draft.add(envelope)
            if refused and envelope.unique_keys:
                self._unique[envelope.topic].take_back(envelope, refused, pending[envelope.topic])
        return envelope

    def _appended(self, error: StorageError | None) -> None:
        group, draft, self._group, self._draft = self._group, self._draft, [], None
        if draft and not error:
            draft.committed()
        if isinstance(error, OvertakenError):
            self._queue.extendleft(reversed(group))
        else:
            for submission in group:
                outcome = submission.outcome
                if isinstance(outcome, Envelope):  # repeats fail too if the append of their originals does
                    outcome = BatchReceipt(failure=str(error)) if error else receipt_for(outcome)
                submission.then(outcome)
        self._continue()
