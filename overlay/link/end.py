"""What both ends of a link do alike: read frames, keep a heartbeat, and end with a named reason."""

from abc import ABC, abstractmethod
from typing import Generic, NamedTuple, Protocol

from msgspec import Struct

from .codec import F, FrameReader, LinkError, encode
from .frames import WINDOW, Goodbye

TICK = 0.5  # seconds between heartbeats
SILENCE = 5.0


class Terms(NamedTuple):
    """The settings of a broker that bear on its links."""

    day_first: bool
    message_size: int
    query_length: int


class Wire(Protocol):
    def write(self, data: bytes) -> None: ...

    def close(self, reason: str) -> None:
        """Ends the connection, after what was written."""


class LinkEnd(ABC, Generic[F]):
    """Its owner calls `feed` and then `step` for what arrives, `tick` every TICK, and `end` at the last."""

    def __init__(self, wire: Wire, frames: object, terms: Terms) -> None:
        self._terms = terms
        self._wire = wire
        self._reader = FrameReader[F](frames, largest=2 * terms.message_size + 4 * WINDOW)
        self._silent_ticks = 0
        self.ended = False

    @property
    def buffered(self) -> int:
        return self._reader.buffered

    def feed(self, data: bytes | memoryview) -> None:
        self._silent_ticks = 0
        self._reader.feed(data)

    def step(self) -> bool:
        """Deals with one frame, if a whole one has come."""
        try:
            if self.ended or not (arrived := self._reader.next_frame()):
                return False
            frame, size = arrived
            self._silent_ticks = 0  # input that waits here for its turn is no silence
            if isinstance(frame, Goodbye):
                self.end(frame.reason)
            else:
                self._handle(frame, size)
        except LinkError as error:
            self.leave(str(error))
        return True

    def tick(self) -> None:
        self._silent_ticks += 1
        if self._silent_ticks * TICK > SILENCE:
            self.leave(f"silent for {SILENCE:g} s")
        elif not self.ended:
            self._heartbeat()

    def send(self, frame: Struct) -> int:
        """Gives the frame's size on the wire."""
        if self.ended:
            return 0
        data = encode(frame)
        self._wire.write(data)
        return len(data)

    def leave(self, reason: str) -> None:
        """Ends the link, and tells the other end why."""
        self.send(Goodbye(reason))
        self.end(reason)

    def end(self, reason: str) -> None:
        if not self.ended:
            self.ended = True
            self._release()
            self._wire.close(reason)

    @abstractmethod
    def _handle(self, frame: F, size: int) -> None: ...

    @abstractmethod
    def _heartbeat(self) -> None: ...

    @abstractmethod
    def _release(self) -> None: ...
