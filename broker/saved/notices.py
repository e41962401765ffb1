"""Works out what saved queries with `entering` or `gone` store when the keys of a topic change."""

from array import array
from collections.abc import Mapping

from seshat.filters.batch import Batch
from seshat.overlay.changes import FORMER, NO_ROWS, reason_at
from seshat.overlay.envelope import Envelope

from ..routing.delivery import Delivery, RoutedBatch
from .query_store import Definition

EVENT = "event"  # a column with the reason why a key has gone, which is empty for a match


def with_notices(delivery: Delivery, definitions: Mapping[str, Definition]) -> Delivery | None:
    """Returns the part of a delivery that is to be stored, if any. `definitions` is by subscription name.

    A key that has gone is stored as the last message that matched, at the position of the change.
    """
    source, wanted = delivery.batch.envelope, []
    for serial, name, matches in delivery.hits:
        gone, definition = NO_ROWS, definitions[name]
        if (rows := delivery.batch.changes.get(serial)) is not None:
            matches = rows.entering if definition.entering else rows.kept
            gone = rows.gone if definition.gone else NO_ROWS
        if items := sorted([(row, False) for row in matches] + [(row, True) for row in gone]):
            wanted.append((serial, name, items))
    if not wanted:
        return None
    stored = sorted({item for _, _, items in wanted for item in items})
    sides = [(source.columns[FORMER] if has_gone else source.batch, row) for row, has_gone in stored]
    envelope = Envelope(
        source.topic,
        Batch.of(
            [side[row] for side, row in sides],
            [side.headers[row] if side.headers else b"" for side, row in sides],
        ),
        array("q", [source.positions[row] for row, _ in stored]),
        columns={
            EVENT: Batch.of(reason_at(source, row).encode() if has_gone else b"" for row, has_gone in stored)
        },
    )
    places = {item: place for place, item in enumerate(stored)}
    hits = [(serial, name, array("I", [places[item] for item in items])) for serial, name, items in wanted]
    return Delivery(RoutedBatch(envelope, 0, True), hits)
