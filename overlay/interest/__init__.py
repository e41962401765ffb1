"""Covering: of all that its subscribers want, the least that a child must ask its parent for.

cover, nodes             keep the interests in a tree, each below one that covers it
clues, indexes, points   find the few that may cover an interest, or be covered by it
rules, values, normal    prove that one does
"""

from .cover import Change, Cover
from .rules import EVERYTHING, Interest, covers, never_matches

__all__ = ["EVERYTHING", "Change", "Cover", "Interest", "covers", "never_matches"]
