"""The root's log: it gives out the positions, and keeps messages for those who are behind."""

from ..storage import StorageError
from .choice import log_for
from .interface import Follower, Log, LogReport, OvertakenError, cost_of
from .memory import MemoryLog

__all__ = [
    "Follower",
    "Log",
    "LogReport",
    "MemoryLog",
    "OvertakenError",
    "StorageError",
    "cost_of",
    "log_for",
]
