"""The base of the sources whose input arrives in records, such as Kafka's or a WebSocket's.

One task receives records into an inbox. Another takes all that is there, publishes it in batches, and
acknowledges it once the root has it. So batches grow with the load, and a lone record waits for no timer.
"""

import asyncio
import hashlib
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from seshat.filters.errors import MessageError
from seshat.filters.headers import encode_headers

from ..publishing.reading import idle_reason
from ..storage import DataDir
from .base import Source, SourceError, no_answer, time_limit

INBOX_SIZE = 4 << 20
RECORD_COST = 200  # the objects around a record
STOP_TIMEOUT = 1.0


class Inbox:
    """The records of one connection that have been received, and not yet published."""

    def __init__(self, reject: Callable[[str], None]) -> None:
        # If the server expects acknowledgements, this is given the receipts of the records that the root has.
        self.acknowledge: Callable[[list[Any]], None] | None = None
        self._reject = reject
        self._bodies: list[bytes] = []
        self._headers: list[bytes] = []
        self._receipts: list[Any] = []
        self._size = 0
        self._filled, self._emptied = asyncio.Event(), asyncio.Event()
        self._closed = False

    @property
    def full(self) -> bool:
        return self._size >= INBOX_SIZE

    async def room(self) -> None:
        """Waits until the inbox is no longer full."""
        while self.full and not self._closed:
            self._emptied.clear()
            await self._emptied.wait()

    def put(self, body: bytes, headers: Mapping[str, str] | None = None, receipt: object = None) -> None:
        """Adds a record, even if the inbox is full. The caller awaits `room` before it reads more."""
        self._receipts.append(receipt)
        self._filled.set()
        self._size += RECORD_COST
        try:
            encoded = encode_headers(headers) if headers else b""
        except MessageError as error:
            self._reject(str(error))
        else:
            self._bodies.append(body)
            self._headers.append(encoded)
            self._size += len(body) + len(encoded)

    def extend(self, bodies: Sequence[bytes], encoded_headers: Sequence[bytes], receipt: object) -> None:
        """Adds many records, with one receipt for them all."""
        self._bodies += bodies
        self._headers += encoded_headers
        self._receipts.append(receipt)
        self._size += sum(map(len, bodies)) + sum(map(len, encoded_headers)) + RECORD_COST * len(bodies)
        self._filled.set()

    def close(self) -> None:
        self._closed = True
        self._filled.set()
        self._emptied.set()

    async def wait(self) -> bool:
        """Waits until there is something to take, and returns False if there never will be."""
        if not (self._receipts or self._closed):
            self._filled.clear()
            await self._filled.wait()
        return bool(self._receipts)

    def take(self) -> tuple[list[bytes], list[bytes], list[Any]]:
        taken = self._bodies, self._headers, self._receipts
        self._bodies, self._headers, self._receipts, self._size = [], [], [], 0
        self._emptied.set()
        return taken


class RecordSource(Source):
    """A source whose server sends one message in each record. A subclass implements `receive`."""

    group: str  # the name under which the server remembers how far this source has read

    @abstractmethod
    async def receive(self, inbox: Inbox) -> None:
        """Connects, calls `up`, and fills the inbox until it fails or is cancelled."""

    async def open(self, broker_name: str, data_dir: DataDir | None) -> None:
        identity = f"{broker_name} {self.settings.url.without_login} {self.settings.topic}"
        digest = hashlib.sha256(identity.encode(errors="replace")).hexdigest()
        self.group = self.settings.group or f"seshat-{digest[:16]}"  # every MQTT server takes 23 characters
        self._publishing = asyncio.Lock()

    async def attempt(self) -> None:
        inbox = Inbox(self.publisher.reject)
        receiving = asyncio.create_task(self.receive(inbox))
        receiving.add_done_callback(lambda _: inbox.close())
        try:
            while await self._wait_for(inbox):
                async with self._publishing:
                    bodies, headers, receipts = inbox.take()
                    await self.publish_records(bodies, headers)
                    if inbox.acknowledge:
                        await self.settle()
                        inbox.acknowledge(receipts)
            receiving.result()
        except TimeoutError:
            raise SourceError(no_answer(self.limits.handshake_timeout)) from None
        finally:
            receiving.cancel()
            await asyncio.gather(receiving, return_exceptions=True)
        raise SourceError("the server closed the connection")

    async def stop(self) -> None:
        """Gives the last batch a moment to be acknowledged, so that a restart does not repeat it."""
        if self._task:
            with suppress(TimeoutError):
                async with asyncio.timeout(STOP_TIMEOUT), self._publishing:
                    pass
        await super().stop()

    async def _wait_for(self, inbox: Inbox) -> bool:
        async with time_limit(self.settings.idle_timeout, idle_reason):
            return await inbox.wait()
