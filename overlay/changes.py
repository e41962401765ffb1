"""The columns that the root adds to the envelopes of a keyed topic.

Each row of such an envelope is a change to one key. Besides the new message, it has the one that was kept
before, so any broker can tell whether the key has entered or left a query without remembering anything.

A removal or an expiry is a row with its own position and an empty message. No query matches an empty message,
so ordinary subscriptions never see these rows.

Cython compiles this module, with the types in `changes.pxd`.
"""

from array import array
from bisect import bisect_left
from collections.abc import Collection, Hashable, Sequence
from functools import lru_cache
from itertools import compress
from operator import ne

from msgspec import Struct

from seshat.filters.batch import Batch
from seshat.filters.index import Index, MatchMeter

from .envelope import Envelope, from_bytes, to_bytes

KEY = "key"  # a JSON array of texts; empty if the message lacks its key
UNKEPT = "unkept"  # why the message is not kept, or empty if it is. The column is absent if all are kept
EXPIRY = "expiry"  # when the message stops being current. Only the log has this column
TIME = "time"  # when each message was accepted, in a snapshot
FORMER = "former"  # the message that was kept for the key before; empty if there was none
FORMER_TIME = "former.time"  # 0 stands for the time of the envelope itself

TIME_COLUMNS = (EXPIRY, TIME, FORMER_TIME)
ROOT_COLUMNS = frozenset({KEY, UNKEPT, FORMER, *TIME_COLUMNS})

# The items of the column UNKEPT
KEYLESS, REMOVED, EXPIRED = b"keyless", b"removed", b"expired"
LEFT = b"left"  # the reason why a key has gone, if it still has a message


NO_ROWS = array("I")


class ChangedRows(Struct, gc=False):
    """What one query has found in an envelope, as ascending indices."""

    concerned: "array[int]"  # the new message or the former one matches
    kept: "array[int]"  # the new message matches, and is kept
    entering: "array[int]"  # those of `kept` whose former message did not match
    gone: "array[int]"  # only the former message matches

    def since(self, index: int) -> "ChangedRows":
        parts = self.concerned, self.kept, self.entering, self.gone
        return ChangedRows(*(rows[bisect_left(rows, index) :] for rows in parts))


def keys_of(envelope: Envelope) -> Batch | None:
    """Returns the key of each message, or None if the topic has no key."""
    return envelope.columns.get(KEY)


def published(envelope: Envelope, rows: "array[int] | None" = None) -> Envelope:
    """Returns all messages, or those in some rows, with no column of the root but their keys."""
    if FORMER not in envelope.columns:
        return envelope
    columns = {
        name: each for name, each in envelope.columns.items() if name == KEY or name not in ROOT_COLUMNS
    }
    plain = Envelope(envelope.topic, envelope.batch, envelope.positions, envelope.time, columns)
    if rows is not None:
        return plain.take(rows)
    return plain.take(filled(envelope.batch)) if UNKEPT in envelope.columns else plain


def message_count(envelope: Envelope) -> int:
    """Returns how many of the rows are published messages."""
    return len(filled(envelope.batch)) if UNKEPT in envelope.columns else len(envelope)


def reason_at(envelope: Envelope, row: int) -> str:
    """Returns why the key of a row has gone from a query that only its former message matches."""
    return ((UNKEPT in envelope.columns and envelope.columns[UNKEPT][row]) or LEFT).decode()


def revealing(envelope: Envelope, messages: Collection[int], formers: Collection[int]) -> Envelope:
    """Returns the rows that are in either set, with only those messages and those former messages."""
    rows = array("I", sorted({*messages, *formers}))
    part = envelope.take(rows)
    columns = {name: column for name, column in part.columns.items() if name != EXPIRY}
    columns[FORMER] = _only(columns[FORMER], rows, formers)
    return Envelope(part.topic, _only(part.batch, rows, messages), part.positions, part.time, columns)


