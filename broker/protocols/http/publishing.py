"""`POST /topics/NAME/messages`: the body is published as it comes, and the answer is that of SYNC."""

import asyncio
import time
from collections.abc import Iterator
from dataclasses import asdict

from aiohttp import web

from seshat.filters.batch import Batch
from seshat.filters.framing import Rejected

from ...common.errors import BrokerError
from ...input import Decoder, Event, InputError, InputOptions
from ...routing.publisher import Publisher
from ..common.parameters import parse_name
from ..common.turn_taking import TURN
from . import answers
from .connection import HttpConnection
from .guard import signed_in

MOST_REASONS = 100
CODINGS = ("identity", "gzip", "x-gzip")


async def publish(request: web.Request) -> web.Response:
    grants = await signed_in(request)
    topic = parse_name(request.match_info["topic"], "a topic's name")
    grants.require_publish(topic)
    if request.headers.get("Content-Encoding", "identity").lower() not in CODINGS:
        return answers.json(answers.fault("syntax", "Content-Encoding expects gzip, or none"), 415)
    return await Upload(HttpConnection.of(request), topic).run(request)


class Upload:
    def __init__(self, connection: HttpConnection, topic: str) -> None:
        self._connection = connection
        self._node = connection.node
        self._topic = topic
        self._publisher = Publisher(self._node.intake, connection.grants)
        self._rejections: list[dict[str, object]] = []
        self._turn_ends = time.perf_counter() + TURN

    async def run(self, request: web.Request) -> web.Response:
        """However it ends, the answer says how much of the body was published."""
        failure = None
        try:
            await self._read(request)
        except InputError as error:
            failure = BrokerError(error.code, str(error))
        except BrokerError as error:
            failure = error
        try:
            await self._publisher.sync()
        except BrokerError as error:
            failure = error
        totals = asdict(self._publisher.totals)
        if failure:
            return answers.failure(failure, **totals, rejections=self._rejections)
        if self._rejections:
            first = self._rejections[0]
            fault = answers.fault(str(first["code"]), f"line {first['line']}: {first['reason']}")
            return answers.json(fault | totals | {"rejections": self._rejections}, 400)
        return answers.json(totals)

    async def _read(self, request: web.Request) -> None:
        data = await self._connection.read(0)
        decoder = self._decoder(request.charset)
        waited = 0.0  # only time without input tries the decoder's patience
        while data != b"":
            await self._take(decoder.expire() if data is None else decoder.feed(data))
            patience, began = decoder.timeout, time.monotonic()
            if patience is None or data is None:
                waited = 0.0
            try:
                data = await self._connection.read(
                    decoder.buffered, None if patience is None else patience - waited
                )
            except BrokerError as error:
                if error.code == "syntax":  # whole messages may wait behind one that was cut off
                    await self._take(decoder.finish())
                raise
            waited += 0 if patience is None else time.monotonic() - began
        await self._take(decoder.finish())

    def _decoder(self, charset: str | None) -> Decoder:
        limits, names = self._node.config.limits, self._node.router.table.index.names
        options = InputOptions(format="xml")
        return Decoder(options, names, message_size=limits.message_size, depth=limits.depth, charset=charset)

    async def _take(self, events: Iterator[Event]) -> None:
        for event in events:
            if isinstance(event, Batch) and event:
                self._publisher.publish(self._topic, event)
            elif isinstance(event, Rejected):
                self._reject(event)
            await self._take_turns()

    async def _take_turns(self) -> None:
        await self._node.intake.room()
        if time.perf_counter() > self._turn_ends:
            await asyncio.sleep(0)
            self._turn_ends = time.perf_counter() + TURN
            ending = self._connection.ending
            if ending and ending.code != "syntax":  # a little gzip can hold minutes of work
                raise ending

    def _reject(self, message: Rejected) -> None:
        self._publisher.reject(message.times)
        self._node.throttle.warning("rejected a message", peer=self._connection.peer, reason=message.reason)
        if len(self._rejections) < MOST_REASONS:
            self._rejections.append({"line": message.line} | answers.fault(message.code, message.reason))
