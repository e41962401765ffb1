"""Stores the log's records as JetStream messages. A record's number is its message's sequence.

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

from seshat.overlay.backoff import Backoff

from ...common.errors import ConfigError
from ...common.logger import logger
from ...config import Config
from ...storage import DamageError, StorageError
from ..interface import PAGE_SIZE, OvertakenError
from ..stored import Header, LogRecord, Store, unpack
from .connection import AccessError, NatsConnection, TemporaryError
from .fairness import WriteClaims
from .proposals import Proposal, Proposals, decode
from .stream import PIPELINE_DEPTH, ApiError, StreamApi, pipelined, subject

T = TypeVar("T")

QUORUM_TIMEOUT = 60.0  # an election takes 7 to 12 s
FIRST_RETRY, RETRY = 0.005, 0.25
BACK_OFF = 0.05
MAX_REPLICAS = 3
MAX_INLINE = 32 << 10  # a larger body goes in parts, so that finding a record stays cheap
PART_SIZE = 512 << 10
MAX_RECORDS = 256  # in one read
MIN_STREAM_SIZE = 64 << 20
HEADROOM = 2  # a stream's size over the log's, for the server's overhead and for what awaits eviction


class JetStreamStore(Store):
    kind = "jetstream"
    shared = True

    def __init__(self, config: Config, retain: int) -> None:
        assert config.log
        self._url = url = config.log
        self._wanted_size = max(MIN_STREAM_SIZE, HEADROOM * retain)
        self._claims = WriteClaims(lambda data: self._connection.notify(data))
        self._connection: NatsConnection = NatsConnection(
            config, subject(url.name, "turns"), self._claims.receive
        )
        self._stream = StreamApi(self._connection, url.name)
        self._proposals = Proposals(self._stream)
        self._ends: dict[int, int] = {}  # from the last valid record's number to that of the last proposal

    @property
    def capacity(self) -> int | None:
        return self._stream.max_bytes and self._stream.max_bytes // HEADROOM

    async def open(self, begin: Callable[[], Awaitable[None]], changed: Callable[[], None]) -> None:
        self._claims.changed, deadline, waited = changed, time.monotonic() + QUORUM_TIMEOUT, False
        while True:
            try:
                await self._stream.ensure(min(len(self._url.servers), MAX_REPLICAS), self._wanted_size)
                return await begin()
            except StorageError as error:
                final = isinstance(error, DamageError | ApiError | AccessError)
                if final or time.monotonic() > deadline:
                    raise ConfigError(f"log: {error}") from None
                if not waited:
                    logger.warning("waiting for JetStream", log=str(self._url), reason=str(error))
                waited = True
            await asyncio.sleep(RETRY)

    async def close(self) -> None:
        await self._connection.close()

    def claim_write(self, wanted: bool) -> None:
        (self._claims.claim if wanted else self._claims.withdraw)()

    async def last(self) -> Header | None:
        header, end = await self._proposals.last()
        self._claims.latest = number = header.number if header else 0
        self._ends = {number: end}
        return header

    async def header(self, number: int) -> Header | None:
        proposal = await self._proposals.first_from(number)
        return proposal.header if proposal else None

    async def read(self, number: int) -> list[LogRecord]:
        while proposal := await self._proposals.first_from(number):
            header = proposal.header
            body = await self._proposals.body(proposal) if header.latest_checkpoint else b""
            if body is not None:
                record = unpack(header, body)
                return [record] if proposal.parts else await self._with_following(record)
            await self._proposals.require_evicted(proposal.parts[0])
            number = header.number + 1
        return []

    async def checkpoint(self, number: int) -> bytes | None:
        proposal = await self._proposals.at(number)
        body = await self._proposals.body(proposal) if proposal else None
        if body is None and (not (last := await self.last()) or last.checkpoint <= number):
            raise TemporaryError(f"the server cannot find the checkpoint in record {number}")
        return body

    async def write(self, header: Header, body: bytes, since: float) -> int:
        retry = partial(_retry, since + QUORUM_TIMEOUT)
        if not await self._claims.wait(header.previous):
            if time.monotonic() > since + QUORUM_TIMEOUT:
                await self._stream.last_record()  # raises, if this root lags because there is no quorum
            raise OvertakenError
        seen = self._ends.get(header.previous, header.previous)
        size, parts = min(PART_SIZE, self._stream.max_size), []
        if len(body) > min(MAX_INLINE, size // 2):
            pieces = (body[at : at + size] for at in range(0, len(body), size))
            parts = await pipelined(retry(partial(self._stream.add_part, piece)) for piece in pieces)
        proposal = Proposal(header, seen, secrets.token_bytes(8), b"" if parts else body, parts)
        number: int = await retry(partial(self._commit, proposal, count()))
        self._claims.wrote(number)
        return number

    async def evict(self, kept: Header) -> None:
        """Deletes messages one by one, as a restarting 2.9 server replays a partial purge as a full one."""
        if proposal := await self._proposals.at(kept.number):
            first = await self._stream.first_sequence()
            await pipelined(map(self._stream.delete, range(first, proposal.seen + 1)))

    async def drop_checkpoint(self, number: int) -> None:
        if proposal := await self._proposals.at(number):
            await pipelined(map(self._stream.delete, proposal.parts))

    async def _commit(self, proposal: Proposal, attempts: Iterator[int]) -> int:
        data, is_retry = msgspec.msgpack.encode(proposal), next(attempts)
        if len(data) > self._stream.max_size:
            raise StorageError("the server's max_payload is too small for so much at once")
        try:
            number = await self._stream.add_record(data, proposal.seen)
        except ApiError:  # it is final for this attempt, but says nothing of an earlier one
            if not (is_retry and await self._stream.record_from(proposal.seen + 1)):
                raise
            number = None
        if number and proposal.is_next(number):
            return number
        # Whichever record came next is the one that counts. It may be an earlier attempt that got no answer.
        if not (following := await self._stream.record_from(proposal.seen + 1)):
            raise TemporaryError("the stream does not end in the record that this root saw last")
        if (is_retry or number) and await self._stream.first_sequence() > proposal.seen + 1:
            raise StorageError("whether the messages were stored is unknown, as that part is evicted")
        if decode(following).nonce != proposal.nonce:
            if number:  # it now blocks the others, and roots in step would block each other for ever
                await asyncio.sleep(random.uniform(0, BACK_OFF))
            raise OvertakenError
        return following.seq

    async def _with_following(self, first: LogRecord) -> list[LogRecord]:
        """Returns a record and the small ones after it, up to about a page."""
        records = [first]
        while len(records) < MAX_RECORDS:
            last = records[-1].header
            wanted = min(len(records), PIPELINE_DEPTH, self._claims.latest - last.number)
            found = await self._proposals.inline_after(last, wanted)
            records += [unpack(proposal.header, proposal.body) for proposal in found]
            if len(found) < max(1, wanted) or last.after.size - first.header.before.size > PAGE_SIZE:
                break
        return records


async def _retry(deadline: float, request: Callable[[], Awaitable[T]]) -> T:
    """Repeats a request after each temporary error: at first quickly, as a busy server soon recovers."""
    backoff = Backoff(FIRST_RETRY, RETRY)
    while True:
        try:
            return await request()
        except TemporaryError:
            if time.monotonic() > deadline:
                raise
        await asyncio.sleep(backoff.next_delay())
