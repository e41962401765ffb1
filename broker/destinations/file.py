"""Appends each message and a line feed to a file, or to a `.jsonl` file each match as an object."""

import os
from collections.abc import Sequence
from io import FileIO

import msgspec

from .base import BlockingDestination, Endpoint, Match


class File(BlockingDestination):
    def __init__(self, endpoint: Endpoint) -> None:
        assert endpoint.url.file
        self._path = endpoint.url.file
        if self._path.exists() and not self._path.is_file():
            raise ValueError(f"{self._path} is not a plain file")

    def write(self, matches: Sequence[Match]) -> None:
        as_json = self._path.suffix == ".jsonl"
        lines = [msgspec.json.encode(match.as_json()) if as_json else match.message for match in matches]
        with FileIO(self._path, "a+") as file:  # opened each time, so that it may be rotated
            size = file.seek(0, os.SEEK_END)
            torn = size and os.pread(file.fileno(), 1, size - 1) != b"\n"  # by a crash
            unwritten = memoryview(b"\n".join([b""] * torn + lines + [b""]))
            try:
                while unwritten:
                    unwritten = unwritten[file.write(unwritten) :]
                os.fsync(file.fileno())
            except OSError:
                file.truncate(size)  # or each try on a full disk would leave half a message
                raise
