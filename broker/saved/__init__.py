"""Saved queries: they run with nobody connected, store what they match, and send it to a destination."""

from .match_store import MatchFilter
from .outbox import Ref
from .queries import SavedQueries
from .query_store import Definition, Tally

__all__ = ["Definition", "MatchFilter", "Ref", "SavedQueries", "Tally"]
