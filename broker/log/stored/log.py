"""A log that outlives its root, in any store. Readers near the head are served from memory."""

import asyncio
import time as clock
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from contextlib import suppress
from typing import Any, TypeVar

from seshat.overlay.envelope import Envelope
from seshat.overlay.stream import LogInfo, Page

from ...common.logger import Throttle
from ...storage import DamageError, StorageError
from ..interface import Follower, LogReport, OvertakenError
from .chain import Chain
from .records import Store

T = TypeVar("T")

TICK = 1.0
RETRY = 0.25
SLACK = 8 << 20  # the most that the log may exceed `retain` by before it evicts without waiting for a tick
REFRESH_TIMEOUT = 15.0  # longer than an election


class StoredLog:
    """A `Log` in a `Store`. Tasks in the background evict, write checkpoints and follow other roots."""

    def __init__(self, store: Store, retain: int, retain_for: float, throttle: Throttle) -> None:
        self._store = store
        self._retain = retain
        self._retain_for = retain_for
        self._throttle = throttle
        self._lock = asyncio.Lock()  # to change the chain
        self._tasks: set[asyncio.Task[None]] = set()
        self._closed = False
        self._changed = asyncio.Event()
        self._appending = False
        self._grown = asyncio.Event()
        self._waiting: list[Callable[[], None]] = []  # refreshes that await the next read of the store
        self._refreshed = self._appended = clock.monotonic()

    @property
    def info(self) -> LogInfo:
        return self._chain.archive.newest.log

    @property
    def first(self) -> int:
        return self._chain.archive.first

    @property
    def head(self) -> int:
        return self._chain.archive.newest.after.head

    async def open(self, follower: Follower) -> None:
        async def begin() -> None:
            if (capacity := self._store.capacity) and capacity < self._retain:
                self._throttle.warning("the stream's max_bytes allows less than retain", retain=capacity)
                self._retain = capacity
            self._chain = await Chain.open(self._store, follower, self._retain)
            # A full disk can still be read, and the first append makes up for this one.
            with suppress(StorageError):
                await self._chain.append([], clock.monotonic())

        await self._store.open(begin, self._changed.set)
        self._start(self._maintain())
        if self._store.shared:
            self._start(self._follow_other_roots())

    async def close(self) -> None:
        self._closed = True
        while self._tasks:  # a cancellation that nats-py swallowed shows only when its request ends
            for task in self._tasks:
                task.cancel()
            await asyncio.wait(self._tasks, timeout=RETRY)
        await self._store.close()

    def append(
        self, envelopes: Sequence[Envelope], since: float, then: Callable[[StorageError | None], None]
    ) -> None:
        self._appending = True
        self._start(self._append(envelopes, since, self._chain.archive.newest.number, then))

    def refresh(self, then: Callable[[], None]) -> None:
        if self._store.shared:
            self._waiting.append(then)
            self._changed.set()
        else:
            then()

    def read(self, first: int, then: Callable[[Page], None]) -> None:
        if max(first, self.first) >= self._chain.tail.first:
            then(self._chain.tail.read(max(first, self.first)))
        else:
            self._start(self._retry(lambda: self._read(first), then))

    def locate(self, time: float, then: Callable[[int], None]) -> None:
        self._start(self._retry(lambda: self._locate(time), then))

    def would_evict(self, position: int, size: int) -> bool:
        archive = self._chain.archive
        return archive.size + size > self._retain and archive.size_from(position) + size > self._retain

    def report(self) -> LogReport:
        archive = self._chain.archive
        size, seconds = (0, 0) if archive.is_empty else (archive.size, clock.time() - archive.oldest.time)
        return LogReport(self.info.id, self._store.kind, self.first, size, round(max(0, seconds), 1))

    def _start(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)
        if self._closed:  # a cursor may still ask, and the store would be opened again for it
            task.cancel()
        return task

    async def _append(
        self,
        envelopes: Sequence[Envelope],
        since: float,
        checked_at: int,
        then: Callable[[StorageError | None], None],
    ) -> None:
        failure: StorageError | None = None
        with suppress(StorageError):  # once a store is full, it may have no room for what eviction writes
            while self._store.capacity and self._is_oversized() and await self._evict():
                pass
        async with self._lock:
            try:
                if self._store.shared and self._chain.archive.newest.number != checked_at:
                    raise OvertakenError
                await self._chain.append(envelopes, since)
            except OvertakenError as error:
                failure = await self._catch_up() or error
            except StorageError as error:
                failure = error
        if failure and not isinstance(failure, OvertakenError):
            self._throttle.warning("messages were not stored", reason=str(failure))
        self._appended = clock.monotonic()
        if self._chain.needs_checkpoint or self._is_oversized():
            self._grown.set()
        self._appending = False
        then(failure)
        self._withdraw_claim()

    def _withdraw_claim(self) -> None:
        if not self._appending:
            self._store.claim_write(False)

    async def _catch_up(self) -> DamageError | None:
        self._store.claim_write(True)
        try:
            await self._chain.follow()
        except DamageError as error:
            return error
        except StorageError:
            await asyncio.sleep(RETRY)  # the next append meets the same failure, and retries
        return None

    async def _retry(self, ask: Callable[[], Awaitable[T]], then: Callable[[T], None]) -> None:
        while True:
            try:
                answer = await ask()
            except StorageError as error:
                self._throttle.warning("the log could not be read; trying again", reason=str(error))
                await asyncio.sleep(RETRY)
            else:
                then(answer)
                return

    async def _read(self, first: int) -> Page:
        try:
            page = await self._chain.archive.read(max(first, self.first))
        except DamageError as error:
            self._throttle.warning("a damaged part of the log was skipped, as a gap", reason=str(error))
            page = self._chain.tail.read(max(first, self.first))
        if first < self.first < page.first and not self._store.shared:
            # The log begins with damage. A reader that asks for the earliest must not take that for eviction.
            return Page(self.first, self.first - 1)
        return page

    async def _locate(self, time: float) -> int:
        archive = self._chain.archive
        if archive.oldest.before.time and time <= archive.oldest.before.time:
            return self.first - 1
        try:
            found = await archive.search(lambda state: state.time >= time)
        except DamageError:
            return self.first  # reading from there shows the damage as a gap
        return found.before.last + 1 if found else self.head + 1

    async def _follow_other_roots(self) -> None:
        """Reads what other roots write. Without a quorum they cannot write, so a refresh may time out."""
        while True:
            await _wait(self._changed, TICK)
            waiting, self._waiting = self._waiting, []
            following = self._start(self._retry(self._follow, lambda _: None))
            while True:
                timeout = max(RETRY, self._refreshed + REFRESH_TIMEOUT - clock.monotonic())
                done, _ = await asyncio.wait([following], timeout=timeout)
                for then in waiting:
                    asyncio.get_running_loop().call_soon(then)
                if done:
                    break
                waiting, self._waiting = self._waiting, []

    async def _follow(self) -> None:
        async with self._lock:
            await self._chain.follow()
        self._refreshed = clock.monotonic()

    async def _maintain(self) -> None:
        """Writes checkpoints, evicts, and gives space back."""
        busy = True
        while True:
            if not busy:
                await _wait(self._grown, TICK)
            try:
                idle = clock.monotonic() - self._appended > TICK / 2
                busy = await self._evict() or await self._store.tidy(idle=idle)
            except StorageError as error:
                busy = False
                self._throttle.warning("the log could not be trimmed", reason=str(error))
                await asyncio.sleep(TICK)
            self._withdraw_claim()

    def _is_oversized(self) -> bool:
        slack = max(min(self._retain // 8, SLACK), self._chain.checkpoint_size)
        return self._chain.archive.size > self._retain + slack

    async def _evict(self) -> bool:
        """Evicts some of what is due, and returns whether anything went."""
        chain, archive = self._chain, self._chain.archive
        cutoff = clock.time() - self._retain_for
        chain.tail.evict_before(cutoff)
        async with self._lock:
            if self._store.shared:
                archive.begin_at(await self._store.header(0) or archive.oldest)
            if chain.needs_checkpoint:
                with suppress(StorageError):  # evicting may be what makes room for it
                    await chain.write_checkpoint()
            if archive.size <= self._retain and (archive.is_empty or archive.oldest.after.time >= cutoff):
                return False
            kept, needed = await archive.oldest_to_keep(cutoff), await chain.oldest_needed()
            if needed and (not kept or needed.number < kept.number):
                kept = needed
            if not kept or kept.number > archive.newest.checkpoint:
                if archive.oldest.number == archive.newest.checkpoint:
                    await chain.write_checkpoint()
                    kept = kept or archive.newest
                else:
                    kept = await self._store.header(archive.newest.checkpoint)
        if not kept or kept.number <= archive.oldest.number:
            return False
        await self._store.evict(kept)
        archive.begin_at(kept)
        return True


async def _wait(event: asyncio.Event, seconds: float) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    event.clear()
