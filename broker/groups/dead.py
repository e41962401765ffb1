from seshat.filters.batch import Batch
from seshat.overlay.dead import DEAD_PREFIX, ORIGIN, original_topic
from seshat.overlay.envelope import Envelope


def is_dead(e):
    return original_topic(e) is not None


def as_dead(e, group):
    return Envelope(
        DEAD_PREFIX + group, e.batch.compact(), columns={ORIGIN: Batch.of([e.topic.encode()] * len(e))}
    )
