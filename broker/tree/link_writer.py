"""Writes the frames of one link to its transport."""

import asyncio
from time import perf_counter

from ..config import Limits

BUSY_WITHIN = 30e-6  # seconds since the last write; making a frame takes less


class LinkWriter:
    """Writes at once if the link is idle. Otherwise the frames of one turn of the event loop share a write.

    It needs no queue, as credits bound what is written to a well-behaved peer. Any other peer is cut off.
    """

    def __init__(self, transport: asyncio.Transport, limits: Limits) -> None:
        self._transport = transport
        self._max_pending = limits.pending_total
        self._largest: int = limits.message_size  # or a larger frame, as the root's limit may be higher
        self._unsent: list[bytes] | None = None  # only while it gathers
        self._last_write = 0.0

    def write(self, data: bytes) -> None:
        self._largest = max(self._largest, len(data))
        if self._unsent is None and perf_counter() - self._last_write < BUSY_WITHIN:
            self.gather()
        if self._unsent is not None:
            self._unsent.append(data)
        elif not self._transport.is_closing():
            self._transport.write(data)
            self._written(len(data))

    def gather(self) -> None:
        """Keeps the frames that follow for one write, in the event loop's next turn."""
        if self._unsent is None:
            self._unsent = []
            asyncio.get_running_loop().call_soon(self.flush)

    def flush(self) -> None:
        frames, self._unsent = self._unsent, None
        if frames and not self._transport.is_closing():
            self._transport.writelines(frames)
            self._written(sum(map(len, frames)))

    def _written(self, size: int) -> None:
        if self._transport.get_write_buffer_size() > self._max_pending + 8 * self._largest + size:
            self._transport.abort()
        self._last_write = perf_counter()
