"""The end of a stored log: adding records there, and following those that other roots add.

The caller lets one of these coroutines run at a time.
"""

import asyncio
import sys
import time
from collections.abc import Sequence

from msgspec.structs import replace

from seshat.overlay.envelope import Envelope

from ...storage import DamageError, StorageError
from ..interface import Follower, OvertakenError, new_log
from ..tail import Tail
from .archive import Archive
from .records import Header, LostHeader, Record, State, Store, pack

TAIL_SIZE = 64 << 20
RECORD_SIZE = 128  # what a record takes in its store, besides its body
RECORD_COST = 16 << 10  # replaying a record takes as long as replaying so many more bytes
REPLAY = 16 << 20  # a summary is due once a root that starts would have this much to replay
PAUSE = 0.005


class Chain:
    def __init__(self, store: Store, follower: Follower, archive: Archive, retain: int) -> None:
        self.archive = archive
        self._store = store
        self._follower = follower
        self._tail_size = min(retain, TAIL_SIZE)
        self.tail = Tail(archive.newest.after.head, self._tail_size)
        self.summary_size = 0
        self._to_replay = 0
        self._forgetful = True  # the follower has missed records, and needs a summary
        self._floor = time.time_ns() // 1000  # a restored backup lacks positions that were given out

    @classmethod
    async def open(cls, store: Store, follower: Follower, retain: int) -> "Chain":
        """Begins a log, or brings the follower up to date with the one that is there."""
        if not (last := await store.last()):
            info = new_log(on_disk=True)
            empty = State(info.start - 1, info.start - 1, 0.0, 0)
            last = Header(info, 0, 0, time.time(), empty, empty)
            last.number = await store.write(last, follower.checkpoint(), time.monotonic())
        summary, oldest = await store.header(last.summary), await store.header(0)
        if not (summary and oldest):
            raise StorageError(f"record {last.summary} is missing")
        chain = cls(store, follower, Archive(store, oldest, summary, retain), retain)
        if not (store.shared and summary.latest_summary):  # or another root has evicted it just now
            await chain._recall(last.summary)
        if is_lost := chain._forgetful and not store.shared:  # the records that are left have to do
            start = replace(oldest, number=oldest.previous, after=oldest.before)
            chain = cls(store, follower, Archive(store, oldest, start, retain), retain)
            chain._forgetful = False
        await chain.follow()
        if is_lost:
            chain._to_replay = sys.maxsize
        return chain

    @property
    def needs_summary(self) -> bool:
        return self._to_replay > max(REPLAY, 8 * self.summary_size)

    async def append(self, envelopes: Sequence[Envelope], since: float) -> None:
        """With no envelopes, this only moves the head past every position that may have been given out."""
        before = self.archive.newest.after
        now = max(time.time(), before.time)
        head, last = max(before.head, self._floor), before.last
        for envelope in envelopes:
            envelope.assign(head + 1, now)
            if envelope:
                head = last = envelope.positions[-1]
        body = pack(envelopes)
        after = State(
            head, last, now if last > before.last else before.time, before.size + len(body) + RECORD_SIZE
        )
        self._take(Record(await self._write(self.archive.newest.summary, now, after, body, since), envelopes))

    async def summarise(self) -> None:
        """Unless another root gets there first."""
        archive, former = self.archive, self.archive.newest.summary
        while archive.newest.summary == former:
            body = self._follower.checkpoint()
            try:
                header = await self._write(0, time.time(), archive.newest.after, body, time.monotonic())
            except OvertakenError:
                self._store.want_turn(True)
                await self.follow()
            else:
                self.summary_size = len(body)
                self._take(Record(header, ()))
                await self._store.drop_summary(former)

    async def follow(self) -> None:
        """Takes the records that were there when it was called."""
        last, archive = await self._store.last(), self.archive
        if not last:
            raise StorageError("the log has no records any more")
        if last.log != archive.newest.log:
            raise DamageError("the log was replaced; restart this root to use what is there now")
        while archive.newest.number < last.number:
            while self._follower.paused:
                await asyncio.sleep(PAUSE)
            if not (records := await self._store.read(archive.newest.number + 1)):
                raise StorageError(f"record {last.number} is missing")
            for record in records:
                if record.header.previous != archive.newest.number:
                    self._skip_to(record.header)
                if self._forgetful and not record.header.latest_summary:
                    await self._recall(record.header.number)
                self._take(record)
        if self._forgetful and archive.newest.summary == ((await self._store.last()) or last).summary:
            raise DamageError(f"the records from {archive.newest.summary} on cannot all be read")

    async def _write(self, summary: int, now: float, after: State, body: bytes, since: float) -> Header:
        newest = self.archive.newest
        if self._forgetful:
            raise OvertakenError
        header = Header(newest.log, newest.number, summary, now, newest.after, after)
        header.number = await self._store.write(header, body, since)
        return header

    async def _recall(self, number: int) -> None:
        if summary := await self._store.summary(number):
            self._follower.restore(summary)
            self.summary_size, self._forgetful = len(summary), False

    def _skip_to(self, header: Header) -> None:
        """What came before it was evicted before this root had read it."""
        self._forgetful = True
        if header.before.last > self.archive.newest.after.last:
            self.tail = Tail(header.before.last, self._tail_size)
            self._follower.passed(header.before.last, lost=True)

    def _take(self, record: Record) -> None:
        header, envelopes = record
        cost = header.after.size - header.before.size + RECORD_COST
        self._to_replay = self._to_replay + cost if header.latest_summary else 0
        self.archive.extend(header)
        if isinstance(header, LostHeader):
            self.tail = Tail(header.after.last, self._tail_size)
            self._to_replay = sys.maxsize  # with a new checkpoint, no later start has to read past it
        for envelope in envelopes:
            self.tail.add(envelope)
        self.tail.head = header.after.head
        for envelope in envelopes:
            self._follower.committed(envelope)
        if header.after.head > max(header.before.head, header.after.last):
            self._follower.passed(header.after.head, lost=False)
