"""Copies current state into a stored log from time to time, so that the log's eviction cannot lose it.

A round of copying begins at the log's head, and writes every message that is kept from up to there, a part in
each append. So from the beginning of a complete round on, the log has each key's message, as a copy or as it
was published. A root rebuilds its tables from those records, and the log evicts none of them.

The parts say how far a round has got, so a restarted root, or another on the same log, can go on with it.
"""

from dataclasses import dataclass, field

import msgspec

from seshat.filters.batch import Batch
from seshat.overlay.envelope import Envelope, from_bytes, to_bytes

from .backend import Table
from .rows import KeptRows

PART_SIZE = 2 << 20

PackedColumn = tuple[memoryview, memoryview]


class StateCopy(msgspec.Struct, array_like=True):
    """A part of a round. It is a stored format."""

    key: tuple[str, ...]  # the topic's setting; empty if it no longer has one
    epoch: int
    afresh: bool  # the topic's state up to here is dropped
    round: int  # the head when the round began
    after: int
    last: int  # the round is complete when this reaches `round`
    columns: list[PackedColumn] = []  # keys and messages, then headers if there are any
    positions: bytes = b""
    times: bytes = b""
    expiries: bytes = b""

    def envelope(self, topic: str) -> Envelope:
        envelope = Envelope(topic, Batch.of(()))
        envelope.state_copy = msgspec.msgpack.encode(self)
        return envelope

    @classmethod
    def of(cls, envelope: Envelope) -> "StateCopy":
        return msgspec.msgpack.decode(envelope.state_copy, type=cls)


@dataclass
class TopicState:
    """One keyed topic as the log has it: its table, and how far that has been copied."""

    table: Table = field(default_factory=Table)
    key: tuple[str, ...] = ()  # while the log is read at a start, it is unknown until the first copy
    epoch: int = 0
    stored_from: int | None = None  # where the last complete round began
    round: int = 0
    copied: int = 0

    @property
    def copying(self) -> bool:
        return self.copied < self.round

    def next_part(self, head: int, size: int) -> StateCopy:
        """Returns the next part of the round, or the first of a new one."""
        end, after = (self.round, self.copied) if self.copying else (head, 0)
        rows, last = self.table.read(after, end, head, size)
        batches = [batch for batch in (rows.keys, rows.messages, rows.messages.headers) if batch]
        columns = [(memoryview(each.data), memoryview(to_bytes("I", each.bounds))) for each in batches]
        numbers = to_bytes("q", rows.positions), to_bytes("d", rows.times), to_bytes("d", rows.expiries)
        return StateCopy(self.key, self.epoch, False, end, after, last, columns, *numbers)

    def apply(self, part: StateCopy) -> None:
        """Applies a committed part. Its messages are new only to a root that is rebuilding its tables."""
        self.key, self.epoch, self.round, self.copied = part.key, part.epoch, part.round, part.last
        if not self.copying:
            self.stored_from = part.round
        if part.columns:
            keys, messages, *headers = (
                Batch(data, from_bytes("I", bytes(ends))) for data, ends in part.columns
            )
            numbers = (
                from_bytes("q", part.positions),
                from_bytes("d", part.times),
                from_bytes("d", part.expiries),
            )
            messages.headers = headers[0] if headers else None
            self.table.restore(KeptRows(keys, messages, *numbers))
