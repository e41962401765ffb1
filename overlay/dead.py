"""Dead messages: those that a group has given up, and has published again on the topic `dead.GROUP`.

A column marks them, and holds the topic that they were first published on. Clients cannot set columns, so a
message that a client publishes on such a topic is an ordinary one.
"""

from .envelope import Envelope
from .topics import topic_matches

DEAD_PREFIX = "dead."
ORIGIN = "origin"


def original_topic(envelope: Envelope) -> str | None:
    """Returns the topic that dead messages came from, or None for ordinary ones."""
    column = envelope.columns.get(ORIGIN)
    return column[0].decode(errors="replace") if column else None


def asks_for_dead(topics: str, topic: str) -> bool:
    """Returns whether a glob that starts with `dead.` matches the topic. `*` gets no dead messages."""
    return any(glob.startswith(DEAD_PREFIX) and topic_matches(glob, topic) for glob in topics.split(","))
