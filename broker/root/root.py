"""The top of the tree: the `Upstream` that owns the log. Only what the log has committed is delivered."""

import asyncio
from collections.abc import Callable, Mapping
from functools import partial
from typing import assert_never

import msgspec

from seshat.filters.batch import Batch
from seshat.filters.index import Index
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
from ..log import Log
from ..state import CurrentState, Snapshots
from .appender import Appender
from .receipts import Receipts, receipt_for
from .samples import Samples
from .unique import KeyBucket, RecentKeys

SAMPLE_TIMEOUT = 5.0
UPKEEP_INTERVAL = 0.2  # between two looks for messages that have expired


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
        self._epochs: dict[str, int] = {}  # as last reported
        self._unique = unique
        self._downstream = downstream
        self._scheduler = scheduler
        self._receipts = Receipts()
        self._samples = Samples()
        self._sample_starts: dict[str, int] = {}  # by topic, from the checkpoint
        self._started = False
        self._appender = Appender(downstream, log, scheduler, unique, self.state, self._receipts)
        self.submit = self._appender.submit  # with no call in between, as every batch passes here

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

    def pause(self) -> None:
        self._appender.pause()

    def resume(self) -> None:
        self._appender.resume()

    @property
    def paused(self) -> bool:
        return self._appender.paused

    # As the log's Follower

    def checkpoint(self) -> bytes:
        keys = {topic: list(recent.buckets) for topic, recent in self._unique.items()}
        samples = self._samples.starts() if self._started else self._sample_starts | self._samples.starts()
        return msgspec.msgpack.encode(RootCheckpoint(list(self._receipts), keys, samples, self.state_from()))

    def restore(self, checkpoint: bytes) -> None:
        restored = msgspec.msgpack.decode(checkpoint, type=RootCheckpoint)
        self._receipts = self._appender.receipts = Receipts()
        self._sample_starts = restored.samples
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
            self._receipts.record(envelope.ticket, receipt_for(envelope))
        if envelope.unique_keys and (recent := self._unique.get(envelope.topic)):
            recent.add(envelope.unique_keys, envelope.time)
        if envelope.columns or envelope.state_copy or self.state.topics:
            self.state.apply(envelope)
            if envelope.state_copy and self._started and self.state.epochs != self._epochs:
                self._report_status()
        if envelope.batch.count:
            if self._started:
                self._downstream.receive(Page(self._downstream.received + 1, envelope.last, [envelope]))
            self._samples.add(envelope)

    async def _read_samples(self) -> None:
        """Reads a little of each topic from the log, so that its fields are known after a restart."""
        loop = asyncio.get_running_loop()
        deadline = loop.time() + SAMPLE_TIMEOUT
        for topic, position in self._sample_starts.items():
            page: asyncio.Future[Page] = loop.create_future()
            self.log.read(position, page.set_result)
            if not (await asyncio.wait([page], timeout=max(0, deadline - loop.time())))[0]:
                return
            self._samples.restore([each for each in page.result().envelopes if each and each.topic == topic])

    def _report_status(self) -> None:
        self._epochs = self.state.epochs
        status = RootStatus(log=self.log.info, connected=True, keyed=self._epochs)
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
        self._appender.submit(Envelope("", Batch.of(())), then)
