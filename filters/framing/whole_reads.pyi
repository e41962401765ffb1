from ..batch import Batch
from .fast_path import FastPath

class WholeReads:
    length: int  # of the reads that were taken since `clear`
    lines: int
    last_line: int  # its length
    last_read: bytes
    last_bare: Batch | None  # the last batch of messages that were not counted
    has_json: bool

    def __init__(self, fast_path: FastPath, prefix: bytes) -> None:
        """`prefix` is the lower-case word that starts the line before a counted message."""

    def take(self, view: memoryview, size: int) -> Batch | None:
        """Return the messages in the first `size` bytes, or None if the stream must be fed these bytes."""

    def clear(self) -> None: ...
