"""Replaces the messages of a delivery by the fields that its subscriptions have selected.

A message's fields are selected once for all subscriptions with the same list. Those that also get the same
messages share the result, and so its rendering.
"""

from array import array
from collections.abc import Mapping
from itertools import chain

from seshat.filters.batch import Batch
from seshat.filters.index import MatchMeter
from seshat.filters.selection import Selection
from seshat.overlay.envelope import Envelope

from .delivery import Delivery, RoutedBatch
from .layout import Hit

# The indices of the messages that are wanted in each form. None stands for the message as it is.
Forms = dict[Selection | None, "array[int]"]


class SelectedFields:
    """What has been selected from one routed batch."""

    def __init__(self) -> None:
        self.lines: dict[Selection, dict[int, bytes]] = {}  # by the message's index
        self.batches: dict[tuple[object, ...], tuple[RoutedBatch, Forms]] = {}  # with each form's rows
        self.too_slow: set[Selection] = set()  # those that have not finished on the event loop


def selected_from(batch: RoutedBatch) -> SelectedFields:
    known: SelectedFields = batch.selected or SelectedFields()
    batch.selected = known
    return known


def is_selected(delivery: Delivery, selections: Mapping[str, Selection]) -> bool:
    """Returns whether all the fields that a delivery needs have been selected already, for other readers."""
    known = selected_from(delivery.batch).lines
    for _, name, indices in delivery.hits:
        if (form := selections.get(name)) and not all(map(known.get(form, ()).__contains__, indices)):
            return False
    return True


def with_selected_fields(
    delivery: Delivery, selections: Mapping[str, Selection], meter: MatchMeter | None = None
) -> Delivery:
    """Returns a delivery that has a message once for each form in which it is wanted, in the same order."""
    by_form: dict[Selection | None, list[Hit]] = {}
    for hit in delivery.hits:
        by_form.setdefault(selections.get(hit[1]), []).append(hit)
    if not any(by_form):
        return delivery
    source = delivery.batch
    forms = {form: Delivery(source, hits).indices for form, hits in by_form.items()}
    known = selected_from(source)
    key = tuple([(form, indices.tobytes()) for form, indices in forms.items()])
    if key not in known.batches:
        envelope, rows = _in_forms(source.envelope, forms, known, meter)
        known.batches[key] = RoutedBatch(envelope, source.budget, source.can_wait, source.attempt), rows
    batch, rows = known.batches[key]
    hits = [
        (serial, name, _rows_of(indices, forms[form], rows[form]))
        for form, own in by_form.items()
        for serial, name, indices in own
    ]
    return Delivery(batch, hits)


def _rows_of(some: "array[int]", indices: "array[int]", rows: "array[int]") -> "array[int]":
    if len(some) == len(indices):
        return rows
    return array("I", map(dict(zip(indices, rows, strict=True)).__getitem__, some))


def _in_forms(
    envelope: Envelope, forms: Forms, known: SelectedFields, meter: MatchMeter | None
) -> tuple[Envelope, Forms]:
    """Returns the envelope of all the forms, and the rows of each in it."""
    indices = [*chain.from_iterable(forms.values())]
    bodies = [
        body for form, wanted in forms.items() for body in _bodies(envelope.batch, form, wanted, known, meter)
    ]
    order = sorted(range(len(indices)), key=indices.__getitem__)
    result = envelope.rows(array("I", map(indices.__getitem__, order)))
    result.batch, headers = Batch.of(map(bodies.__getitem__, order)), result.batch.headers
    result.batch.headers = headers
    places, rows, start = array("I", sorted(range(len(order)), key=order.__getitem__)), {}, 0
    for form, wanted in forms.items():
        rows[form], start = places[start : start + len(wanted)], start + len(wanted)
    return result, rows


def _bodies(
    batch: Batch,
    form: Selection | None,
    wanted: "array[int]",
    known: SelectedFields,
    meter: MatchMeter | None,
) -> list[bytes]:
    if form is None:
        return list(batch.take(wanted))
    lines = known.lines.setdefault(form, {})
    if missing := array("I", [index for index in wanted if index not in lines]):
        lines.update(zip(missing, form.apply(batch.take(missing), meter), strict=True))
    return [lines[index] for index in wanted]
