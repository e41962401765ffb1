"""Makes dead messages of those that a group gives up."""

from seshat.filters.batch import Batch
from seshat.overlay.dead import DEAD_PREFIX, ORIGIN
from seshat.overlay.envelope import Envelope


def as_dead(envelope: Envelope, group: str) -> Envelope:
    """Returns the messages as they are published on the group's topic for dead messages."""
    origin = Batch.of([envelope.topic.encode()] * len(envelope))
    return Envelope(DEAD_PREFIX + group, envelope.batch.compact(), columns={ORIGIN: origin})
