"""Drives a Decoder as a caller would."""

from seshat.broker.input import Decoder, InputOptions, Notice
from seshat.filters.batch import Batch
from seshat.filters.framing import Rejected
from seshat.filters.scan import check_message
from support.framing import in_pieces


def spread(events):
    """Returns the events, with each batch replaced by its messages as text."""
    found = []
    for event in events:
        for message in event if isinstance(event, Batch) else ():
            check_message(message)
            found.append(message.decode())
        found += [] if isinstance(event, Batch) else [event]
    return found


def decoder_for(name, message_size=8 << 20, **options):
    return Decoder(InputOptions(**options), name=name, message_size=message_size)


def decode_pieces(name, pieces, **options):
    """Decodes the pieces, and returns the messages and rejections in order, then the notices."""
    decoder = decoder_for(name, **options)
    events = [event for piece in pieces for event in spread(decoder.feed(piece))] + spread(decoder.finish())
    return sorted(events, key=lambda event: isinstance(event, Notice))


def decode(name, data, **options):
    """Decodes the data, and checks that the result does not depend on where the reads fall."""
    data = data.encode() if isinstance(data, str) else data
    whole = decode_pieces(name, [data], **options)
    for size in (1, 3, 50):
        assert decode_pieces(name, in_pieces(data, size), **options) == whole, size
    return whole


def outline(events):
    """Returns the events, with each rejection replaced by its line number."""
    return [event.line if isinstance(event, Rejected) else event for event in events]
