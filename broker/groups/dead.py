"""Turns the messages that a group gives up into dead messages."""

from seshat.filters.batch import Batch
from seshat.filters.errors import HeaderSizeError
from seshat.filters.headers import encode_headers
from seshat.overlay.dead import DEAD_PREFIX, ORIGIN
from seshat.overlay.envelope import Envelope


def as_dead(envelope: Envelope, group: str) -> Envelope:
    """Returns the messages as they are published on the group's topic for dead messages."""
    headers = [_headers(envelope, index, group) for index in range(len(envelope))]
    origin = Batch.of([envelope.topic.encode()] * len(envelope))
    return Envelope(DEAD_PREFIX + group, Batch.of(envelope.batch, headers), columns={ORIGIN: origin})


def _headers(envelope: Envelope, index: int, group: str) -> bytes:
    added = {"group": group, "topic": envelope.topic, "position": str(envelope.positions[index])}
    try:
        return encode_headers(envelope.batch.headers_at(index) | added)
    except HeaderSizeError:  # the message's own headers are left out; `position` finds them in the log
        return encode_headers(added)
