"""The top of the tree: the `Upstream` that appends to the log.

One append runs at a time, and it takes all that has queued meanwhile, so a log on disk commits in groups.
Only what the log has committed is delivered.
"""

import asyncio
import time
from collections import defaultdict, deque
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import assert_never

import msgspec

from seshat.filters.batch import Batch
from seshat.filters.index import Index
from seshat.overlay.changes import message_count, published
from seshat.overlay.envelope import Envelope, Ticket
from seshat.overlay.interest import Interest
from seshat.overlay.stream import (
    BatchReceipt,
    Downstream,
    Fetch,
    Locate,
    Page,
    RootRequest,
    RootStatus,
    Sample,
    Snapshot,
)

from ..common.logger import logger
from ..common.scheduler import Scheduler
from ..config import Config
from ..log import Log, OvertakenError, StorageError, cost_of
from ..state import CurrentState, Snapshots, StateDraft
from .receipts import Receipts
from .samples import Samples
from .unique import KeyBucket, RecentKeys

GROUP_SIZE = 4 << 20
LINK_TIMEOUT = 10.0  # how long publishers wait for a link that needs what they would evict
RECHECK_INTERVAL = 0.01
SAMPLE_TIMEOUT = 5.0
UPKEEP_INTERVAL = 0.2  # between two looks for messages that have expired


class Submission(msgspec.Struct):
    """An envelope that waits to be appended."""

    envelope: Envelope
    then: Callable[[BatchReceipt], None]
    keys: Sequence[bytes | None]  # for `unique`
    since: float


class RootCheckpoint(msgspec.Struct):
    """What a root would need the whole log to learn again. It is a stored format."""

    receipts: list[tuple[Ticket, BatchReceipt]]
    keys: dict[str, list[KeyBucket]]
    samples: dict[str, int]
    state_from: int | None = None


