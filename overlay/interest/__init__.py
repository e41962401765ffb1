"""Covering: of all that its subscribers want, the least that a child must ask its parent for.

`cover` keeps the interests in a tree, each below one that covers it. `indexes` uses their `features` to find
the few that may cover an interest, and `rules` proves that one does.
"""

from .cover import Change, Cover
from .rules import EVERYTHING, Interest, covers, never_matches

__all__ = ["EVERYTHING", "Change", "Cover", "Interest", "covers", "never_matches"]
