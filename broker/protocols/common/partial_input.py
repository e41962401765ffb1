"""Input that has come but is not whole yet, over all connections. Past the limit, the largest holder goes."""

from typing import Protocol


class Holder(Protocol):
    def holds_too_much(self, reason: str) -> None:
        """It must drop its input and end the connection."""


class PartialInput:
    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._sizes: dict[Holder, int] = {}
        self._total = 0

    def hold(self, holder: Holder, size: int) -> None:
        """Records how many bytes it has now: 0 at the last."""
        self._total += size - self._sizes.pop(holder, 0)
        if size:
            self._sizes[holder] = size
        while self._total > self._limit:
            largest = max(self._sizes, key=self._sizes.__getitem__)
            self._total -= self._sizes.pop(largest)
            largest.holds_too_much(
                f"half-sent messages have reached limits.partial_total, {self._limit} bytes"
            )
