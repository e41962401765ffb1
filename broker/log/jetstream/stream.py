"""The few calls of JetStream's API that the log needs. The stream's leader answers them all."""

import asyncio
import math
from collections.abc import Awaitable, Container, Iterable
from typing import Any, TypeVar

import msgspec

from ...common.errors import ConfigError
from ...storage import StorageError
from .connection import NatsConnection, TemporaryError

T = TypeVar("T")

PIPELINE_DEPTH = 16  # requests that are in flight at once
FORMAT = 2
DESCRIPTION = "seshat-broker log, format "
MIN_MAX_BYTES = 1 << 20

# JetStream's error codes
NO_MESSAGE, NO_STREAM, OVERLAP, WRONG_LAST, MAX_BYTES_REQUIRED = 10037, 10059, 10065, 10071, 10113
GONE_ALREADY = (NO_MESSAGE, 10043, 10057)
NO_ROOM = (10002, 10047, 10122)  # in the account, in the server, or for one stream
UNAVAILABLE = (10005, 10008, 10058, 10118, 10194)  # too few peers, no leader, still being made, or offline
BUSY = (
    10163,  # a new leader has yet to apply the writes before it, which may include an attempt of ours
    10164,  # another write is being replicated, and may be an attempt of ours
    10167,  # the stream's queue is full
)

NOT_CREATED_YET = "0001-01-01T00:00:00Z"  # Go's zero time


class ApiError(StorageError):
    """JetStream answered with an error that repeating the request would not cure."""

    def __init__(self, code: int, text: str) -> None:
        super().__init__(f"JetStream: {text}")
        self.code = code


class ErrorReply(msgspec.Struct):
    description: str
    err_code: int = 0


class StreamMessage(msgspec.Struct):
    seq: int
    subject: str
    data: bytes = b""


class ApiReply(msgspec.Struct):
    error: ErrorReply | None = None
    seq: int = 0
    message: StreamMessage | None = None
    created: str = ""
    config: dict[str, Any] = {}
    state: dict[str, Any] = {}


_REPLY = msgspec.json.Decoder(ApiReply)


def subject(stream: str, kind: str) -> str:
    return f"seshat.{stream}.{kind}"


