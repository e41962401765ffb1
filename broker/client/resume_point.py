"""A subscription's position in the stream, which outlives its connections."""

from contextlib import suppress
from datetime import datetime, timedelta

from ..config import Duration
from .messages import GapError, Message

Start = int | str | datetime | timedelta


class ResumePoint:
    """Works out where to resume after a lost connection. Times are seconds on any steady clock."""

    def __init__(self, start: Start | None, now: float, *, durable: bool = False) -> None:
        self.log: str | None = None  # the id of the log that the positions belong to, if it is known
        self.acknowledged = 0
        self._durable = durable
        self._start = _normal(start)
        self._start_time = now  # an age counts back from here
        self._begun = False
        self._heard = now
        self._next: int | None = None  # the first position that has not been dealt with
        self._first_received = self._last_received = 0
        self._repeats_until = 0

    def resume(self, log: str | None, position: int | None, now: float) -> tuple[str | None, GapError | None]:
        """Return the `--from` for a broker with this log and position, and the gap, if there is one."""
        gap, known, self.log = None, self.log, log
        if self._begun and self._is_lost(known):
            # Positions are no use, so go by time.
            gap = GapError(self._next, None)
            self._start, self._start_time, self._next = timedelta(), self._heard, None
            self._first_received = self._last_received = self.acknowledged = 0
        if not self._begun and self._is_live:
            self._next = position + 1 if log and position else None
            return None, None
        if self._durable and self._last_received > self.acknowledged:
            # The broker must keep whatever is unacknowledged, so it is asked for again and dropped here.
            self._repeats_until = self._last_received
            return str(max(self._first_received, self.acknowledged + 1)), gap
        if self._next is not None:
            return str(self._next), gap
        if isinstance(self._start, timedelta):
            return f"{max(0.001, self._start.total_seconds() + now - self._start_time):.3f}s", gap
        return self._start, gap

    def begin(self) -> None:
        """Note that a broker has accepted the subscription."""
        self._begun = True

    def hear(self, now: float) -> None:
        """Note that the broker was heard from at this time."""
        self._heard = now

    def receive(self, messages: list[Message]) -> list[Message]:
        """Note that messages have arrived, and return those that are not repeats."""
        if self._repeats_until:
            messages = [message for message in messages if message.position > self._repeats_until]
        if messages:
            self._repeats_until = 0
            self._first_received = self._first_received or messages[0].position
            self._last_received = messages[-1].position
            self._next = self._last_received + 1
        return messages

    def acknowledge(self, position: int) -> None:
        """Note an acknowledgement, unless its position came from another log."""
        if self._first_received <= position <= self._last_received:
            self.acknowledged = max(self.acknowledged, position)

    def reach(self, position: int) -> None:
        """Note that every match up to this position has arrived."""
        if position >= self._repeats_until:
            self._next = position + 1

    def _is_lost(self, known_log: str | None) -> bool:
        """Return whether there is no position to resume from, as the log is another or none was learnt."""
        if known_log and self.log and known_log != self.log:
            return True
        return self._next is None and self._is_live

    @property
    def _is_live(self) -> bool:
        """Whether the subscription began with new messages, and no replay."""
        return self._start is None and not self._durable


def _normal(start: Start | None) -> str | timedelta | None:
    if isinstance(start, datetime):
        return start.astimezone().isoformat()
    if isinstance(start, str) and not start.isdigit():
        with suppress(ValueError, OverflowError):
            return timedelta(seconds=Duration.parse(start))
        return start.strip().replace(" ", "T", 1)  # as people write a time
    return str(start) if isinstance(start, int) else start
