"""What both ends of a link do alike: read frames, keep a heartbeat, and end with a named reason."""

from abc import ABC, abstractmethod
from itertools import chain
from typing import Generic, NamedTuple, Protocol, TypeVar

from msgspec import Struct

from ..envelope import Envelope
from .codec import LinkFrameReader, encode
from .first_release import unreadable
from .frames import CAPABILITIES, ENVELOPES, Goodbye, Hello, LinkError

TICK = 0.5  # seconds between heartbeats
SILENCE_TIMEOUT = 5.0

F = TypeVar("F")  # the frames that an end reads


class LinkSettings(NamedTuple):
    """The settings of a broker that concern its links."""

    name: str
    day_first: bool
    message_size: int
    query_length: int


class Wire(Protocol):
    """The connection that a link runs on."""

    def write(self, data: bytes) -> None: ...

    def gather(self) -> None:
        """Says that more frames may follow in this turn of the event loop, and that all can share a write."""

    def close(self, reason: str) -> None:
        """Ends the connection, after what was written."""

    def suspend(self) -> None:
        """Calls `step` no more until `proceed`."""

    def proceed(self) -> None: ...

    def warn(self, text: str) -> None:
        """Writes a warning about this link to the broker's log."""


class LinkEnd(ABC, Generic[F]):
    """One end of a link, without I/O.

    Its owner calls `feed` and then `step` for what arrives, `tick` every TICK, and `end` if the connection is
    lost.
    """

    def __init__(self, wire: Wire, frames: object, max_frame_size: int, settings: LinkSettings) -> None:
        self._settings = settings
        self._peer = Hello("", settings.day_first)  # until it says more, it counts as of the first release
        self._wire = wire
        self._reader = LinkFrameReader(frames, max_frame_size)
        self._silent_ticks = 0
        self._warned: set[str] = set()
        self.ended = False

    @property
    def buffered(self) -> int:
        return self._reader.buffered

    def feed(self, data: bytes | memoryview) -> None:
        self._silent_ticks = 0
        self._reader.feed(data)

    def step(self) -> bool:
        """Handles one frame. Returns False if no whole one has arrived."""
        try:
            if self.ended or not (arrived := self._reader.next_frame()):
                return False
            frame, size = arrived
            self._silent_ticks = 0  # the peer is not silent while its frames wait in our buffer
            if isinstance(frame, Goodbye):
                self.end(frame.reason)
            else:
                self._handle(frame, size)
        except LinkError as error:
            self.leave(str(error))
        return True

    def tick(self) -> None:
        self._silent_ticks += 1
        if self._silent_ticks * TICK > SILENCE_TIMEOUT:
            self.leave(f"silent for {SILENCE_TIMEOUT:g} s")
        elif not self.ended:
            self._heartbeat()

    def send(self, frame: Struct) -> int:
        """Sends a frame, and returns its size on the wire."""
        if self.ended:
            return 0
        size = 0
        for piece in encode(frame, self._peer.capabilities):
            self._wire.write(piece)
            size += len(piece)
        return size

    def leave(self, reason: str) -> None:
        """Ends the link, and tells the other end why."""
        self.send(Goodbye(reason))
        self.end(reason)

    def end(self, reason: str) -> None:
        if not self.ended:
            self.ended = True
            self._release()
            self._wire.close(reason)

    def _fit_for_peer(self, envelope: Envelope) -> tuple[Envelope, str]:
        """Leaves out what a broker of the first release cannot take, and names the kinds of that."""
        if ENVELOPES in self._peer.capabilities:
            return envelope, ""
        kinds = unreadable(envelope)
        fitting = envelope.without(chain(*kinds.values())) if kinds else envelope
        has_headers = fitting.batch.headers is not None and fitting.batch.headers.size
        for kind in {*kinds, *["headers"] * bool(has_headers)} - self._warned:
            self._warned.add(kind)
            self._wire.warn(f"{kind} are left out on a link to a broker of the first release")
        return fitting, " or ".join(kinds)

    def _say_hello(self) -> None:
        settings = self._settings
        self.send(Hello(settings.name, settings.day_first, CAPABILITIES, int(settings.message_size)))

    @abstractmethod
    def _handle(self, frame: F, size: int) -> None: ...

    @abstractmethod
    def _heartbeat(self) -> None: ...

    @abstractmethod
    def _release(self) -> None:
        """Frees what the link held, once it has ended."""
