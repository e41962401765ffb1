"""The operators. One file says all there is to know about each, and `register` adds another."""

from .base import Comparison, Operator, Presence, Relation
from .registry import OPERATORS, decider, find, register

__all__ = ["OPERATORS", "Comparison", "Operator", "Presence", "Relation", "decider", "find", "register"]
