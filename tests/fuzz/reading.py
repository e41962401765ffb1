"""The oracle for every reader of a stream of messages."""

from seshat.filters.batch import Batch
from seshat.filters.scan import SCANNER, Names
from seshat.filters.scan.parsers import parser_for
from support.framing import in_pieces, one_by_one, read
from support.scanning import assert_same_records


def events_however_read(make_reader, data, size):
    """The events, which depend neither on where the reads fall nor on whether compiled code frames them."""
    names = Names()
    names.add("*")
    reader, events = make_reader(names), []
    reader.feed(data)
    reader.finish()
    while (event := reader.next_event()) is not None:
        if isinstance(event, Batch) and SCANNER == "compiled":
            assert_same_records(event, names)
        events += event if isinstance(event, Batch) else [event]

    events = one_by_one(events)
    assert one_by_one(read(make_reader(names), in_pieces(data, size))) == events, "the reads matter"
    for shortcut in (False, True):
        plain = make_reader(names)
        plain._fast_path, plain._takes_by_pattern = None, shortcut and not plain._record
        assert one_by_one(read(plain, [data])) == events, (
            "the walk or the shortcut differs from the fast path"
        )
    return events


def assert_within_limits(messages, size, depth):
    for message in messages:
        assert len(message) <= size
        parser_for(message).check(message, depth)


def read_with_timeouts(reader, data, size):
    """As if the sender paused after every read, for longer than a reader waits."""
    events = []
    for piece in in_pieces(data, size):
        events += read(reader, [piece], finish=False)
        reader.expire()
        events += read(reader, [], finish=False)
    return events + read(reader, [])
