"""The interface of a format: what it is given, and the events that it produces."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import NamedTuple

from seshat.filters.batch import Batch
from seshat.filters.framing import Framer, Rejected
from seshat.filters.scan import Names

from ..options import InputOptions
from ..transcoder import Transcoder


class Notice(NamedTuple):
    """A warning about a guess that was made. Nothing was lost."""

    text: str


class InputError(ValueError):
    """An error that ends an input. Everything before the fault has been returned."""

    def __init__(self, reason: str, code: str = "bad-xml") -> None:
        super().__init__(reason)
        self.code = code


Event = Batch | Rejected | Notice


class FormatSetup(NamedTuple):
    options: InputOptions
    names: Names
    file_name: str
    message_size: int
    depth: int
    transcoder: Transcoder


class Format(ABC):
    """Turns UTF-8 bytes into events. `Decoder` says what the members mean."""

    framer: Framer | None = None
    passes_through = True  # the bytes go straight to the framer, if there is one

    def __init__(self, setup: FormatSetup) -> None:
        self.setup = setup

    @property
    def timeout(self) -> float | None:
        return None

    @abstractmethod
    def feed(self, data: bytes) -> Iterator[Event]: ...

    @abstractmethod
    def finish(self) -> Iterator[Event]: ...

    def expire(self) -> Iterator[Event]:
        return iter(())

    def abandon(self) -> Iterator[Event]:
        return self.expire()
