"""How many messages to match in one step, so that costly queries never block the event loop for long."""

from collections.abc import Iterator

from seshat.overlay.envelope import Envelope

from ..common.scheduler import TIME_SLICE

MAX_MATCHES = 4_000_000  # what one slice could come to, should every query suddenly match
MIN_LIMIT = 4096


class SliceSize:
    """It works like TCP's slow start: a new query shrinks the slices, and each quick slice lets them grow."""

    def __init__(self) -> None:
        self.messages = self._limit = MAX_MATCHES

    def shrink(self, subscriptions: int) -> None:
        """Notes a new subscription. There are now so many in all."""
        self._limit = max(MIN_LIMIT, MAX_MATCHES // max(1, subscriptions))
        self.messages = max(1, min(self.messages, MIN_LIMIT) // 2)

    def adapt(self, count: int, seconds: float) -> None:
        """Notes how long a slice of so many messages took."""
        if seconds > TIME_SLICE:
            self.messages = max(1, int(count * TIME_SLICE / seconds))
        elif 4 * count > self.messages:
            fitting = int(count * TIME_SLICE / max(seconds, 1e-6))
            self.messages = max(self.messages, min(4 * count, fitting, self._limit))

    def overran(self, count: int) -> None:
        """Notes that a slice of so many messages took so long that it was given up."""
        self.messages = max(1, count // 8)

    def cut(self, envelope: Envelope, start: int, max_bytes: int = 0) -> Envelope:
        """Returns the slice of an envelope that begins at `start`."""
        count = envelope.batch.count
        if count <= self.messages and not (start or max_bytes):
            return envelope
        longest = max(1, count * max_bytes // max(1, envelope.batch.size)) if max_bytes else count
        return envelope.slice(start, min(count, start + self.messages, start + longest))

    def slices(self, envelope: Envelope, max_bytes: int) -> Iterator[Envelope]:
        start = 0
        while start < envelope.batch.count:
            yield (part := self.cut(envelope, start, max_bytes))
            start += len(part)
