"""What the client hands to an application."""

from msgspec import Struct

from ..common.errors import BrokerError


class Message(Struct, frozen=True, gc=False):
    """`body` is the bytes that were published."""

    position: int
    topic: str
    body: bytes


class Receipt(Struct, frozen=True, kw_only=True):
    """What became of some published messages. `position` is that of the last one accepted, or 0."""

    accepted: int = 0
    rejected: int = 0  # malformed or too large
    refused: int = 0  # not permitted or not admitted
    duplicates: int = 0
    position: int = 0
    errors: tuple[BrokerError, ...] = ()  # the broker's reasons; one may stand for many messages


class GapError(BrokerError):
    """Messages may be missing from position `first` to `last`. A bound that is not known is None."""

    def __init__(self, first: int | None, last: int | None) -> None:
        start = "" if first is None else f" from position {first}"
        end = "" if last is None else f" to position {last}"
        super().__init__("gap", f"messages{start}{end} may be missing: the broker cannot replay them")
        self.args = first, last
        self.first = first
        self.last = last
