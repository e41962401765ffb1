"""Prepares one append: it gives each change the message that it replaces, and adds expiries and copies.

Nothing here changes a table, as the append may fail or be overtaken by that of another root.
"""

import secrets
from array import array
from collections import defaultdict

from seshat.filters.batch import Batch
from seshat.overlay.changes import (
    EXPIRED,
    FORMER,
    FORMER_TIME,
    KEY,
    UNKEPT,
    empty_column,
    time_column,
)
from seshat.overlay.envelope import Envelope, Refusal

from .backend import Table, TableDraft
from .copies import PART_SIZE, StateCopy
from .current import CurrentState
from .rows import change_rows
from .rules import TopicCounts


class StateDraft:
    """Current state as it will be after the envelopes that have been added so far."""

    def __init__(self, state: CurrentState) -> None:
        self._state = state
        self._now = state.clock()
        self._tables: dict[str, TableDraft] = {}
        self._size = state.size
        self._counts: dict[str, TopicCounts] = defaultdict(TopicCounts)
        self._rules = state.rules  # a reload may replace them before the commit

    def upkeep(self, head: int, *, on_disk: bool) -> list[Envelope]:
        """Returns the envelopes that begin the append: changed keys, copies of state and expiries."""
        state = self._state
        envelopes = [self._start_afresh(name, head) for name in sorted(state.outdated)]
        topics = state.valid_topics
        if on_disk:
            copying = [name for name, topic in topics.items() if topic.copying]
            due = copying[:1] or (list(topics) if state.round_is_due else [])
            envelopes += [topics[name].next_part(head, PART_SIZE // len(due)).envelope(name) for name in due]
        for name, topic in topics.items():
            if keys := topic.table.expired(self._now, PART_SIZE):
                columns = {KEY: keys, UNKEPT: Batch.of([EXPIRED] * len(keys))}
                envelopes.append(self._change(Envelope(name, empty_column(len(keys)), columns=columns))[0])
        return envelopes

    def add(self, envelope: Envelope) -> tuple[Envelope, Batch | None]:
        """Returns a published envelope as the log is to store it, and the messages that are refused."""
        state, name = self._state, envelope.topic
        if not (envelope and (rules := self._rules.get(name))):
            return envelope, None
        if name not in state.outdated and (name not in state.topics or state.topics[name].key != rules.key):
            state.warn("messages are not kept, as another root has since set another key", topic=name)
            return envelope, None
        changes, refused = self._change(rules.read(envelope, self._now, self._counts[name]))
        changes.ticket, changes.duplicates = envelope.ticket, envelope.duplicates
        changes.unique_keys = envelope.unique_keys
        if refused:
            self._counts[name].refused += len(refused)
            changes.refusal = Refusal(len(refused), self._why_full(name))
            state.warn("refused messages with new keys", reason=changes.refusal.reason)
        return changes, refused

    def committed(self) -> None:
        """Adds the counts of this append to the totals, once the log has it."""
        for name, counts in self._counts.items():
            total = self._state.counts[name]
            if counts.without_key and not total.without_key:
                self._state.warn(
                    "a message lacks a field of its topic's key, and is not kept",
                    topic=name,
                    key=self._rules[name].key,
                )
            total.without_key += counts.without_key
            total.unreadable_expiry += counts.unreadable_expiry
            total.refused += counts.refused

    def _start_afresh(self, name: str, head: int) -> Envelope:
        rules, self._tables[name] = self._state.rules.get(name), Table().draft()
        return StateCopy(rules.key if rules else (), secrets.randbits(32), True, head, 0, head).envelope(name)

    def _change(self, envelope: Envelope) -> tuple[Envelope, Batch | None]:
        name, limits = envelope.topic, self._state.limits
        if name not in self._tables:
            self._tables[name] = self._state.topics[name].table.draft()
        table = self._tables[name]
        others = self._size - table.size
        formers = table.change(change_rows(envelope), limits.keys, limits.state_size - others)
        self._size = others + table.size
        envelope.columns = {
            **envelope.columns,
            FORMER: formers.messages,
            FORMER_TIME: time_column(formers.times),
        }
        if not (formers.refused or formers.void):
            return envelope, None
        return envelope.without(formers.refused + formers.void), envelope.batch.take(
            array("I", formers.refused)
        )

    def _why_full(self, name: str) -> str:
        limits = self._state.limits
        if self._tables[name].count >= limits.keys:
            return f"the topic {name} is at limits.keys, {limits.keys}"
        return f"current state is at limits.state_size, {limits.state_size} bytes"
