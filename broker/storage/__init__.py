"""What a broker keeps on disk: its data directory, and the SQLite files in it."""

from .database import Database, at_start, for_client
from .directory import DataDir
from .integrity import DamageError, StorageError
from .schema import Schema

__all__ = ["DamageError", "DataDir", "Database", "Schema", "StorageError", "at_start", "for_client"]
