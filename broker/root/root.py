"""The top of the tree: an `Upstream` that is the log itself.

One append is under way at a time, and it takes all that queued meanwhile, so a log on disk commits in
groups. Only what the log hands back is delivered.
"""

import asyncio
import time
from collections import defaultdict, deque
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple, assert_never

import msgspec

from seshat.overlay.ends import Downstream
from seshat.overlay.interest import Interest
from seshat.overlay.stream import (
    Fetch,
    Locate,
    Page,
    Publication,
    Question,
    Reach,
    Receipt,
    Sample,
    Ticket,
)

from ..log import Entry, Log, OvertakenError, StorageError, cost_of
from ..routing.scheduler import Scheduler
from .receipts import Receipts
from .repeats import Period, Seen
from .samples import Samples

GROUP_SIZE = 4 << 20
LINK_PATIENCE = 10.0  # how long publishers wait for a link that needs what they would evict
RECHECK = 0.01
SAMPLE_PATIENCE = 5.0


class Waiting(NamedTuple):
    publication: Publication
    then: Callable[[Receipt], None]
    keys: Sequence[bytes | None]
    since: float


class Summary(msgspec.Struct):
    """What a root knows that would take the whole log to learn again. It is a stored format."""

    receipts: list[tuple[Ticket, Receipt]]
    keys: dict[str, list[Period]]
    samples: dict[str, int]


Verdict = Entry | Receipt  # something to append, or the answer already


