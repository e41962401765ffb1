"""What the logs on disk and on JetStream share: all but their `Store`, which holds the records.

`chain` appends at the end of the log, `archive` reads the older records, and `log` schedules both.
"""

from .log import StoredLog
from .records import Header, LogRecord, LostHeader, State, Store, unpack

__all__ = ["Header", "LogRecord", "LostHeader", "State", "Store", "StoredLog", "unpack"]
