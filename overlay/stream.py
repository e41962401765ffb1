"""What passes between a broker and the root: pages down, and envelopes and requests up.

A broker's router is a `Downstream`. Its `Upstream` is the root's log, or else a link to a parent, which only
carries the calls of both across a socket. In each direction, calls take effect in the order in which they are
made. Every guarantee of the tree rests on that.

The tags of these structs, and the order of their fields, are part of the link protocol.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Annotated, Protocol

from msgspec import Meta, Struct

from .envelope import MAX_NUMBER, Envelope, Natural
from .interest import Interest


class Page(Struct, array_like=True, tag=True):
    """Every wanted message from position `first` to `last`.

    If a page starts later than its reader expected, the positions in between are a gap: they are lost.
    """

    first: Natural
    last: Natural
    envelopes: Sequence[Envelope] = ()


class LogInfo(Struct, frozen=True, array_like=True):
    """The identity of a root's log."""

    id: str
    start: Annotated[int, Meta(ge=1, le=MAX_NUMBER)]  # no position in this log is lower
    on_disk: bool


class RootStatus(Struct, frozen=True, array_like=True, tag="Reach"):
    """Whether a broker is connected to the root, and through which brokers."""

    path: tuple[str, ...] = ()  # the ids of the brokers above, the highest first
    log: LogInfo | None = None  # the one last seen, even while the broker is disconnected
    connected: bool = False
    # The topics that have a key, each with an epoch. What was learnt of a topic's state holds for one epoch.
    keyed: dict[str, int] = {}
    # The capabilities that some broker above lacks, each with that broker's name.
    lacking: dict[str, str] = {}
    # For each link on the way that may not receive every topic, its user and the globs that it may.
    granted: tuple[tuple[str, tuple[str, ...]], ...] = ()


class BatchReceipt(Struct, frozen=True, array_like=True):
    """What became of a published batch."""

    accepted: Natural = 0
    refused: Natural = 0
    duplicates: Natural = 0
    position: Natural = 0  # of the last accepted message
    failure: str | None = None  # why the log could not store it
    reason: str | None = None  # why some were refused, unless for a grant or `accept`


class Locate(Struct, frozen=True, array_like=True, tag=True):
    """A request for an empty page that starts at the first position assigned from `time` on.

    With no time, that is the next position. Because calls keep their order, the answer then also proves that
    every broker on the way has the interests that were registered before the request.
    """

    time: float | None = None


class Fetch(Struct, frozen=True, array_like=True, tag=True):
    """A request for the next page of the log from `first` on, filtered by the registered interests."""

    first: Natural


class Sample(Struct, frozen=True, array_like=True, tag=True):
    """A request for a few recent messages of each topic, unfiltered, if the log has gone past `after`."""

    after: int


class Snapshot(Struct, frozen=True, array_like=True, tag=True):
    """A request for the next page of the messages that were current at one position.

    Without `after` it opens a snapshot, and the answer is an empty page that ends at that position. The other
    answers have one envelope for each topic, and may include messages that do not match. The page that ends
    at the snapshot's position is the last. A request after MAX_NUMBER closes the snapshot. Once it is closed,
    or the root has had to drop it, the answer is a page that ends at MAX_NUMBER.
    """

    id: Annotated[str, Meta(max_length=64)]  # chosen at random by the reader
    topics: str
    tree: bytes  # the encoded query
    after: Natural | None = None
    position: Natural = 0  # as the reader was told it; a late copy of the first request may open another


NO_SNAPSHOT = Page(MAX_NUMBER, MAX_NUMBER)

RootRequest = Locate | Fetch | Sample | Snapshot


class Upstream(Protocol):
    """The way to the root. Requests and envelopes wait while the broker is not connected to it."""

    def register(self, interest: Interest) -> None: ...

    def withdraw(self, interest: Interest) -> None: ...

    def request(self, request: RootRequest, then: Callable[[Page], None]) -> None: ...

    def submit(self, envelope: Envelope, then: Callable[[BatchReceipt], None]) -> None: ...

    def pause(self) -> None:
        """Asks for the stream to stop, which may take a moment. Requests are still answered."""

    def resume(self) -> None: ...


class Downstream(Protocol):
    """The receiver of the stream."""

    received: int  # the position up to which it has been given the stream

    def root_changed(self, status: RootStatus, position: int) -> None:
        """Reports a change in the way to the root. If the log is new, the stream goes on after `position`."""

    def receive(self, page: Page) -> None: ...

    def needs(self) -> Iterable[int]:
        """Returns the first positions that links and saved queries may still read from the log."""

    def poll(self) -> None:
        """Asks the links below to report their needs now, because publishers are waiting for them."""
