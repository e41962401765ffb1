"""Thins out an event stream, for the parameter `sample`."""

import random
import time
from array import array

from ...routing.delivery import Delivery

SAMPLE_BYTES_PER_SECOND = 1 << 20


class Sampler:
    """Picks a few of a stream's matches each second, for a person to look at.

    It has one token bucket for messages and one for bytes. The second may go below zero, so that even a very
    large message can be picked.
    """

    def __init__(self, rate: int) -> None:
        self._rate = rate
        self._messages, self._bytes = float(rate), float(SAMPLE_BYTES_PER_SECOND)
        self._filled = self._reported = time.monotonic()
        self._matched = self._sent = 0

    def pick(self, delivery: Delivery, *, room: bool) -> "array[int]":
        """Returns the indices of a few of the messages. Without room at the reader, they are only counted."""
        now, matches, picked = time.monotonic(), delivery.indices, array("I")
        seconds, self._filled = now - self._filled, now
        self._messages = min(self._rate, self._messages + seconds * self._rate)
        self._bytes = min(SAMPLE_BYTES_PER_SECOND, self._bytes + seconds * SAMPLE_BYTES_PER_SECOND)
        self._matched += len(matches)
        count = min(len(matches), int(self._messages)) if room else 0
        bounds = delivery.batch.envelope.batch.bounds
        for index in sorted(random.sample(matches, count)):
            if self._bytes > 0:
                self._messages -= 1
                self._bytes -= bounds[2 * index + 1] - bounds[2 * index]
                picked.append(index)
        self._sent += len(picked)
        return picked

    def report(self) -> dict[str, float]:
        """Returns the counts since the last report."""
        now = time.monotonic()
        report = {"matched": self._matched, "sent": self._sent, "seconds": round(now - self._reported, 3)}
        self._matched, self._sent, self._reported = 0, 0, now
        return report
