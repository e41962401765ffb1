"""How many messages to route in one go, so that costly queries never keep the event loop for long."""

from array import array
from collections.abc import Iterator

from seshat.overlay.stream import Numbered

from .scheduler import TURN

MOST_MATCHES = 4_000_000  # what one slice could come to, should every query suddenly match
ALWAYS_ALLOWED = 1024


class Slicer:
    """Like TCP's slow start: new queries shrink the slices, and each quick slice lets them grow."""

    def __init__(self) -> None:
        self._stride = MOST_MATCHES
        self._longest = MOST_MATCHES

    def added(self, subscriptions: int) -> None:
        """There is a new subscription, and so many in all."""
        self._longest = max(ALWAYS_ALLOWED, MOST_MATCHES // subscriptions)
        self._stride = max(1, min(self._stride, ALWAYS_ALLOWED * 4) // 2)

    def slices(self, messages: Numbered) -> Iterator[Numbered]:
        """The caller routes each at once, and says how long that took."""
        start = 0
        while start < len(messages):
            stop = min(len(messages), start + self._stride)
            yield messages if stop - start == len(messages) else messages.take(array("I", range(start, stop)))
            start = stop

    def took(self, count: int, seconds: float) -> None:
        fitting = int(count * TURN / max(seconds, 1e-6))
        if seconds > TURN:
            self._stride = max(1, fitting)
        else:
            self._stride = max(self._stride, min(4 * count, fitting, self._longest))
