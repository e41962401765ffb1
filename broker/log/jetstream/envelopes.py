"""Records as they lie in the stream, and which of them count.

A record counts only if no other lies between it and the last that its writer had seen. The server is asked to
refuse the rest, but in a cluster it may let two through that come at once. So readers apply the rule too, and
all that is needed of the stream is one order.
"""

import msgspec

from ...storage import DamageError
from ..stored import Header
from .connection import UnavailableError
from .pipelining import AT_ONCE, pipelined
from .stream import Message, Stream


class Envelope(msgspec.Struct, array_like=True):
    header: Header
    seen: int  # the previous record, or one after it that does not count
    nonce: bytes  # by which its writer knows it again
    body: bytes
    parts: list[int]  # they lie after `seen`

    def plainly_counts(self, number: int) -> bool:
        return number == self.seen + len(self.parts) + 1


_ENVELOPE = msgspec.msgpack.Decoder(Envelope)


def opened(message: Message) -> Envelope:
    try:
        envelope = _ENVELOPE.decode(message.data)
    except ValueError:
        raise DamageError(f"message {message.seq} of the stream is not a seshat-broker record") from None
    envelope.header.number = message.seq
    return envelope


class Envelopes:
    def __init__(self, stream: Stream) -> None:
        self._stream = stream

    async def at(self, number: int) -> Envelope | None:
        """For a number that is known to count."""
        message = await self._stream.message(number)
        return opened(message) if message else None

    async def last(self) -> tuple[Header | None, int]:
        """The last record that counts, and the number of the last of any kind."""
        if not (message := await self._stream.last_record()):
            return None, 0
        if await self._counts(end := opened(message)):
            return end.header, message.seq
        last, number = None, end.header.previous
        while (envelope := await self.first_from(number)) and envelope.header.number < message.seq:
            last, number = envelope.header, envelope.header.number + 1
        if not last:
            raise UnavailableError(f"the server cannot find the record before {message.seq}")
        return last, message.seq

    async def first_from(self, number: int) -> Envelope | None:
        message = await self._stream.record_from(number)
        while message and not await self._counts(opened(message)):
            message = await self._stream.record_from(message.seq + 1)
        envelope = opened(message) if message else None
        # A server's search may skip some. Each record names the one before it, so that shows.
        while envelope and (previous := envelope.header.previous) >= max(1, number):
            if not (earlier := await self.at(previous)):
                await self.require_evicted(previous)
                break
            envelope = earlier
        return envelope

    async def small_ones_after(self, header: Header, count: int) -> list[Envelope]:
        """Those without parts lie side by side in the stream, so they can be asked for at once."""
        found, last = [], header.number
        for message in await pipelined(map(self._stream.message, range(last + 1, last + 1 + count))):
            if not (message and message.subject == self._stream.records and opened(message).seen == last):
                break
            found.append(opened(message))
            last = message.seq
        return found

    async def body(self, envelope: Envelope) -> bytes | None:
        parts = await pipelined(map(self._stream.message, envelope.parts))
        return envelope.body + b"".join(part.data for part in parts if part) if all(parts) else None

    async def require_evicted(self, sequence: int) -> None:
        """A server words a read that failed just as it does a message that is gone."""
        if await self._stream.first_sequence() + AT_ONCE <= sequence:  # so many deletions run in any order
            raise UnavailableError(f"the server cannot find message {sequence} of the stream")

    async def _counts(self, envelope: Envelope) -> bool:
        number, next_to_seen = envelope.header.number, envelope.seen + 1
        if envelope.plainly_counts(number):
            return True
        if not (first := await self._stream.record_from(next_to_seen)):
            raise UnavailableError(f"the server cannot find record {number}")
        return first.seq == number and await self._stream.first_sequence() <= next_to_seen
