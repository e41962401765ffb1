"""What a broker keeps on disk: its data directory, and the SQLite files in it."""

from .database import DamageError, Database, StorageError, at_start, for_client
from .directory import DataDir
from .schema import Schema

__all__ = ["DamageError", "DataDir", "Database", "Schema", "StorageError", "at_start", "for_client"]