class StreamApi:
    def __init__(self, connection: NatsConnection, name: str) -> None:
        self.records, self.parts = subject(name, "records"), subject(name, "parts")
        self._connection = connection
        self._name = name
        self._own_limit = math.inf
        self.max_bytes: int | None = None  # the stream's own limit on its size, if it has one

    @property
    def max_size(self) -> int:
        """The most bytes in one message. The server counts headers too, and disconnects above its limit."""
        return int(min(self._connection.max_payload, self._own_limit)) - 256

    async def ensure(self, replicas: int, max_bytes: int) -> None:
        """Makes the stream if it is missing, and checks that it is a log which this release can read.

        It is made without limits, as the roots evict. `max_bytes` is for an account that insists on one.
        """
        info = await self._info() or await self._create_within_limits(replicas, max_bytes)
        if (
            info.created == NOT_CREATED_YET
        ):  # it is listed before it has a store, and a read would crash a 2.9 server
            raise TemporaryError("another root is making the stream")
        config = info.config
        description = config.get("description", "")
        if not description.startswith(DESCRIPTION):
            raise ConfigError(
                f"log: the stream {self._name} is not a seshat-broker log; it was left as it is"
            )
        if (found := description.removeprefix(DESCRIPTION)) == "1":  # no record has to change
            await self._call("UPDATE", **config | {"description": f"{DESCRIPTION}{FORMAT}"})
        elif found != str(FORMAT):
            raise ConfigError(f"log: the stream {self._name} has format {found}; this release reads {FORMAT}")
        if config.get("max_msg_size", 0) > 0:
            self._own_limit = config["max_msg_size"]
        if config.get("max_bytes", 0) > 0:
            self.max_bytes = config["max_bytes"]

    async def add_part(self, data: bytes) -> int:
        return self._checked(await self._connection.request(self.parts, data)).seq

    async def add_record(self, data: bytes, previous: int) -> int | None:
        """Appends a record and returns its sequence, or None if `previous` is not the last record."""
        headers = {"Nats-Expected-Last-Subject-Sequence": str(previous)}
        reply = self._checked(await self._connection.request(self.records, data, headers), [WRONG_LAST])
        return None if reply.error else reply.seq

    async def message(self, sequence: int) -> StreamMessage | None:
        return await self._get(self.max_size, seq=sequence)

    async def record_from(self, sequence: int) -> StreamMessage | None:
        return await self._get(0, seq=max(1, sequence), next_by_subj=self.records)

    async def last_record(self) -> StreamMessage | None:
        return await self._get(0, last_by_subj=self.records)

    async def first_sequence(self) -> int:
        return int((await self._call("INFO")).state["first_seq"])

    async def delete(self, sequence: int) -> None:
        await self._call("MSG.DELETE", GONE_ALREADY, seq=sequence, no_erase=True)

    async def _info(self) -> ApiReply | None:
        reply = await self._call("INFO", [NO_STREAM])
        return None if reply.error else reply

    async def _create_within_limits(self, replicas: int, max_bytes: int) -> ApiReply:
        """Asks for less until it is granted. Asking for the account's limits would take a new permission."""
        limits: dict[str, object] = {}
        while True:
            try:
                return await self._create(num_replicas=replicas, **limits)
            except ApiError as error:
                if limits and error.code in NO_ROOM and max_bytes > MIN_MAX_BYTES:
                    max_bytes //= 2
                elif limits or error.code != MAX_BYTES_REQUIRED:
                    raise
            limits = {"max_bytes": max_bytes, "discard": "new"}  # a full stream refuses, and drops nothing

    async def _create(self, **settings: object) -> ApiReply:
        wanted = {"description": f"{DESCRIPTION}{FORMAT}", "storage": "file", **settings}
        try:
            return await self._call("CREATE", name=self._name, subjects=[self.records, self.parts], **wanted)
        except ApiError as error:
            # When two roots make it at once, a server may find that it overlaps with itself.
            if error.code != OVERLAP or not (info := await self._info()):
                raise
        return info

    async def _get(self, expect: int, **request: object) -> StreamMessage | None:
        return (await self._call("MSG.GET", [NO_MESSAGE], expect, **request)).message

    async def _call(
        self, verb: str, allowed: Container[int] = (), expect: int = 0, /, **request: object
    ) -> ApiReply:
        data = msgspec.json.encode(request) if request else b""
        api = f"$JS.API.STREAM.{verb}.{self._name}"
        return self._checked(await self._connection.request(api, data, expect=expect), allowed)

    def _checked(self, data: bytes, allowed: Container[int] = ()) -> ApiReply:
        """Decodes a reply, and raises its error unless that has one of the allowed codes."""
        try:
            reply = _REPLY.decode(data)
        except ValueError:
            raise TemporaryError("something other than JetStream answered") from None
        code = reply.error and reply.error.err_code
        (self._connection.mark_failing if code in UNAVAILABLE else self._connection.mark_working)()
        if not reply.error or code in allowed:
            return reply
        if code in UNAVAILABLE + BUSY:
            raise TemporaryError(f"JetStream: {reply.error.description}")
        raise ApiError(reply.error.err_code, reply.error.description)


async def pipelined(requests: Iterable[Awaitable[T]]) -> list[T]:
    """Runs requests PIPELINE_DEPTH at a time, and returns their results in order. None is left running."""
    results: list[T] = []
    running: list[asyncio.Future[T]] = []
    try:
        for request in requests:
            running.append(asyncio.ensure_future(request))
            if len(running) == PIPELINE_DEPTH:
                results.append(await running.pop(0))
        while running:
            results.append(await running.pop(0))
        return results
    finally:
        for task in running:
            task.cancel()
        await asyncio.gather(*running, return_exceptions=True)
