"""Counts the messages of each topic. Publishers choose the names, so their number is bounded here."""

from ..common.meter import Meter

MAX_TOPICS = 10_000
MAX_PERMANENT = 100  # the first topics are never forgotten, so that each can be a series in the metrics
OTHER_TOPICS = "(others)"  # no topic can have this name


class TopicTally:
    __slots__ = ("messages", "meter")

    def __init__(self) -> None:
        self.messages = 0
        self.meter = Meter()


class TopicTallies(dict[str, TopicTally]):
    """A count for each topic, made when it is first looked up. One that finds no room counts as `others`."""

    def __init__(self) -> None:
        self.others = TopicTally()
        self._measured_at: float | None = None

    def __missing__(self, topic: str) -> TopicTally:
        if len(self) >= MAX_TOPICS:
            return self.others
        count = self[topic] = TopicTally()
        if self._measured_at is not None:  # so that its first messages count for its rate
            count.meter.read(self._measured_at, 0)
        return count

    def tick(self, now: float) -> None:
        """Measures the rates. If there is no room for new topics, it adds the idle ones to `others`."""
        self._measured_at = now
        for count in (*self.values(), self.others):
            count.meter.read(now, count.messages)
        if len(self) >= MAX_TOPICS:
            for topic in [topic for topic in list(self)[MAX_PERMANENT:] if self[topic].meter.is_idle]:
                self.others.messages += self.pop(topic).messages

    def series(self) -> dict[str, int]:
        """Returns the messages of the permanent topics, and those of all the rest as `OTHER_TOPICS`."""
        counts = [(topic, count.messages) for topic, count in self.items()]
        rest = self.others.messages + sum(messages for _, messages in counts[MAX_PERMANENT:])
        return {**dict(counts[:MAX_PERMANENT]), OTHER_TOPICS: rest}
