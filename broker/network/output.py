"""Writing to one client: a bounded queue, the rule for slow readers, and a close that loses nothing.

The transport is given more only while it takes it. The rest waits here, where it can be counted, and dropped
at the end of a message. A reader that falls behind passes through three stages:

backed up   its transport has not taken all that was written
full        its backlog is so large that its cursors are held, where they can catch up from the log
overdue     its backlog is past its allowance, and it is cut off unless it catches up in time
"""

import asyncio
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from time import perf_counter
from typing import NamedTuple, Protocol

from ..common.logger import logger
from ..config import Address, Limits
from ..routing.delivery import PIECE_SIZE, LazyRendering
from ..routing.router import Router
from .gathering import WriteScheduler
from .input import InputBudget

FULL = 2 << 20  # beyond this backlog, whatever can wait in the log does
ITEM_COST = 48  # a queued object's own size, which outweighs a short reply
MAX_PAUSE = 2.0  # a reader may pause the stream for this long at once,
MAX_PAUSED = 20.0  # and for this long in all
PAUSE_WINDOW = 60.0  # within this time
LINGER = 0.25  # closing while input still arrives would reset the connection, and lose the last output
CLOSE_TIMEOUT = 30.0

Output = bytes | LazyRendering


class OutputOwner(Protocol):
    def set_full(self, full: bool) -> None:
        """Stops, or restarts, whatever output can wait in the log."""

    def too_slow(self, reason: str) -> None:
        """Says goodbye and closes the queue, whose backlog has been dropped."""


