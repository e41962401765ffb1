"""A few of the latest messages of each topic, from which a broker tells what fields there are."""

from array import array
from bisect import bisect_right
from collections import OrderedDict, deque
from collections.abc import Iterable
from itertools import accumulate, chain

from seshat.overlay.stream import Numbered

TOPICS = 32
BATCHES = 32  # of one topic
TOPIC_SIZE = 256 << 10  # the latest batch is kept, however large
SAMPLE_MESSAGES = 256
SAMPLE_SIZE = 256 << 10
SAMPLE_LIMIT = 4 << 20  # the pick that passes it is the last


class Samples:
    """Keeping is cheap, for it happens to every batch. The choosing is left until somebody asks."""

    def __init__(self) -> None:
        self._batches: OrderedDict[str, deque[Numbered]] = OrderedDict()
        self._sizes: dict[str, int] = {}

    def add(self, messages: Numbered) -> None:
        topic = messages.topic
        if topic not in self._batches:
            if len(self._batches) == TOPICS:
                del self._sizes[self._batches.popitem(last=False)[0]]
            self._batches[topic], self._sizes[topic] = deque(), 0
        self._batches.move_to_end(topic)
        batches = self._batches[topic]
        size = self._sizes[topic] + len(messages.batch.data)
        while batches and (size > TOPIC_SIZE or len(batches) == BATCHES):
            size -= len(batches.popleft().batch.data)
        batches.append(messages)
        self._sizes[topic] = size

    def starts(self) -> dict[str, int]:
        """Where in the log each topic's batches begin."""
        return {topic: batches[0].positions[0] for topic, batches in self._batches.items()}

    def restore(self, older: Iterable[Numbered]) -> None:
        """Takes batches that may have come before those that it has."""
        held = {messages.positions[0]: messages for messages in chain(older, *self._batches.values())}
        self._batches, self._sizes = OrderedDict(), {}
        for position in sorted(held):
            self.add(held[position])

    def sample(self) -> list[Numbered]:
        picks: list[Numbered] = []
        for batches in self._batches.values():
            shares = len(self._batches) * len(batches)
            picks += [_spread(each, SAMPLE_MESSAGES // shares, SAMPLE_SIZE // shares) for each in batches]
        # Each batch gives a message, however large. Together they must still fit in one frame of a link.
        picks.sort(key=lambda messages: messages.batch.size)
        sizes = list(accumulate(messages.batch.size for messages in picks))
        return sorted(picks[: bisect_right(sizes, SAMPLE_LIMIT) + 1], key=lambda each: each.positions[0])


def _spread(messages: Numbered, count: int, size: int) -> Numbered:
    """About so many of the messages, and so many bytes, from all over the batch. The last is among them."""
    total = len(messages)
    count = max(1, min(count, total, total * size // messages.batch.size))
    if count == total:
        return messages
    # Steps of the golden ratio, as even steps would miss every other kind in a stream that alternates.
    picks = {total - 1 - int(total * (n * 0.6180339887 % 1)) for n in range(count)}
    return messages.take(array("I", sorted(picks)))
