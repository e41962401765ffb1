"""The way out to one client: a bounded queue, the rule for slow readers, and a close that loses nothing.

The transport is given more only while it takes it. The rest waits here, in whole messages, where it can be
counted exactly and dropped at a message's end.
"""

import asyncio
from collections import deque
from contextlib import suppress
from typing import Protocol

from ...config import Limits
from ...routing.router import Router

FULL = 2 << 20  # beyond this, whatever can wait in the log does
CHUNK_COST = 48  # a queued object's own size, which outweighs a short reply
PAUSE = 2.0  # a reader may hold the others up this long at once,
PAUSES = 20.0  # and this long in all
PAUSES_WITHIN = 60.0
LINGER = 0.25  # closing while input still arrives would reset the connection and lose our last words
LAST_WORDS = 30.0


class Owner(Protocol):
    def set_full(self, full: bool) -> None: ...

    def too_slow(self, reason: str) -> None:
        """What was queued has been dropped. The owner says goodbye and closes the queue."""


class Deferred(Protocol):
    """Output that is made only when the transport takes it. Until then it counts as so many bytes."""

    def __len__(self) -> int: ...

    def __bytes__(self) -> bytes: ...


class OutputQueues:
    """What all output queues of a broker share."""

    def __init__(self, router: Router, limits: Limits) -> None:
        self.router = router
        self.backed_up: set[OutputQueue] = set()
        self._limits = limits

    @property
    def allowance(self) -> int:
        """How far one reader may be behind: less, when many are."""
        return min(self._limits.pending, self._limits.pending_total // max(1, len(self.backed_up)))


class OutputQueue:
    def __init__(self, transport: asyncio.Transport, owner: Owner, shared: OutputQueues) -> None:
        self.pending = 0
        self.full = False
        self.closing = False
        self._transport = transport
        self._owner = owner
        self._shared = shared
        self._queue: deque[bytes | Deferred] | None = None  # only while the transport takes no more
        self._blocked = False
        self._timer: asyncio.TimerHandle | None = None
        self._paused_at: float | None = None
        self._holds_stream = False
        self._pauses: list[tuple[float, float]] = []  # when each ended, and how long it was

    @property
    def overdue(self) -> bool:
        """It is too far behind, and will be cut off unless it catches up."""
        return self._paused_at is not None

    def write(self, data: bytes | Deferred) -> None:
        """For what the stream brings, which therefore waits for an overdue reader."""
        self.answer(data)
        if self.overdue and not self._holds_stream:
            self._holds_stream = True
            self._shared.router.pause(self)

    def answer(self, data: bytes | Deferred) -> None:
        """For what the client asked for. It holds nobody else up: the owner must stop taking its input."""
        if self.closing or self._transport.is_closing():
            return
        if self._queue is None:
            self._transport.write(bytes(data))
            return
        self._queue.append(data)
        self.pending += len(data) + CHUNK_COST
        allowance = self._shared.allowance
        if not self.full and self.pending > min(FULL, allowance // 2):
            self._set_full(True)
        if self.pending > allowance and not self.overdue:
            self._set_deadline()

    def pause_writing(self) -> None:
        if self._queue is None:
            self._queue = deque()
            self._shared.backed_up.add(self)
        self._blocked = True

    def resume_writing(self) -> None:
        self._blocked = False
        while self._queue and not self._blocked and not self._transport.is_closing():
            data = self._queue.popleft()
            self.pending -= len(data) + CHUNK_COST
            self._transport.write(bytes(data))
        if self.pending < self._shared.allowance // 2:
            self._let_go()
        if not self._blocked:
            self._queue = None
            self._shared.backed_up.discard(self)
            if self.closing:
                self._finish()
            elif self.full:
                self._set_full(False)

    def close(self) -> None:
        """Closes the connection after all that was written, or after LAST_WORDS if it is never read."""
        if self.closing:
            return
        self.closing = True
        self._let_go()
        self._timer = asyncio.get_running_loop().call_later(LAST_WORDS, self._transport.abort)
        if self._queue is None:
            self._finish()

    def lost(self) -> None:
        self.closing = True
        self._let_go()
        self._drop()
        self._shared.backed_up.discard(self)
        if self._timer:
            self._timer.cancel()

    def _finish(self) -> None:
        if self._transport.can_write_eof() and not self._transport.is_closing():
            with suppress(OSError):  # asyncio's own loop raises if the client has just gone
                self._transport.write_eof()
        asyncio.get_running_loop().call_later(LINGER, self._transport.close)

    def _set_full(self, full: bool) -> None:
        self.full = full
        self._owner.set_full(full)

    def _set_deadline(self) -> None:
        loop = asyncio.get_running_loop()
        self._paused_at = now = loop.time()
        self._pauses = [(end, length) for end, length in self._pauses if end > now - PAUSES_WITHIN]
        left = PAUSES - sum(length for _, length in self._pauses)
        if left < PAUSE:
            reason = f"it held the others up for {PAUSES:g} s within a minute"
        else:
            reason = f"it fell {self.pending >> 10} KiB behind and did not catch up in {PAUSE:g} s"
        self._timer = loop.call_later(min(left, PAUSE), self._cut, reason)

    def _let_go(self) -> None:
        if self._paused_at is not None and self._timer:
            now = asyncio.get_running_loop().time()
            self._pauses.append((now, now - self._paused_at))
            self._paused_at = None
            self._timer.cancel()
        if self._holds_stream:
            self._holds_stream = False
            self._shared.router.resume(self)

    def _cut(self, reason: str) -> None:
        self._drop()
        self._owner.too_slow(reason)

    def _drop(self) -> None:
        self.pending = 0
        if self._queue:
            self._queue.clear()
