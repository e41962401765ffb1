"""Records as JetStream messages. A record's number is its message's sequence.

A large body goes ahead in parts, and the record that names them commits them all at once.
"""

import asyncio
import random
import secrets
import time
from collections.abc import Awaitable, Callable, Iterator
from functools import partial
from itertools import count
from typing import TypeVar

import msgspec

from ...common.errors import ConfigError
from ...common.logger import logger
from ...config import Config
from ...storage import DamageError, StorageError
from ..interface import PAGE_SIZE, OvertakenError
from ..stored import Header, Record, unpack
from .connection import Connection, UnavailableError, UnwelcomeError
from .credentials import credentials
from .envelopes import Envelope, Envelopes, opened
from .pipelining import AT_ONCE, pipelined
from .stream import RefusedError, Stream, subject
from .turns import Turns

T = TypeVar("T")

PATIENCE = 60.0  # without a quorum; an election takes 7 to 12 s
RETRY = 0.25
BACK_OFF = 0.05
MOST_REPLICAS = 3
INLINE = 32 << 10  # a larger body goes in parts, so that finding a record stays cheap
PART = 512 << 10
MOST_RECORDS = 256  # in one read


class JetStreamStore:
    kind = "jetstream"
    shared = True

    def __init__(self, config: Config) -> None:
        assert config.log
        self._url = url = config.log
        self._turns = Turns(lambda data: self._connection.tell(data))
        self._connection: Connection = Connection(
            url, credentials(config), subject(url.name, "turns"), self._turns.hear
        )
        self._stream = Stream(self._connection, url.name)
        self._envelopes = Envelopes(self._stream)
        self._ends: dict[int, int] = {}  # for the last record that counts, the last of any kind

    async def open(self, begin: Callable[[], Awaitable[None]], changed: Callable[[], None]) -> None:
        self._turns.changed, deadline, waited = changed, time.monotonic() + PATIENCE, False
        while True:
            try:
                await self._stream.ensure(min(len(self._url.servers), MOST_REPLICAS))
                return await begin()
            except StorageError as error:
                lasting = isinstance(error, DamageError | RefusedError | UnwelcomeError)
                if lasting or time.monotonic() > deadline:
                    raise ConfigError(f"log: {error}") from None
                if not waited:
                    logger.warning("waiting for JetStream", log=str(self._url), reason=str(error))
                waited = True
            await asyncio.sleep(RETRY)

    async def close(self) -> None:
        await self._connection.close()

    def want_turn(self, wanted: bool) -> None:
        (self._turns.claim if wanted else self._turns.withdraw)()

    async def last(self) -> Header | None:
        header, end = await self._envelopes.last()
        self._turns.latest = number = header.number if header else 0
        self._ends = {number: end}
        return header

    async def header(self, number: int) -> Header | None:
        envelope = await self._envelopes.first_from(number)
        return envelope.header if envelope else None

    async def read(self, number: int) -> list[Record]:
        while envelope := await self._envelopes.first_from(number):
            header = envelope.header
            if (body := await self._envelopes.body(envelope) if header.latest_summary else b"") is not None:
                record = unpack(header, body)
                return [record] if envelope.parts else await self._with_small_ones(record)
            await self._envelopes.require_evicted(envelope.parts[0])
            number = header.number + 1
        return []

    async def summary(self, number: int) -> bytes | None:
        envelope = await self._envelopes.at(number)
        body = await self._envelopes.body(envelope) if envelope else None
        if body is None and (not (last := await self.last()) or last.summary <= number):
            raise UnavailableError(f"the server cannot find the summary in record {number}")
        return body

    async def write(self, header: Header, body: bytes, since: float) -> int:
        persist = partial(_persist, since + PATIENCE)
        if not await self._turns.wait(header.previous):
            if time.monotonic() > since + PATIENCE:
                await self._stream.last_record()  # raises, if it is for want of a quorum that this root lags
            raise OvertakenError
        seen = self._ends.get(header.previous, header.previous)
        size, parts = min(PART, self._stream.largest), []
        if len(body) > min(INLINE, size // 2):
            pieces = (body[at : at + size] for at in range(0, len(body), size))
            parts = await pipelined(persist(partial(self._stream.add_part, piece)) for piece in pieces)
        envelope = Envelope(header, seen, secrets.token_bytes(8), b"" if parts else body, parts)
        number: int = await persist(partial(self._commit, envelope, count()))
        self._turns.wrote(number)
        return number

    async def evict(self, kept: Header) -> None:
        """One by one: a 2.9 server that restarts replays a partial purge as a full one."""
        if envelope := await self._envelopes.at(kept.number):
            first = await self._stream.first_sequence()
            await pipelined(map(self._stream.delete, range(first, envelope.seen + 1)))

    async def drop_summary(self, number: int) -> None:
        if envelope := await self._envelopes.at(number):
            await pipelined(map(self._stream.delete, envelope.parts))

    async def tidy(self, *, idle: bool) -> bool:
        return False

    async def _commit(self, envelope: Envelope, attempts: Iterator[int]) -> int:
        data, is_retry = msgspec.msgpack.encode(envelope), next(attempts)
        if len(data) > self._stream.largest:
            raise StorageError("the server's max_payload is too small for so much at once")
        number = await self._stream.add_record(data, envelope.seen)
        if number and envelope.plainly_counts(number):
            return number
        # Whichever record came next is the one that counts. It may be an earlier attempt that got no answer.
        if not (following := await self._stream.record_from(envelope.seen + 1)):
            raise UnavailableError("the stream does not end in the record that this root saw last")
        if (is_retry or number) and await self._stream.first_sequence() > envelope.seen + 1:
            raise StorageError("whether the messages were stored is unknown, as that part is evicted")
        if opened(following).nonce != envelope.nonce:
            if number:  # it is in the others' way now, and roots in step would foil each other for ever
                await asyncio.sleep(random.uniform(0, BACK_OFF))
            raise OvertakenError
        return following.seq

    async def _with_small_ones(self, first: Record) -> list[Record]:
        records = [first]
        while len(records) < MOST_RECORDS:
            last = records[-1].header
            wanted = min(len(records), AT_ONCE, self._turns.latest - last.number)
            found = await self._envelopes.small_ones_after(last, wanted)
            records += [unpack(envelope.header, envelope.body) for envelope in found]
            if len(found) < max(1, wanted) or last.after.size - first.header.before.size > PAGE_SIZE:
                break
        return records


async def _persist(deadline: float, request: Callable[[], Awaitable[T]]) -> T:
    while True:
        try:
            return await request()
        except UnavailableError:
            if time.monotonic() > deadline:
                raise
        await asyncio.sleep(RETRY)
