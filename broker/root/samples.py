"""A few of the latest messages of each topic, from which a broker tells what fields there are."""

from array import array
from bisect import bisect_right
from collections import deque
from collections.abc import Iterable
from itertools import accumulate, chain

from seshat.overlay.changes import published
from seshat.overlay.dead import original_topic
from seshat.overlay.envelope import Envelope

TOPICS = 32
BATCHES = 32  # of one topic
TOPIC_SIZE = 256 << 10  # the latest batch is kept, however large
SAMPLE_MESSAGES = 256
SAMPLE_SIZE = 256 << 10
SAMPLE_LIMIT = 4 << 20  # the pick that passes it is the last


class TopicSamples:
    """The latest batches of one topic."""

    def __init__(self) -> None:
        self.batches: deque[Envelope] = deque()
        self._size = 0

    def add(self, envelope: Envelope) -> None:
        self._size += len(envelope.batch.data)
        while self.batches and (self._size > TOPIC_SIZE or len(self.batches) == BATCHES):
            oldest = self.batches.popleft()
            self._size -= len(oldest.batch.data)
        self.batches.append(envelope)


class Samples:
    """Keeps the latest batches of the latest topics, and picks from them only when a sample is requested."""

    def __init__(self) -> None:
        self._topics: dict[str, TopicSamples] = {}  # the one that was published to last comes last

    def add(self, envelope: Envelope) -> None:
        if envelope.columns:
            envelope = published(envelope)
            # Not everyone who may read the topic of a dead message may see that message.
            if not envelope or original_topic(envelope):
                return
        topic = self._topics.pop(envelope.topic, None)
        if topic is None:
            topic = TopicSamples()
            if len(self._topics) == TOPICS:
                del self._topics[next(iter(self._topics))]
        self._topics[envelope.topic] = topic
        topic.add(envelope)

    def starts(self) -> dict[str, int]:
        """Returns the position at which each topic's batches begin."""
        return {name: topic.batches[0].first for name, topic in self._topics.items()}

    def restore(self, older: Iterable[Envelope]) -> None:
        """Adds batches that may be older than those that are kept."""
        kept = [topic.batches for topic in self._topics.values()]
        held, self._topics = {envelope.first: envelope for envelope in chain(older, *kept)}, {}
        for position in sorted(held):
            self.add(held[position])

    def sample(self) -> list[Envelope]:
        picks: list[Envelope] = []
        for topic in self._topics.values():
            shares = len(self._topics) * len(topic.batches)
            picks += [
                _spread(each, SAMPLE_MESSAGES // shares, SAMPLE_SIZE // shares) for each in topic.batches
            ]
        # Each batch gives a message, however large. Together they must still fit in one frame of a link.
        picks.sort(key=lambda envelope: envelope.batch.size)
        sizes = list(accumulate(envelope.batch.size for envelope in picks))
        return sorted(picks[: bisect_right(sizes, SAMPLE_LIMIT) + 1], key=lambda each: each.first)


def _spread(envelope: Envelope, count: int, size: int) -> Envelope:
    """Picks about so many messages and bytes from all over the batch, always including the last."""
    total = len(envelope)
    count = max(1, min(count, total, total * size // envelope.batch.size))
    if count == total:
        return envelope
    # Steps of the golden ratio, as even steps would miss every other kind in a stream that alternates.
    picks = {total - 1 - int(total * (n * 0.6180339887 % 1)) for n in range(count)}
    return envelope.take(array("I", sorted(picks)))
