"""What goes into a topic's table and comes out of it: many rows at once, as columns."""

from array import array
from typing import NamedTuple

from seshat.filters.batch import Batch
from seshat.overlay.changes import KEY, UNKEPT
from seshat.overlay.envelope import Envelope

KEY_COST = 128  # what a key counts towards `limits.state_size`, besides its text, its message and its headers


class ChangeRows(NamedTuple):
    """Changes to keys. A row with an item in `unkept` removes its key, and one without a key does nothing."""

    keys: Batch
    messages: Batch
    unkept: Batch | None


class FormerRows(NamedTuple):
    """For each change, the message that it replaces or removes, which is empty if there is none."""

    messages: Batch
    times: "array[float]"  # 0 for a message of the same append
    refused: list[int]  # the changes that would add a key for which there is no room
    void: list[int]  # the removals that find nothing to remove


class KeptRows(NamedTuple):
    """Kept messages, in the order of their positions."""

    keys: Batch
    messages: Batch
    positions: "array[int]"
    times: "array[float]"
    expiries: "array[float]"


def change_rows(envelope: Envelope) -> ChangeRows:
    return ChangeRows(envelope.columns[KEY], envelope.batch, envelope.columns.get(UNKEPT))
