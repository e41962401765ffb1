"""The operators. One file says all there is to know about each, and `register` adds another."""

from .arithmetic import calculate
from .base import Comparison, Decider, Operator, Presence, Relation
from .equality import is_true
from .presence import exists
from .registry import (
    OPERATORS,
    cached_until_registration,
    decider,
    find,
    keywords,
    opposite,
    register,
    spellings,
    unreadable,
)

__all__ = [
    "OPERATORS",
    "Comparison",
    "Decider",
    "Operator",
    "Presence",
    "Relation",
    "cached_until_registration",
    "calculate",
    "decider",
    "exists",
    "find",
    "is_true",
    "keywords",
    "opposite",
    "register",
    "spellings",
    "unreadable",
]
