"""What the commands write to standard error: one-line reports, and a progress bar."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from io import FileIO
from typing import TYPE_CHECKING, NoReturn

from ..common.errors import one_line

if TYPE_CHECKING:
    from tqdm import tqdm

DELAY = 0.5  # seconds before it appears; a short run does not even import tqdm


def report(text: str) -> None:
    """Print one line on standard error, with nothing in it that could control the terminal."""
    print(f"seshat-broker: {one_line(text)}", file=sys.stderr)


class Progress:
    """A progress bar on a terminal, for a file that takes a while."""

    def __init__(self) -> None:
        self._file: FileIO | None = None
        self._title = ""
        self._due = 0.0
        self._bar: tqdm[NoReturn] | None = None

    @contextmanager
    def following(self, file: FileIO, title: str) -> Iterator[None]:
        if sys.stderr.isatty() and file.seekable():
            self._file, self._title, self._due = file, title, time.monotonic() + DELAY
        try:
            yield
        finally:
            if self._bar is not None:
                self._bar.close()
            self._file = self._bar = None

    def update(self) -> None:
        if self._file is None or time.monotonic() < self._due:
            return
        if self._bar is None:
            from tqdm import tqdm

            size, done = os.fstat(self._file.fileno()).st_size, self._file.tell()
            self._bar = tqdm(
                desc=self._title, total=size, initial=done, unit="B", unit_scale=True, leave=False, miniters=1
            )
        self._bar.update(self._file.tell() - self._bar.n)

    def clear(self) -> None:
        """Make room for a line of other output. The bar comes back by itself."""
        if self._bar is not None:
            self._bar.clear()
