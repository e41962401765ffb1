"""The matcher in plain Python, over lxml's reading of each message.

`matcher` holds the queries, `tree` files them, and `walk` takes a message to its candidates.
"""

from .matcher import Ids, PlainMatcher

__all__ = ["Ids", "PlainMatcher"]