class Root:
    """The `Upstream` of a broker without a parent, and the `Follower` of its log."""

    def __init__(
        self,
        downstream: Downstream,
        log: Log,
        scheduler: Scheduler,
        unique: Mapping[str, RecentKeys] = {},
        state: CurrentState | None = None,
    ) -> None:
        self.log = log
        self.state = state or CurrentState(Config(), Index(), logger.warning)
        self._snapshots = Snapshots(self.state, scheduler)
        self._ticking = self._upkeep_queued = False
        self._status = RootStatus()
        self.paused = False
        self._unique = unique
        self._downstream = downstream
        self._scheduler = scheduler
        self._receipts = Receipts()
        self._samples = Samples()
        self._sample_starts: dict[str, int] = {}  # by topic, from the checkpoint
        self._started = False
        self._queue: deque[Submission] = deque()
        self._busy = False  # appending, or waiting for a link
        self._draining = False
        self._waiting_since: float | None = None
        self._given_up = 0  # nobody waits any more for a link that needs this position, or an earlier one

    async def open(self) -> None:
        await self.log.open(self)
        await self._read_samples()
        if self.state.compare_settings():  # or the first subscribers would be reset at once
            stored: asyncio.Future[BatchReceipt] = asyncio.get_running_loop().create_future()
            self._queue_upkeep(stored.set_result)
            await stored
        self.start()

    def start(self) -> None:
        """Starts the stream, once the log has been opened with this root as its follower."""
        self._started = True
        self.apply_keys()

    def apply_keys(self) -> None:
        """Starts the state of a topic afresh if the settings give it another key than the log has."""
        has_state = self.state.compare_settings() or self.state.topics
        self._report_status()
        if has_state and not self._ticking:
            self._ticking = True
            self._tick()

    # As an Upstream

    def register(self, interest: Interest) -> None:
        """Does nothing: the root has every message already."""

    def withdraw(self, interest: Interest) -> None:
        pass

    def request(self, request: RootRequest, then: Callable[[Page], None]) -> None:
        head = self.log.head
        match request:
            case Locate(moment):  # the requester may know of positions that another root assigned just now
                self.log.refresh(partial(self._locate, moment, lambda first: then(Page(first, first - 1))))
            case Fetch(first):
                self.log.read(first, then)
            case Sample(after):
                then(Page(head + 1, head, self._samples.sample() if head != after else ()))
            case Snapshot(after=None):
                self.log.refresh(lambda: then(self._snapshots.open(request, self.log.head)))
            case Snapshot():
                self._snapshots.read(request, then)
            case _:
                assert_never(request)

    def submit(self, envelope: Envelope, then: Callable[[BatchReceipt], None]) -> None:
        recent = self._unique.get(envelope.topic)
        keys = recent.maker.keys_of(envelope.batch) if recent else ()
        self._queue.append(Submission(envelope, then, keys, time.monotonic()))
        self._drain_queue()

    def pause(self) -> None:
        self.paused = True

    def resume(self) -> None:
        self.paused = False
        self._scheduler.call_soon(self._drain_queue)

    # As the log's Follower

    def checkpoint(self) -> bytes:
        keys = {topic: list(recent.buckets) for topic, recent in self._unique.items()}
        samples = self._samples.starts() if self._started else self._sample_starts | self._samples.starts()
        return msgspec.msgpack.encode(RootCheckpoint(list(self._receipts), keys, samples, self.state_from()))

    def restore(self, checkpoint: bytes) -> None:
        restored = msgspec.msgpack.decode(checkpoint, type=RootCheckpoint)
        self._receipts, self._sample_starts = Receipts(), restored.samples
        for ticket, receipt in restored.receipts:
            self._receipts.record(ticket, receipt)
        for topic, recent in self._unique.items():
            recent.restore(restored.keys.get(topic, ()))
        self._snapshots.drop_all()
        self.state.clear(restored.state_from)

    def state_from(self) -> int | None:
        return self.state.stored_from

    def recall(self, envelope: Envelope) -> None:
        self.state.apply(envelope)

    def passed(self, position: int, *, lost: bool) -> None:
        if self._started:
            self._downstream.receive(Page((position if lost else self._downstream.received) + 1, position))

    def committed(self, envelope: Envelope) -> None:
        if envelope.ticket:
            self._receipts.record(envelope.ticket, _receipt_for(envelope))
        if envelope.unique_keys and (recent := self._unique.get(envelope.topic)):
            recent.add(envelope.unique_keys, envelope.time)
        if envelope.columns or envelope.state_copy or self.state.topics:
            self.state.apply(envelope)
            if envelope.state_copy and self._started:
                self._report_status()
        if envelope.positions:
            if messages := published(envelope):
                self._samples.add(messages)
            if self._started:
                self._downstream.receive(
                    Page(self._downstream.received + 1, envelope.positions[-1], [envelope])
                )

    async def _read_samples(self) -> None:
        """Reads a little of each topic from the log, so that its fields are known after a restart."""
        loop = asyncio.get_running_loop()
        deadline = loop.time() + SAMPLE_TIMEOUT
        for topic, position in self._sample_starts.items():
            page: asyncio.Future[Page] = loop.create_future()
            self.log.read(position, page.set_result)
            if not (await asyncio.wait([page], timeout=max(0, deadline - loop.time())))[0]:
                return
            found = (published(each) for each in page.result().envelopes if each.topic == topic)
            self._samples.restore(filter(None, found))

    def _report_status(self) -> None:
        status = RootStatus(log=self.log.info, connected=True, keyed=self.state.epochs)
        if status != self._status:
            self._status = status
            self._downstream.root_changed(status, self.log.head)

    def _locate(self, moment: float | None, then: Callable[[int], None]) -> None:
        if moment is None:
            then(self.log.head + 1)
        else:
            self.log.locate(moment, then)

    # Current state

    def _tick(self) -> None:
        self._scheduler.call_later(UPKEEP_INTERVAL, self._tick)
        self._snapshots.drop_unwanted()
        self._keep_up()

    def _keep_up(self) -> None:
        if not self._upkeep_queued and self.state.needs_upkeep(on_disk=self.log.info.on_disk):
            self._upkeep_queued = True
            self._queue_upkeep(self._kept_up)

    def _kept_up(self, receipt: BatchReceipt) -> None:
        self._upkeep_queued = False
        if not receipt.failure:
            self._scheduler.call_soon(self._keep_up)

    def _queue_upkeep(self, then: Callable[[BatchReceipt], None]) -> None:
        """Causes an append, as each append begins with the expiries and copies of state that are due."""
        self._queue.append(Submission(Envelope("", Batch.of(())), then, (), time.monotonic()))
        self._drain_queue()

    # Appending

    def _drain_queue(self) -> None:
        if self._draining:  # a log in memory calls back from within `append`
            return
        self._draining = True
        try:
            while self._queue and not (self._busy or self.paused):
                self._busy = True
                if group := self._next_group():
                    self._append(group)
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
        tickets, size = set(), 0
        head = self.log.head  # a link that is up to date may still fall behind within this group
        lost = max(self.log.first - 1, self._given_up)
        needed = min((at for at in self._downstream.needs() if at > lost), default=head + 1)
        while self._queue and size < GROUP_SIZE:
            envelope = self._queue[0].envelope
            size += cost_of(envelope)
            if (group or needed <= head) and self.log.would_evict(needed, size):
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

    def _wait_for(self, needed: int) -> None:
        """Notes that publishers are waiting. After the timeout, each link in the way is given up in turn."""
        now = self._scheduler.time()
        if self._waiting_since is None:
            self._waiting_since = now
        if now - self._waiting_since >= LINK_TIMEOUT:
            self._given_up = needed

    def _append(self, group: list[Submission]) -> None:
        pending: dict[str, set[bytes]] = defaultdict(set)
        draft = StateDraft(self.state) if self.state.topics or self.state.rules else None
        envelopes = draft.upkeep(self.log.head, on_disk=self.log.info.on_disk) if draft else []
        outcomes = [self._prepare(submission, pending, draft) for submission in group]
        # An emptied envelope is stored if it has a ticket, so that its receipt can be given again.
        envelopes += [each for each in outcomes if isinstance(each, Envelope) and (each.ticket or each)]
        if envelopes:
            self.log.append(envelopes, group[0].since, partial(self._appended, group, outcomes, draft))
        else:
            self._appended(group, outcomes, draft, None)

    def _prepare(
        self, submission: Submission, pending: dict[str, set[bytes]], draft: StateDraft | None
    ) -> Envelope | BatchReceipt:
        """Returns what the log is to store of a submission, or its receipt if it has been stored before."""
        envelope = submission.envelope
        if known := envelope.ticket and self._receipts.find(envelope.ticket):
            return known
        if submission.keys and (recent := self._unique.get(envelope.topic)):  # a reload may have removed it
            envelope = recent.drop_repeats(envelope, submission.keys, pending[envelope.topic], time.time())
        if draft:
            envelope, refused = draft.add(envelope)
            if refused and envelope.unique_keys:
                self._unique[envelope.topic].take_back(envelope, refused, pending[envelope.topic])
        return envelope

    def _appended(
        self,
        group: list[Submission],
        outcomes: list[Envelope | BatchReceipt],
        draft: StateDraft | None,
        error: StorageError | None,
    ) -> None:
        if draft and not error:
            draft.committed()
        if isinstance(error, OvertakenError):
            self._queue.extendleft(reversed(group))
        else:
            for submission, outcome in zip(group, outcomes, strict=True):
                if isinstance(outcome, Envelope):  # repeats fail too if the append of their originals does
                    outcome = BatchReceipt(failure=str(error)) if error else _receipt_for(outcome)
                submission.then(outcome)
        self._continue()


def _receipt_for(envelope: Envelope) -> BatchReceipt:
    positions, refusal = envelope.positions, envelope.refusal
    accepted, last = message_count(envelope), positions[-1] if positions else 0
    if refusal:
        return BatchReceipt(accepted, refusal.count, envelope.duplicates, last, reason=refusal.reason)
    return BatchReceipt(accepted, 0, envelope.duplicates, last)