def select_changes(
    index: Index,
    envelope: Envelope,
    partitions: Sequence[Hashable],
    only: Collection[int] | None,
    meter: MatchMeter | None,
) -> dict[int, ChangedRows]:
    """Runs the queries of some partitions on an envelope that has former messages. The keys are handles."""
    new = index.select(envelope.batch, partitions, only, meter)
    old = index.select(formers_of(envelope), partitions, only, meter)
    if UNKEPT in envelope.columns:
        unkept = set(filled(envelope.columns[UNKEPT]))
        new = {handle: kept for handle, rows in new.items() if (kept := _without(rows, unkept))}
    found = {
        handle: ChangedRows(rows, NO_ROWS, NO_ROWS, rows) for handle, rows in old.items() if handle not in new
    }
    for handle, kept in new.items():
        if (former := old.get(handle)) is None:
            found[handle] = ChangedRows(kept, kept, kept, NO_ROWS)
        elif former == kept:
            found[handle] = ChangedRows(kept, kept, NO_ROWS, NO_ROWS)
        else:
            gone = _without(former, set(kept))
            found[handle] = ChangedRows(
                array("I", sorted(kept + gone)), kept, _without(kept, set(former)), gone
            )
    return found


def formers_of(envelope: Envelope) -> Batch:
    """Returns the former messages, for matching. The batch is a new one, so the log never keeps its scan."""
    formers, times = envelope.columns[FORMER], times_in(envelope.columns[FORMER_TIME])
    if bytes(8) in times.tobytes():
        times = array("d", [time or envelope.time for time in times])
    return Batch(formers.data, formers.bounds, headers=formers.headers, time=times)


def with_own_times(envelope: Envelope) -> Envelope:
    """Makes NOW() stand for each message's own time, if the envelope is part of a snapshot."""
    if TIME in envelope.columns:
        envelope.batch.time = times_in(envelope.columns[TIME])
    return envelope


def validate_changes(envelope: Envelope, *, from_root: bool) -> None:
    """Raises ValueError unless the columns of an envelope from another broker are consistent."""
    columns = envelope.columns
    if not from_root and not ROOT_COLUMNS.isdisjoint(columns):
        raise ValueError("a batch with a column that only the root may set")
    if FORMER in columns and not (KEY in columns and FORMER_TIME in columns):
        raise ValueError("replaced messages without their keys or times")
    if any(columns[name].size != 8 * len(envelope) for name in TIME_COLUMNS if name in columns):
        raise ValueError("a column of times with something else in it")


def empty_column(count: int) -> Batch:
    return Batch(b"", array("I", bytes(8 * count)))


def filled(column: Batch) -> "array[int]":
    """Returns the indices of the items that are not empty."""
    bounds = column.bounds
    return array("I", compress(range(len(column)), map(ne, bounds[::2], bounds[1::2])))


def time_column(times: "array[float]") -> Batch:
    return Batch(to_bytes("d", times), _time_bounds(len(times).bit_length())[: 2 * len(times)])


def times_in(column: Batch) -> "array[float]":
    """Undoes `time_column`."""
    packed = bytearray(column.lines())
    del packed[8::9]
    return from_bytes("d", packed)


def _without(rows: "array[int]", unwanted: set[int]) -> "array[int]":
    return array("I", [row for row in rows if row not in unwanted])


def _only(batch: Batch, rows: "array[int]", shown: Collection[int]) -> Batch:
    """Empties the items whose rows are not shown. The result holds none of their bytes."""
    if len(shown) == len(rows):
        return batch
    wanted = set(shown)
    messages, headers = (
        [item if row in wanted else b"" for row, item in zip(rows, items, strict=False)]
        for items in (batch, batch.headers or ())
    )
    return Batch.of(messages, headers)


@lru_cache(maxsize=16)
def _time_bounds(bits: int) -> "array[int]":
    return array("I", [8 * (index + side) for index in range(1 << bits) for side in (0, 1)])
