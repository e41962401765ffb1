"""What only the root does: it drops repeats, appends to the log, and answers the requests of the tree."""

from .root import Root
from .unique import UniqueTopics

__all__ = ["Root", "UniqueTopics"]
