"""Covering: of all that its subscribers want, the least that a child must ask its parent for.

`cover` keeps the interests in a tree, each below one that covers it. `indexes` uses their `features` to find
the few that may cover an interest, and `rules` proves that one does. `points` finds candidates by bounds.
"""

from .cover import Change, Cover
from .rules import EVERYTHING, Interest, covers, never_matches

MAX_SMALL_QUERY = 2000  # bytes, encoded; decoding or filing a larger one may be too long a step

__all__ = ["EVERYTHING", "MAX_SMALL_QUERY", "Change", "Cover", "Interest", "covers", "never_matches"]
