"""Drives a Framer or a LineReader as a caller would."""

from seshat.filters.batch import Batch
from seshat.filters.framing import Rejected


def drain(reader):
    """Returns the events that are ready, with each batch replaced by its messages."""
    events = []
    while (event := reader.next_event()) is not None:
        events += list(event) if isinstance(event, Batch) else [event]
    return events


def read(reader, pieces, finish=True):
    events = []
    for piece in pieces:
        reader.feed(piece)
        events += drain(reader)
    if finish:
        reader.finish()
    return events + drain(reader)


def in_pieces(data, size):
    return [data[start : start + size] for start in range(0, len(data), size)]


def at_random(chance, data):
    cuts = sorted(chance.randrange(len(data) + 1) for _ in range(chance.choice([0, 1, 3, 20, 200])))
    return [data[start:end] for start, end in zip([0, *cuts], [*cuts, len(data)], strict=True)]


def however_read(make_reader, data):
    """Returns the events for an input, and checks that they do not depend on where the reads fall."""
    whole = read(make_reader(), [data])
    for size in (1, 2, 7):
        assert read(make_reader(), in_pieces(data, size)) == whole, size
    return whole


def messages(events):
    return [event for event in events if isinstance(event, bytes)]


def one_by_one(events):
    """Expands each run of rejections into single ones.

    Later ones lose their line, which depends on the reads.
    """
    spread = [each for event in events for each in [event] * getattr(event, "times", 1)]
    return [
        event._replace(line=0, times=1) if isinstance(event, Rejected) and number >= 100 else event
        for number, event in enumerate(spread)
    ]
