"""Reads records from the stream, passing over those that lost a race between two roots.

A root proposes a record together with the number of the last record that it has seen. The proposal counts
only if no other lies between the two. The server is asked to refuse the rest, but a cluster may let two
through that come at once. So readers apply the rule too, and need nothing of the stream but one order.
"""

import msgspec

from ...storage import DamageError
from ..stored import Header
from .connection import TemporaryError
from .stream import PIPELINE_DEPTH, StreamApi, StreamMessage, pipelined


class Proposal(msgspec.Struct, array_like=True):
    """A record as it is stored in the stream."""

    header: Header
    seen: int  # the previous record, or one after it that does not count
    nonce: bytes  # lets its writer recognise it after a lost reply
    body: bytes
    parts: list[int]  # the messages that hold a large body; they come after `seen`

    def is_next(self, number: int) -> bool:
        """Tells whether only its own parts lie between it and the record that its writer saw last."""
        return number == self.seen + len(self.parts) + 1


_PROPOSAL = msgspec.msgpack.Decoder(Proposal)


def decode(message: StreamMessage) -> Proposal:
    try:
        proposal = _PROPOSAL.decode(message.data)
    except ValueError:
        raise DamageError(f"message {message.seq} of the stream is not a seshat-broker record") from None
    proposal.header.number = message.seq
    return proposal


class Proposals:
    def __init__(self, stream: StreamApi) -> None:
        self._stream = stream

    async def at(self, number: int) -> Proposal | None:
        """Returns the proposal with a number that is known to count."""
        message = await self._stream.message(number)
        return decode(message) if message else None

    async def last(self) -> tuple[Header | None, int]:
        """Returns the last record that counts, and the number of the last proposal of any kind."""
        if not (message := await self._stream.last_record()):
            return None, 0
        if await self._counts(end := decode(message)):
            return end.header, message.seq
        last, number = None, end.header.previous
        while (proposal := await self.first_from(number)) and proposal.header.number < message.seq:
            last, number = proposal.header, proposal.header.number + 1
        if not last:
            raise TemporaryError(f"the server cannot find the record before {message.seq}")
        return last, message.seq

    async def first_from(self, number: int) -> Proposal | None:
        """Returns the first proposal that counts, from that number on."""
        message = await self._stream.record_from(number)
        while message and not await self._counts(decode(message)):
            message = await self._stream.record_from(message.seq + 1)
        proposal = decode(message) if message else None
        # A server's search may skip some. Each record names the one before it, so that shows.
        while proposal and (previous := proposal.header.previous) >= max(1, number):
            if not (earlier := await self.at(previous)):
                await self.require_evicted(previous)
                break
            proposal = earlier
        return proposal

    async def inline_after(self, header: Header, count: int) -> list[Proposal]:
        """Returns the next records that have no parts. They are adjacent, so they are fetched together."""
        found, last = [], header.number
        for message in await pipelined(map(self._stream.message, range(last + 1, last + 1 + count))):
            if not (message and message.subject == self._stream.records and decode(message).seen == last):
                break
            found.append(decode(message))
            last = message.seq
        return found

    async def body(self, proposal: Proposal) -> bytes | None:
        parts = await pipelined(map(self._stream.message, proposal.parts))
        return proposal.body + b"".join(part.data for part in parts if part) if all(parts) else None

    async def require_evicted(self, sequence: int) -> None:
        """Raises unless that message was evicted. A server gives the same answer for a read that failed."""
        if (
            await self._stream.first_sequence() + PIPELINE_DEPTH <= sequence
        ):  # so many deletions run in any order
            raise TemporaryError(f"the server cannot find message {sequence} of the stream")

    async def _counts(self, proposal: Proposal) -> bool:
        number, next_to_seen = proposal.header.number, proposal.seen + 1
        if proposal.is_next(number):
            return True
        if not (first := await self._stream.record_from(next_to_seen)):
            raise TemporaryError(f"the server cannot find record {number}")
        return first.seq == number and await self._stream.first_sequence() <= next_to_seen
