"""What a format is given, and what it must do."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from seshat.filters.encoding import Transcoder
from seshat.filters.framing import Framer
from seshat.filters.scan import Names

from ..events import Event

if TYPE_CHECKING:
    from ..options import InputOptions


class Setup(NamedTuple):
    options: "InputOptions"
    names: Names
    file_name: str
    message_size: int
    depth: int
    transcoder: Transcoder


class Format(ABC):
    """Turns UTF-8 bytes into events. `Decoder` says what the members mean."""

    def __init__(self, setup: Setup) -> None:
        self.setup = setup

    @property
    def patience(self) -> float | None:
        return None

    @property
    def framer(self) -> Framer | None:
        return None

    @property
    def buffered(self) -> int:
        return 0

    @abstractmethod
    def feed(self, data: bytes) -> Iterator[Event]: ...

    @abstractmethod
    def finish(self) -> Iterator[Event]: ...

    def expire(self) -> Iterator[Event]:
        return iter(())

    def abandon(self) -> Iterator[Event]:
        return self.expire()
