"""Appends each match and a line feed to a file: as its message, a template's text, or a JSON object."""

import os
from collections.abc import Sequence
from io import FileIO

import msgspec

from .base import BlockingDestination, Endpoint
from .match import Match
from .template import on_one_line


class File(BlockingDestination):
    """A file to which matches are appended. Each batch is synced to disk."""

    def __init__(self, endpoint: Endpoint) -> None:
        assert endpoint.url.file
        self._endpoint = endpoint
        self._path = endpoint.url.file
        if self._path.exists() and not self._path.is_file():
            raise ValueError(f"{self._path} is not a plain file")

    def write(self, matches: Sequence[Match]) -> None:
        lines = list(map(self._line_for, matches))
        with FileIO(self._path, "a+") as file:  # opened each time, so that it may be rotated
            size = file.seek(0, os.SEEK_END)
            # A crash may have left half a line, which the next match must not continue.
            torn = size and os.pread(file.fileno(), 1, size - 1) != b"\n"
            unwritten = memoryview(b"\n".join([b""] * torn + lines + [b""]))
            try:
                while unwritten:
                    unwritten = unwritten[file.write(unwritten) :]
                os.fsync(file.fileno())
            except OSError:
                file.truncate(size)  # or each try on a full disk would leave half a message
                raise

    def _line_for(self, match: Match) -> bytes:
        """Returns the line for one match."""
        text, json, values = self._endpoint.text, self._endpoint.json, self._endpoint.values(match)
        if json:
            return json.fill(values)
        if self._path.suffix == ".jsonl":
            return msgspec.json.encode(match.as_json() | ({"text": text.fill(values)} if text else {}))
        if text:  # where each match is one line, a value must not pass for a further match
            return text.fill(values, on_one_line if text.is_one_line else str).removesuffix("\n").encode()
        return match.message
