"""What only the root does: it drops repeats, appends to the log, and answers the questions of the tree."""

from .repeats import unique_topics
from .root import Root

__all__ = ["Root", "unique_topics"]
