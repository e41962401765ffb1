"""The store of a log on disk: one SQLite file in the data directory."""

from .store import SqliteStore

__all__ = ["SqliteStore"]
