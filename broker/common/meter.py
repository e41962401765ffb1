"""Measures the recent rate of a counter."""

from collections import deque

READINGS = 4


class Meter:
    """The rate of a counter over its last few readings."""

    def __init__(self) -> None:
        self._readings: deque[tuple[float, int]] = deque(maxlen=READINGS)

    def read(self, now: float, count: int) -> None:
        self._readings.append((now, count))

    @property
    def is_idle(self) -> bool:
        """Whether the counter has stood still for all the time that is measured."""
        return len(self._readings) == READINGS and not self.rate

    @property
    def rate(self) -> float:
        if len(self._readings) < 2:
            return 0.0
        (start, before), (end, after) = self._readings[0], self._readings[-1]
        return (after - before) / (end - start)
