"""What the client gives to an application: messages, receipts and gaps."""

from typing import Literal

from msgspec import Struct

from ..common.errors import BrokerError


class Message(Struct, frozen=True, gc=False, repr_omit_defaults=True):
    """A message that was delivered. `body` is the bytes that were published, or the selected fields.

    A subscription that follows keys also yields notices, whose `event` is another and whose body is empty.
    """

    position: int
    topic: str
    body: bytes
    attempt: int = 1  # above 1 if its group has handed it out before
    headers: dict[str, str] = {}
    key: tuple[str, ...] | None = None
    event: Literal["message", "gone", "live", "reset"] = "message"
    reason: str | None = None  # why the key has gone: left, removed or expired
    names: tuple[str, ...] = ()  # in a subscription with a list of queries, those that it matches

    def __hash__(self) -> int:
        return hash((self.position, self.topic, self.body))


class Receipt(Struct, frozen=True, kw_only=True):
    """The outcome of publishing some messages. `position` is that of the last one accepted, or 0."""

    accepted: int = 0
    rejected: int = 0  # malformed or too large
    refused: int = 0  # not permitted or not admitted
    duplicates: int = 0
    position: int = 0
    errors: tuple[BrokerError, ...] = ()  # the broker's reasons; one may stand for many messages


class GapError(BrokerError):
    """A gap: messages may be missing from position `first` to `last`. An unknown bound is None."""

    def __init__(self, first: int | None, last: int | None) -> None:
        start = "" if first is None else f" from position {first}"
        end = "" if last is None else f" to position {last}"
        super().__init__("gap", f"messages{start}{end} may be missing: the broker cannot replay them")
        self.args = first, last
        self.first = first
        self.last = last
