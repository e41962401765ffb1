"""Reads the files that a command is given, and reports what is wrong in them."""

import functools
import time
from collections.abc import Callable, Iterator, Sequence
from io import FileIO
from typing import TypeVar

from seshat.filters.batch import Batch
from seshat.filters.errors import (
    ForbiddenCharacterError,
    JsonEncodingError,
    MessageSizeError,
    NotUtf8Error,
    NotXmlError,
)
from seshat.filters.framing import MESSAGE_SIZE, Rejected
from seshat.filters.scan import Names

from ..input import Decoder, InputError, InputOptions, Notice
from ..input.files import read_stream
from .terminal import Progress, report

T = TypeVar("T")

STANDARD_INPUT = "(standard input)"
HINTS = {
    ForbiddenCharacterError: "; --repair replaces it",
    NotUtf8Error: ", or given with --encoding",
    JsonEncodingError: "; --encoding names another",
}
MAX_REPORTS = 50  # of bad messages in a row; after that, one a second


class Inputs:
    """Yields the batches of some files, or of standard input for none or "-". No batch is empty.

    A bad message or file is reported on standard error and sets `failed`; the rest is still read.
    """

    def __init__(
        self,
        paths: Sequence[str],
        options: InputOptions,
        names: Names | None = None,
        *,
        message_size: int = MESSAGE_SIZE,
    ) -> None:
        self.failed = False
        self.rejected = 0
        self.progress = Progress()
        self._split = options.split
        self._paths = paths or ["-"]
        self.converted_json = any(options.format_for(path) == "jsonl" for path in self._paths)
        self._new_decoder = functools.partial(Decoder, options, names, message_size=message_size)
        self._allowance, self._allowed_at = float(MAX_REPORTS), time.monotonic()
        self._unreported = 0

    def __iter__(self) -> Iterator[Batch]:
        return self.read(lambda file, decoder: filter(None, read_stream(file, decoder)))

    def read(self, reader: Callable[[FileIO, Decoder], Iterator[T | Rejected | Notice]]) -> Iterator[T]:
        """Yield what `reader` makes of each file, but report its rejections and notices."""
        found = False
        for path in self._paths:
            shown = STANDARD_INPUT if path == "-" else path
            try:
                with _open(path) as file, self.progress.following(file, shown):
                    for event in reader(file, self._new_decoder(name=path)):
                        self.progress.update()
                        if isinstance(event, Rejected):
                            self._reject(shown, event)
                        elif isinstance(event, Notice):
                            self._say(f"{shown}: warning: {event.text}")
                        else:
                            found = True
                            yield event
            except (InputError, OSError) as error:
                self.failed = True
                self._say(f"{shown}: {getattr(error, 'strerror', None) or error}")
            finally:
                self._report_unlisted(shown)
        if self._split and not (found or self.failed):
            self._say(f"warning: --split found no element called {self._split}, nor an array under that key")

    def _reject(self, shown: str, rejected: Rejected) -> None:
        self.failed = True
        self.rejected += rejected.times
        now = time.monotonic()
        self._allowance, self._allowed_at = min(self._allowance + now - self._allowed_at, MAX_REPORTS), now
        if self._allowance < 1:
            self._unreported += rejected.times
            return
        self._allowance -= 1
        self._report_unlisted(shown)
        self._say(f"{shown}:{rejected.line}: {rejected.reason}{self._hint(rejected)}")
        self._unreported += rejected.times - 1

    def _hint(self, rejected: Rejected) -> str:
        if rejected.kind is NotXmlError and rejected.line == 1:
            return "; input that is neither XML nor JSON needs --format"
        if rejected.kind is MessageSizeError and not self._split:
            return "; --split takes the records out of a large document"
        return HINTS.get(rejected.kind, "")

    def _report_unlisted(self, shown: str) -> None:
        if self._unreported:
            self._say(f"{shown}: bad messages not listed: {self._unreported:,}")
            self._unreported = 0

    def _say(self, text: str) -> None:
        self.progress.clear()
        report(text)


def _open(path: str) -> FileIO:
    return FileIO(0, closefd=False) if path == "-" else FileIO(path)
