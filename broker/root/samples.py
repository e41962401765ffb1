"""A few of the latest messages of each topic, from which a broker tells what fields there are."""

from array import array
from bisect import bisect_right
from collections import OrderedDict, deque
from collections.abc import Iterable
from itertools import accumulate, chain

from seshat.overlay.dead import original_topic
from seshat.overlay.envelope import Envelope

TOPICS = 32
BATCHES = 32  # of one topic
TOPIC_SIZE = 256 << 10  # the latest batch is kept, however large
SAMPLE_MESSAGES = 256
SAMPLE_SIZE = 256 << 10
SAMPLE_LIMIT = 4 << 20  # the pick that passes it is the last


class Samples:
    """Keeps the latest batches of the latest topics, and picks from them only when a sample is requested."""

    def __init__(self) -> None:
        self._batches: OrderedDict[str, deque[Envelope]] = OrderedDict()
        self._sizes: dict[str, int] = {}

    def add(self, envelope: Envelope) -> None:
        if envelope.columns and original_topic(envelope):  # not all who may read its topic may see it
            return
        topic = envelope.topic
        if topic not in self._batches:
            if len(self._batches) == TOPICS:
                del self._sizes[self._batches.popitem(last=False)[0]]
            self._batches[topic], self._sizes[topic] = deque(), 0
        self._batches.move_to_end(topic)
        batches = self._batches[topic]
        size = self._sizes[topic] + len(envelope.batch.data)
        while batches and (size > TOPIC_SIZE or len(batches) == BATCHES):
            size -= len(batches.popleft().batch.data)
        batches.append(envelope)
        self._sizes[topic] = size

    def starts(self) -> dict[str, int]:
        """Returns the position at which each topic's batches begin."""
        return {topic: batches[0].positions[0] for topic, batches in self._batches.items()}

    def restore(self, older: Iterable[Envelope]) -> None:
        """Adds batches that may be older than those that are kept."""
        held = {envelope.positions[0]: envelope for envelope in chain(older, *self._batches.values())}
        self._batches, self._sizes = OrderedDict(), {}
        for position in sorted(held):
            self.add(held[position])

    def sample(self) -> list[Envelope]:
        picks: list[Envelope] = []
        for batches in self._batches.values():
            shares = len(self._batches) * len(batches)
            picks += [_spread(each, SAMPLE_MESSAGES // shares, SAMPLE_SIZE // shares) for each in batches]
        # Each batch gives a message, however large. Together they must still fit in one frame of a link.
        picks.sort(key=lambda envelope: envelope.batch.size)
        sizes = list(accumulate(envelope.batch.size for envelope in picks))
        return sorted(picks[: bisect_right(sizes, SAMPLE_LIMIT) + 1], key=lambda each: each.positions[0])


def _spread(envelope: Envelope, count: int, size: int) -> Envelope:
    """Picks about so many messages and bytes from all over the batch, always including the last."""
    total = len(envelope)
    count = max(1, min(count, total, total * size // envelope.batch.size))
    if count == total:
        return envelope
    # Steps of the golden ratio, as even steps would miss every other kind in a stream that alternates.
    picks = {total - 1 - int(total * (n * 0.6180339887 % 1)) for n in range(count)}
    return envelope.take(array("I", sorted(picks)))