class Root:
    def __init__(
        self, downstream: Downstream, log: Log, scheduler: Scheduler, unique: Mapping[str, Seen] = {}
    ) -> None:
        self.log = log
        self.paused = False
        self._unique = unique
        self._downstream = downstream
        self._scheduler = scheduler
        self._receipts = Receipts()
        self._samples = Samples()
        self._sample_starts: dict[str, int] = {}  # by topic, as recalled
        self._announced = False
        self._queue: deque[Waiting] = deque()
        self._busy = False  # appending, or waiting for a link
        self._pumping = False
        self._waiting_since: float | None = None
        self._given_up = 0  # nobody waits any more for a link that needs this position, or an earlier one

    async def open(self) -> None:
        await self.log.open(self)
        await self._read_samples()
        self.announce()

    def announce(self) -> None:
        """Starts the stream, once the log has been opened with this root as its follower."""
        self._announced = True
        self._downstream.reached(Reach(log=self.log.info, connected=True), self.log.head)

    def register(self, interest: Interest) -> None:
        """The root has every message already."""

    def withdraw(self, interest: Interest) -> None:
        pass

    def ask(self, question: Question, then: Callable[[Page], None]) -> None:
        head = self.log.head
        match question:
            case Locate(moment):  # the asker may know of positions that another root gave out just now
                self.log.refresh(partial(self._locate, moment, lambda first: then(Page(first, first - 1))))
            case Fetch(first):
                self.log.read(first, then)
            case Sample(after):
                then(Page(head + 1, head, self._samples.sample() if head != after else ()))
            case _:
                assert_never(question)

    def submit(self, publication: Publication, then: Callable[[Receipt], None]) -> None:
        seen = self._unique.get(publication.topic)
        keys = seen.keys.of(publication.batch) if seen else ()
        self._queue.append(Waiting(publication, then, keys, time.monotonic()))
        self._pump()

    def pause(self) -> None:
        self.paused = True

    def resume(self) -> None:
        self.paused = False
        self._scheduler.call_soon(self._pump)

    def summary(self) -> bytes:
        keys = {topic: list(seen.periods) for topic, seen in self._unique.items()}
        samples = self._samples.starts() if self._announced else self._sample_starts | self._samples.starts()
        return msgspec.msgpack.encode(Summary(list(self._receipts), keys, samples))

    def recall(self, summary: bytes) -> None:
        recalled = msgspec.msgpack.decode(summary, type=Summary)
        self._receipts, self._sample_starts = Receipts(), recalled.samples
        for ticket, receipt in recalled.receipts:
            self._receipts.record(ticket, receipt)
        for topic, seen in self._unique.items():
            seen.recall(recalled.keys.get(topic, ()))

    def passed(self, position: int, *, lost: bool) -> None:
        if self._announced:
            self._downstream.receive(Page((position if lost else self._downstream.received) + 1, position))

    def committed(self, entry: Entry) -> None:
        if entry.ticket:
            self._receipts.record(entry.ticket, entry.receipt())
        if entry.keys and (seen := self._unique.get(entry.topic)):
            seen.add(entry.keys, entry.time)
        if not entry.batch:
            return
        messages = entry.numbered()
        self._samples.add(messages)
        if self._announced:
            self._downstream.receive(Page(self._downstream.received + 1, messages.positions[-1], [messages]))

    async def _read_samples(self) -> None:
        """So that the fields of every topic are known after a restart."""
        loop = asyncio.get_running_loop()
        deadline = loop.time() + SAMPLE_PATIENCE
        for topic, position in self._sample_starts.items():
            page: asyncio.Future[Page] = loop.create_future()
            self.log.read(position, page.set_result)
            if not (await asyncio.wait([page], timeout=max(0, deadline - loop.time())))[0]:
                return
            self._samples.restore(each for each in page.result().batches if each.topic == topic and each)

    def _locate(self, moment: float | None, then: Callable[[int], None]) -> None:
        if moment is None:
            then(self.log.head + 1)
        else:
            self.log.locate(moment, then)

    def _pump(self) -> None:
        if self._pumping:  # a log in memory answers within `append`
            return
        self._pumping = True
        try:
            while self._queue and not (self._busy or self.paused):
                self._busy = True
                if group := self._next_group():
                    self._append(group)
                else:
                    self._downstream.poll()
                    self._scheduler.call_later(RECHECK, self._carry_on)
        finally:
            self._pumping = False

    def _carry_on(self) -> None:
        self._busy = False
        self._pump()

    def _next_group(self) -> list[Waiting]:
        group: list[Waiting] = []
        tickets, size = set(), 0
        head = self.log.head  # a link that is up to date may still fall behind within this group
        lost = max(self.log.first - 1, self._given_up)
        needed = min((at for at in self._downstream.needs() if at > lost), default=head + 1)
        while self._queue and size < GROUP_SIZE:
            publication = self._queue[0].publication
            size += cost_of(publication.batch)
            if self.log.would_evict(needed, size) and (group or needed <= head):
                if not group:
                    self._wait_for(needed)
                break
            if ticket := publication.ticket:
                if ticket in tickets:  # by two ways at once: the second gets the receipt of the first
                    break
                tickets.add(ticket)
            group.append(self._queue.popleft())
            self._waiting_since = None
        return group

    def _wait_for(self, needed: int) -> None:
        """Once the time is up, each link that is still in the way is given up in turn."""
        now = self._scheduler.time()
        if self._waiting_since is None:
            self._waiting_since = now
        if now - self._waiting_since >= LINK_PATIENCE:
            self._given_up = needed

    def _append(self, group: list[Waiting]) -> None:
        pending: dict[str, set[bytes]] = defaultdict(set)
        verdicts = [self._judge(waiting, pending) for waiting in group]
        entries = [verdict for verdict in verdicts if isinstance(verdict, Entry)]
        if entries := [entry for entry in entries if entry.batch or entry.ticket]:
            self.log.append(entries, partial(self._appended, group, verdicts))
        else:
            self._appended(group, verdicts, None)

    def _judge(self, waiting: Waiting, pending: dict[str, set[bytes]]) -> Verdict:
        """Repeats make an entry too, even an empty one: they fail if the append of their originals does."""
        publication = waiting.publication
        topic, batch, ticket, keys = publication.topic, publication.batch, publication.ticket, b""
        if known := ticket and self._receipts.find(ticket):
            return known
        if waiting.keys:
            batch, keys = self._unique[topic].sift(batch, waiting.keys, pending[topic], time.time())
        return Entry(topic, batch, ticket, len(publication.batch) - len(batch), keys, since=waiting.since)

    def _appended(self, group: list[Waiting], verdicts: list[Verdict], error: StorageError | None) -> None:
        if isinstance(error, OvertakenError):
            self._queue.extendleft(reversed(group))
        else:
            for waiting, verdict in zip(group, verdicts, strict=True):
                if isinstance(verdict, Entry):
                    verdict = Receipt(failure=str(error)) if error else verdict.receipt()
                waiting.then(verdict)
        self._carry_on()
