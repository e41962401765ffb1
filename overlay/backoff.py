"""The delays between attempts that keep failing."""


class Backoff:
    """Gives delays that double from `first` up to `longest`."""

    def __init__(self, first: float, longest: float) -> None:
        self._first = self._delay = first
        self._longest = longest

    def next_delay(self) -> float:
        delay, self._delay = self._delay, min(2 * self._delay, self._longest)
        return delay

    def reset(self) -> None:
        """Starts again from the first delay, after a success."""
        self._delay = self._first