class OutputBudget:
    """What a broker's output queues share: `limits.pending_total`, and the stream that they may pause."""

    def __init__(self, router: Router, limits: Limits) -> None:
        self.router = router
        self.backed_up: set[OutputQueue] = set()
        self.writes = WriteScheduler(limits.pending_total // 4)
        self._limits = limits
        self._writers: Counter[int] = Counter()  # for each buffer that is being written, by its id
        self._being_written = 0

    @property
    def allowance(self) -> int:
        """How far one reader may be behind. It is less when many are."""
        return min(self._limits.pending, self._limits.pending_total // max(1, len(self.backed_up)))

    @property
    def exhausted(self) -> bool:
        """Whether the items that are partly written, each counted once, exceed the limit by themselves."""
        return self._being_written > self._limits.pending_total

    def count_writer(self, data: Output, change: int) -> None:
        """Records that one more reader, or one fewer, is in the middle of this item."""
        buffer = data if isinstance(data, bytes) else data.shared
        before = self._writers.pop(id(buffer), 0)
        if before + change:
            self._writers[id(buffer)] = before + change
        if not (before and before + change):
            self._being_written += change * len(buffer)


class Budgets(NamedTuple):
    """The broker-wide limits on what its connections hold."""

    input: InputBudget
    output: OutputBudget


class QueuedOutput(NamedTuple):
    data: Output
    cost: int
    can_wait: bool  # its sender stops when the queue is full, so it does not count towards the allowance


class OutputQueue:
    """The output of one connection."""

    def __init__(self, transport: asyncio.Transport, owner: OutputOwner, budget: OutputBudget) -> None:
        self.full = False
        self.closing = False
        self.more_replies_follow = False  # so each can wait for the next, until the event loop's next turn
        self._transport = transport
        self._owner = owner
        self._budget = budget
        self._writes = budget.writes
        self._gathered: list[bytes] | None = None  # only while the write scheduler has it waiting
        self._gathered_size = 0
        self._queue: deque[QueuedOutput] | None = None  # only while the reader is backed up
        self._queued = self._counted = 0
        self._current: QueuedOutput | None = None  # the item that is partly written
        self._pieces: Iterator[bytes | memoryview] = iter(())
        self._blocked = False
        self._timer: asyncio.TimerHandle | None = None
        self._overdue_since: float | None = None
        self._pauses_stream = False
        self._pauses: list[tuple[float, float]] = []  # when each ended, and how long it was

    @property
    def backed_up(self) -> bool:
        """Whether the reader takes its output more slowly than it comes."""
        return self._queue is not None

    @property
    def pending(self) -> int:
        """The bytes that wait for a reader that is backed up, including those in its transport."""
        if self._queue is None:
            return 0
        return self._queued + max(
            self._current.cost if self._current else 0, self._transport.get_write_buffer_size()
        )

    @property
    def overdue(self) -> bool:
        """Whether the reader is too far behind, and will be cut off unless it catches up."""
        return self._overdue_since is not None

    def write(self, data: Output, can_wait: bool = False) -> None:
        """Queues a delivery. If the reader is too far behind, this pauses the broker's stream.

        With `can_wait`, it does not: the delivery comes from a cursor that stops when the queue is full.
        """
        if self._queue is None and type(data) is bytes and len(data) <= PIECE_SIZE and not self.closing:
            self._gather(data)
            return
        self._put(data, can_wait=can_wait)
        if self._overdue_since is not None and not (can_wait or self._pauses_stream):
            self._pauses_stream = True
            self._budget.router.pause(self)

    def reply(self, data: bytes) -> None:
        """Queues a reply. It never pauses the stream, so the owner must stop taking commands when overdue."""
        if self.more_replies_follow and self._queue is None and not self.closing:
            self._gather(data)
        else:
            self._put(data, can_wait=False)

    def flush(self) -> None:
        """Writes what it has gathered."""
        self._write_gathered()
        self._gathered = None

    def pause_writing(self) -> None:
        self._blocked = True
        self._back_up()

    def resume_writing(self) -> None:
        self._blocked = False
        self._feed_transport()
        if self._counted_size() < self._budget.allowance // 2:
            self._cancel_deadline()
        if self._queue is None and self.closing:
            self._finish()
        elif self._queue is None and self.full:
            self._set_full(False)

    def close(self) -> None:
        """Closes the connection after all that was written, or after CLOSE_TIMEOUT if that is never read."""
        if self.closing:
            return
        self._write_gathered()
        self.closing = True
        self._cancel_deadline()
        self._timer = asyncio.get_running_loop().call_later(CLOSE_TIMEOUT, self._transport.abort)
        if self._queue is None:
            self._finish()

    def connection_lost(self) -> None:
        self._write_gathered()  # the socket may go on as a link
        self.closing = True
        self._cancel_deadline()
        self._drop_queue()
        self._set_current(None)
        self._budget.backed_up.discard(self)
        if self._timer:
            self._timer.cancel()

    # Gathering

    def _gather(self, data: bytes) -> None:
        writes = self._writes
        if self._gathered is None:
            if not self.more_replies_follow and writes.may_write_now():
                self._write(data)
                return
            self._gathered = []
            writes.add(self)
        self._gathered.append(data)
        self._gathered_size += len(data)
        writes.size += len(data)
        if self._gathered_size > PIECE_SIZE or writes.size > writes.limit:
            self._write_gathered()

    def _write_gathered(self) -> None:
        if self._gathered:
            data = b"".join(self._gathered)
            self._gathered.clear()
            self._writes.size -= self._gathered_size
            self._gathered_size = 0
            self._write(data)

    def _write(self, data: bytes) -> None:
        if not self._transport.is_closing():
            self._transport.write(data)
        self._writes.last_write = perf_counter()

    # Queueing

    def _put(self, data: Output, *, can_wait: bool) -> None:
        self._write_gathered()
        if self.closing or self._transport.is_closing():
            return
        if self._queue is None and isinstance(data, bytes) and self._is_one_piece(len(data)):
            self._transport.write(data)
            if self._queue is None or len(data) <= PIECE_SIZE:
                return
            self._set_current(QueuedOutput(data, len(data) + ITEM_COST, can_wait))
        else:
            item = QueuedOutput(data, len(data) + ITEM_COST, can_wait)
            self._back_up().append(item)
            self._count(item, +1)
            self._feed_transport()
        if self._queue is not None:
            self._check_backlog(can_wait)

    def _check_backlog(self, can_wait: bool) -> None:
        allowance = self._budget.allowance
        # Even in a full queue, a delivery that can wait shows that its cursor is not held yet.
        if (can_wait or not self.full) and self.pending > min(FULL, allowance // 2):
            self._set_full(True)
        if self._counted_size() > allowance and not (self.overdue or self.closing):
            self._set_deadline()

    def _back_up(self) -> deque[QueuedOutput]:
        if self._queue is None:
            self._queue = deque()
            self._budget.backed_up.add(self)
        return self._queue

    def _count(self, item: QueuedOutput, sign: int) -> None:
        self._queued += sign * item.cost
        self._counted += 0 if item.can_wait else sign * item.cost

    def _counted_size(self) -> int:
        """Returns the bytes that count towards the allowance. The current item's do if memory is short."""
        current = self._current
        return self._counted + (
            current.cost if current and not current.can_wait and self._budget.exhausted else 0
        )

    def _feed_transport(self) -> None:
        while self._queue is not None and not self._blocked and not self._transport.is_closing():
            try:
                if (piece := next(self._pieces, None)) is not None:
                    self._transport.write(piece)
                    continue
            except Exception:  # a message may be half written, so nothing can be said any more
                self._transport.abort()
                raise
            if self._queue:
                self._count(item := self._queue.popleft(), -1)
                self._set_current(item, self._split(item.data))
            else:
                self._set_current(None)
                self._queue = None
                self._budget.backed_up.discard(self)

    def _set_current(self, item: QueuedOutput | None, pieces: Iterable[bytes | memoryview] = ()) -> None:
        """Notes the item that is being written, and the pieces of it that the transport has yet to get."""
        if self._current:
            self._budget.count_writer(self._current.data, -1)
        if item:
            self._budget.count_writer(item.data, +1)
        self._current, self._pieces = item, iter(pieces)

    def _is_one_piece(self, size: int) -> bool:
        return size <= PIECE_SIZE or size <= self._largest_piece()

    def _largest_piece(self) -> int:
        """Returns a size that the transport may copy. TLS makes several copies."""
        if self._transport.get_extra_info("ssl_object"):
            return PIECE_SIZE
        return max(PIECE_SIZE, min(FULL, self._budget.allowance // 4))

    def _split(self, data: Output) -> Iterator[bytes | memoryview]:
        size = self._largest_piece()
        for part in [data] if isinstance(data, bytes) else data:
            for start in range(0, len(part), size):
                yield part if len(part) <= size else memoryview(part)[start : start + size]

    def _drop_queue(self) -> None:
        self._queued = self._counted = 0
        if self._queue:
            self._queue.clear()
        if self._current and isinstance(self._current.data, LazyRendering):
            self._current.data.stop()

    def _set_full(self, full: bool) -> None:
        self.full = full
        self._owner.set_full(full)

    def _finish(self) -> None:
        if self._transport.can_write_eof() and not self._transport.is_closing():
            with suppress(OSError):  # asyncio's own loop raises if the client has just gone
                self._transport.write_eof()
        asyncio.get_running_loop().call_later(LINGER, self._transport.close)

    # The deadline of a slow reader

    def _set_deadline(self) -> None:
        loop = asyncio.get_running_loop()
        self._overdue_since = now = loop.time()
        self._pauses = [(end, length) for end, length in self._pauses if end > now - PAUSE_WINDOW]
        left = MAX_PAUSED - sum(length for _, length in self._pauses)
        if left < MAX_PAUSE:
            reason = f"it paused the stream for {MAX_PAUSED:g} s within a minute"
        else:
            reason = f"it fell {self.pending >> 10} KiB behind and did not catch up in {MAX_PAUSE:g} s"
        self._timer = loop.call_later(min(left, MAX_PAUSE), self.cut_off, reason)

    def _cancel_deadline(self) -> None:
        if self._overdue_since is not None and self._timer:
            now = asyncio.get_running_loop().time()
            self._pauses.append((now, now - self._overdue_since))
            self._overdue_since = None
            self._timer.cancel()
        if self._pauses_stream:
            self._pauses_stream = False
            self._budget.router.resume(self)

    def cut_off(self, reason: str) -> None:
        """Drops the backlog of a slow reader, and has the owner end the connection."""
        self._drop_queue()
        logger.warning("cut off a slow reader", peer=Address.of_peer(self._transport), reason=reason)
        self._owner.too_slow(reason)
