"""The frames of the link protocol.

Each is a MessagePack array: the name of its class, then its fields. A reader skips fields at the end that it
does not know.
"""

from typing import Annotated

from msgspec import Meta, Struct

from ..envelope import Envelope, Natural
from ..report import Report
from ..stream import BatchReceipt, Page, RootRequest, RootStatus

VERSION = 1

# What this release can do beyond the first. Each end uses only what the other has listed.
ENVELOPES = "envelopes"  # it reads `PackedEnvelope`, and a `Hello` from its parent
STATE = "state"  # it takes `Snapshot`, and interests in changes
CAPABILITIES = frozenset({ENVELOPES, STATE})

WINDOW = 8 << 20  # the bytes of messages that may be in flight in each direction
MAX_OPEN_READS = 4  # open requests that are answered with messages; it bounds what answers can queue
MAX_NEEDS = 64


class LinkError(Exception):
    """The reason why a link must end."""


class LinkFrame(Struct, array_like=True, tag=True):
    pass


class Hello(LinkFrame):
    """The child's first frame. The parent answers with its own, if the child can read that."""

    name: str
    day_first: bool
    capabilities: frozenset[str] = frozenset()
    message_size: Natural = 0  # the sender's limit, or 0 if it does not say


class Register(LinkFrame):
    """An interest. A parent of the first release reads only `tree`, which may stand in for `exact_tree`."""

    topics: str
    tree: bytes
    exact_tree: bytes = b""
    changes: bool = False


class Withdraw(LinkFrame):
    topics: str
    tree: bytes
    exact_tree: bytes = b""
    changes: bool = False


class Resume(LinkFrame):
    """Starts the stream, after `position` if the log is still the same."""

    log: str
    position: Natural


class Ask(LinkFrame):
    number: int
    request: RootRequest


class Answer(LinkFrame):
    number: int
    page: Page


class Submit(LinkFrame):
    number: int
    envelope: Envelope


class Settle(LinkFrame):
    """Answers a `Submit`, and returns its size to the child's window."""

    number: int
    receipt: BatchReceipt


class Credit(LinkFrame):
    """Returns the size of processed pages to the parent's window. It is also the child's heartbeat."""

    size: Natural
    needs: Annotated[list[Natural], Meta(max_length=MAX_NEEDS)]  # several, as the lowest may be gone already
    report: Report | None = None


class Poll(LinkFrame):
    """Asks for a `Credit` now, not at the next heartbeat."""


class Goodbye(LinkFrame):
    reason: str


Up = Hello | Register | Withdraw | Resume | Ask | Submit | Credit | Goodbye
Down = Hello | RootStatus | Page | Poll | Answer | Settle | Goodbye
