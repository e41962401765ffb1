"""The operators: for each, its spelling, its operands and its meaning, in one file."""

from .arithmetic import calculate
from .base import Decider, Operator
from .registry import OPERATORS, decider, find, keywords, opposite, spellings, unreadable

__all__ = [
    "OPERATORS",
    "Decider",
    "Operator",
    "calculate",
    "decider",
    "find",
    "keywords",
    "opposite",
    "spellings",
    "unreadable",
]
