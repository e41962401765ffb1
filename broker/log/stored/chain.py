"""The end of a stored log: adding records there, and following those that other roots add.

The caller lets one of these coroutines run at a time.
"""

import asyncio
import sys
import time
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing

from msgspec.structs import replace

from seshat.overlay.envelope import Envelope

from ...common.allocator import reuse_blocks_up_to
from ...storage import DamageError, StorageError
from ..interface import Follower, OvertakenError, new_log
from ..memory import Tail
from .archive import Archive
from .records import Header, LogRecord, LostHeader, State, Store, pack

TAIL_SIZE = 64 << 20
RECORD_SIZE = 128  # what a record takes in its store, besides its body
RECORD_COST = 16 << 10  # replaying a record takes as long as replaying so many more bytes
MAX_REPLAY = 16 << 20  # a checkpoint is due once a root that starts would have this much to replay
REUSED_BLOCK_SIZE = 31 << 20  # glibc reuses no block of 32 MiB or more
POLL_INTERVAL = 0.005  # while the follower is paused


class Chain:
    """Appends records to a store, and passes the follower each record in order, whoever wrote it."""

    def __init__(self, store: Store, follower: Follower, archive: Archive, retain: int) -> None:
        self.archive = archive
        self._store = store
        self._follower = follower
        self._tail_size = min(retain, TAIL_SIZE)
        self.tail = Tail(archive.newest.after.head, self._tail_size)
        self.checkpoint_size = 0
        self._to_replay = 0
        self._needs_restore = True  # the follower has missed records, and needs a checkpoint
        self._floor = time.time_ns() // 1000  # a restored backup lacks positions that were given out

    @classmethod
    async def open(cls, store: Store, follower: Follower, retain: int) -> "Chain":
        """Begins a log, or brings the follower up to date with the one that is there."""
        if not (last := await store.last()):
            info = new_log(on_disk=True)
            empty = State(info.start - 1, info.start - 1, 0.0, 0)
            last = Header(info, 0, 0, time.time(), empty, empty)
            last.number = await store.write(last, follower.checkpoint(), time.monotonic())
        checkpoint, oldest = await store.header(last.checkpoint), await store.header(0)
        if not (checkpoint and oldest):
            raise StorageError(f"record {last.checkpoint} is missing")
        chain = cls(store, follower, Archive(store, oldest, checkpoint, retain), retain)
        if not (store.shared and checkpoint.latest_checkpoint):  # or another root has evicted it just now
            await chain._restore(last.checkpoint, checkpoint)
        if is_lost := chain._needs_restore and not store.shared:  # so replay all the records that are left
            start = replace(oldest, number=oldest.previous, after=oldest.before)
            chain = cls(store, follower, Archive(store, oldest, start, retain), retain)
            chain._needs_restore = False
        await chain.follow()
        if is_lost:
            chain._to_replay = sys.maxsize
        return chain

    @property
    def needs_checkpoint(self) -> bool:
        return self._to_replay > max(MAX_REPLAY, 8 * self.checkpoint_size)

    async def oldest_needed(self) -> Header | None:
        """Returns the first record that the follower needs to rebuild current state, if there is any."""
        position = self._follower.state_from()
        return None if position is None else await self.archive.first_after(position)

    async def append(self, envelopes: Sequence[Envelope], since: float) -> None:
        """Appends one record. An empty one moves the head past every position that may have been used."""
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
        self._take(
            LogRecord(await self._write(self.archive.newest.checkpoint, now, after, body, since), envelopes)
        )

    async def write_checkpoint(self) -> None:
        """Writes a checkpoint, unless another root does so first."""
        archive, former = self.archive, self.archive.newest.checkpoint
        while archive.newest.checkpoint == former:
            body = self._follower.checkpoint()
            try:
                header = await self._write(0, time.time(), archive.newest.after, body, time.monotonic())
            except OvertakenError:
                self._store.claim_write(True)
                await self.follow()
            else:
                self.checkpoint_size = len(body)
                self._take(LogRecord(header, ()))
                await self._store.drop_checkpoint(former)

    async def follow(self) -> None:
        """Passes the follower every record that the store has and that it has not seen."""
        last, archive = await self._store.last(), self.archive
        if not last:
            raise StorageError("the log has no records any more")
        if last.log != archive.newest.log:
            raise DamageError("the log was replaced; restart this root to use what is there now")
        while archive.newest.number < last.number:
            while self._follower.paused:
                await asyncio.sleep(POLL_INTERVAL)
            if not (records := await self._store.read(archive.newest.number + 1)):
                raise StorageError(f"record {last.number} is missing")
            for record in records:
                if record.header.previous != archive.newest.number:
                    self._skip_to(record.header)
                if self._needs_restore and not record.header.latest_checkpoint:
                    await self._restore(record.header.number, record.header)
                self._take(record)
        if (
            self._needs_restore
            and archive.newest.checkpoint == ((await self._store.last()) or last).checkpoint
        ):
            raise DamageError(f"the records from {archive.newest.checkpoint} on cannot all be read")

    async def _write(self, checkpoint: int, now: float, after: State, body: bytes, since: float) -> Header:
        newest = self.archive.newest
        if self._needs_restore:
            raise OvertakenError
        header = Header(newest.log, newest.number, checkpoint, now, newest.after, after)
        header.number = await self._store.write(header, body, since)
        return header

    async def _restore(self, number: int, header: Header) -> None:
        if checkpoint := await self._store.checkpoint(number):
            self._follower.restore(checkpoint)
            if (position := self._follower.state_from()) is not None:
                await self._recall(position, header, checkpoint)
            self.checkpoint_size, self._needs_restore = len(checkpoint), False

    async def _recall(self, position: int, end: Header, checkpoint: bytes) -> None:
        """Passes the follower the envelopes between a position and the record of its checkpoint."""
        reuse_blocks_up_to(REUSED_BLOCK_SIZE)  # or page faults for each large record take a third of the time
        oldest = await self._store.header(0) or end
        number = (await Archive(self._store, oldest, end, 0).first_after(position)).previous
        async with aclosing(self._records_between(number, end)) as records:
            async for header, envelopes in records:
                if header.previous != number and self._store.shared:
                    self._follower.restore(checkpoint)  # evicted meanwhile, so what is left has all the state
                for envelope in envelopes:
                    self._follower.recall(envelope)
                number = header.number

    async def _records_between(self, number: int, end: Header) -> AsyncGenerator[LogRecord]:
        """Yields the records after that number and before `end`. The store reads on while they are used."""
        reading = asyncio.ensure_future(self._store.read(number + 1)) if number < end.previous else None
        try:
            while reading and (records := await reading):
                number = records[-1].header.number
                reading = (
                    asyncio.ensure_future(self._store.read(number + 1)) if number < end.previous else None
                )
                await asyncio.sleep(0)  # which starts it
                for record in records:
                    if record.header.number < end.number:
                        yield record
        finally:
            if reading:
                reading.cancel()

    def _skip_to(self, header: Header) -> None:
        """Jumps to a record, as those before it were evicted before this root had read them."""
        self._needs_restore = True
        if header.before.last > self.archive.newest.after.last:
            self.tail = Tail(header.before.last, self._tail_size)
            self._follower.passed(header.before.last, lost=True)

    def _take(self, record: LogRecord) -> None:
        header, envelopes = record
        cost = header.after.size - header.before.size + RECORD_COST
        self._to_replay = self._to_replay + cost if header.latest_checkpoint else 0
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
