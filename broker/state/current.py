"""The tables of all keyed topics. They change only by what the log has committed, so they agree with it."""

import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import partial

from msgspec import Struct
from msgspec.structs import astuple

from seshat.filters.index import Index
from seshat.overlay.changes import EXPIRY, FORMER, times_in
from seshat.overlay.envelope import Envelope

from ..config import Config, Topic
from ..log import cost_of
from .copies import StateCopy, TopicState
from .rows import change_rows
from .rules import KeyRules, TopicCounts

# A round of copying is due when the log has grown by the size of the state. That bounds both the share of the
# log that copies take, and how much a starting root has to read.
MIN_GROWTH = 1 << 20
TOPIC_COST = 8 << 10
ROUNDS_PER_RETENTION = 8  # in a slow stream, so that the log keeps little beyond `retain_for`


class TopicReport(Struct):
    """The figures of one keyed topic, as `stats` shows them."""

    keys: int
    bytes: int
    without_key: int
    unreadable_expiry: int
    refused: int


class CurrentState:
    """The current state of all keyed topics at the root.

    `rules` has the keys that this root's settings define, and `topics` has the state that the log holds.
    """

    def __init__(
        self,
        config: Config,
        index: Index,
        warn: Callable[..., None],
        clock: Callable[[], float] = time.time,
    ) -> None:
        """Raises ConfigError."""
        self.rules: dict[str, KeyRules] = {}
        self.limits = config.limits
        self.day_first = config.day_first
        self.warn = warn
        self.clock = clock
        self.topics: dict[str, TopicState] = {}
        self.outdated: set[str] = set()  # topics whose configured key is not the one in the log
        self.counts: dict[str, TopicCounts] = defaultdict(TopicCounts)
        self._round_interval = config.retain_for / ROUNDS_PER_RETENTION
        self._restoring_from: int | None = None
        self._growth = 0  # the bytes appended to the log since the latest round of copying began
        self._round_time = 0.0
        self._index = index
        self.prepare(config.topics)()

    def prepare(self, topics: Mapping[str, Topic]) -> Callable[[], None]:
        """Checks the topics of a configuration, and returns what applies them. Raises ConfigError."""
        rules = {name: KeyRules(name, topic, self.day_first) for name, topic in topics.items() if topic.key}
        return partial(self._replace_rules, rules)

    @property
    def size(self) -> int:
        return sum(topic.table.size for topic in self.topics.values())

    @property
    def epochs(self) -> dict[str, int]:
        """The epoch of each keyed topic. It is 0 until the log has the key of this root's settings."""
        return dict.fromkeys(self.rules.keys() & self.outdated, 0) | {
            name: topic.epoch for name, topic in self.valid_topics.items()
        }

    @property
    def valid_topics(self) -> dict[str, TopicState]:
        return {name: topic for name, topic in self.topics.items() if name not in self.outdated}

    @property
    def stored_from(self) -> int | None:
        """The position after which the log has all that is needed to rebuild the tables."""
        starts = [topic.stored_from or self._restoring_from or 0 for topic in self.topics.values()]
        return min(starts, default=self._restoring_from)

    @property
    def round_is_due(self) -> bool:
        if not self._growth:
            return False
        enough = max(MIN_GROWTH, self.size + TOPIC_COST * len(self.topics))
        return self._growth > enough or self.clock() > self._round_time + self._round_interval

    def report(self) -> dict[str, TopicReport]:
        return {
            name: TopicReport(len(topic.table), topic.table.size, *astuple(self.counts[name]))
            for name, topic in sorted(self.topics.items())
        }

    def clear(self, stored_from: int | None) -> None:
        """Empties the tables, which the log's records after that position will fill again."""
        self.topics, self._restoring_from = {}, stored_from

    def compare_settings(self) -> bool:
        """Finds the topics whose `key` is not the one in the log, and returns whether there are any."""
        wanted = {name: rules.key for name, rules in self.rules.items()}
        stored = {name: topic.key for name, topic in self.topics.items()}
        self.outdated = {name for name in wanted | stored if wanted.get(name) != stored.get(name)}
        self._restoring_from = None
        for topic in self.topics.values():
            topic.table.sort()
        return bool(self.outdated)

    def needs_upkeep(self, *, on_disk: bool) -> bool:
        """Returns whether expiries, copies or a changed key must be appended, even if nobody publishes."""
        now, topics = self.clock(), self.topics.values()
        if self.outdated or any(topic.table.expired(now, 1) for topic in topics):
            return True
        return on_disk and (any(topic.copying for topic in topics) or (bool(topics) and self.round_is_due))

    def apply(self, envelope: Envelope) -> None:
        """Takes in a committed envelope, of any topic."""
        if envelope.state_copy:
            self._apply_copy(envelope.topic, StateCopy.of(envelope), envelope.time)
            return
        self._growth += cost_of(envelope)
        if FORMER in envelope.columns and envelope.positions:
            column = envelope.columns.get(EXPIRY)
            self._topic(envelope.topic).table.apply(
                change_rows(envelope),
                envelope.positions[0],
                envelope.time,
                times_in(column) if column else None,
            )

    def _replace_rules(self, rules: dict[str, KeyRules]) -> None:
        for each in rules.values():
            each.attach(self._index)
        for each in self.rules.values():
            each.detach()
        self.rules = rules

    def _apply_copy(self, name: str, part: StateCopy, written: float) -> None:
        if part.afresh:
            if former := self.topics.pop(name, None):
                self._note_dropped(name, former)
            if part.key == (self.rules[name].key if name in self.rules else ()):
                self.outdated.discard(name)
        if part.key:
            self._topic(name).apply(part)
        if not (part.after or part.afresh):
            self._growth, self._round_time = 0, written

    def _note_dropped(self, name: str, topic: TopicState) -> None:
        if name in self.outdated:
            self.warn(
                "a topic's key has changed, so its state starts afresh", topic=name, dropped=len(topic.table)
            )

    def _topic(self, name: str) -> TopicState:
        return self.topics.get(name) or self.topics.setdefault(name, TopicState())
