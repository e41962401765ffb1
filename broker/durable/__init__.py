"""Durable subscriptions: a position in the root's log, kept on disk under a user's name for it."""

from .durables import DurableRequest, Durables
from .name import DurableName

__all__ = ["DurableName", "DurableRequest", "Durables"]
