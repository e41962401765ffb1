"""What the logs on disk and on JetStream share: all but their `Store`, which holds the records.

`chain` works at the end of the log, and `archive` behind it. `log` gives the two their turns.
"""

from .log import StoredLog
from .records import Header, LostHeader, Record, State, Store, unpack

__all__ = ["Header", "LostHeader", "Record", "State", "Store", "StoredLog", "unpack"]
