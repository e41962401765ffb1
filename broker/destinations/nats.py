"""Publishes each match to a NATS subject. It counts as delivered once the server has it."""

import asyncio
import re
from collections.abc import Sequence

from ..bridges.nats import CoreNatsConnection, subject_of
from .base import Destination, Endpoint, SomeRefusedError
from .match import Match
from .template import on_one_line

HEADERS_OVERHEAD = len("NATS/1.0\r\n\r\n")
# A name is a token, as in HTTP. `Nats-` headers are commands, and one of them empties a stream.
_HEADER_NAME = re.compile(r"(?!nats-)[\w!#$%&'*+.^`|~-]+", re.ASCII | re.IGNORECASE)

Record = tuple[bytes, dict[str, str]]


class Nats(Destination):
    """A NATS subject."""

    batch_size = 1000
    idle_timeout = 60.0

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint, self._subject = endpoint, subject_of(endpoint.url, wildcards=False)
        self._tls = endpoint.tls() if endpoint.ca or endpoint.cert else None
        self._connection: CoreNatsConnection | None = None

    async def send(self, matches: Sequence[Match]) -> None:
        async def publish_all() -> None:
            for index, (body, headers) in enumerate(records):
                if index not in refused:
                    await connection.client.publish(self._subject, body, headers=headers)

        connection = await self._connected()
        records = await asyncio.to_thread(lambda: list(map(self._record, matches)))
        # The library's own check leaves the headers out, and the server would hang up.
        limit = connection.client.max_payload
        reason = f"the server takes messages of up to {limit:,} bytes"
        refused = {index: reason for index, record in enumerate(records) if _size(*record) > limit}
        await connection.wait(publish_all(), self._endpoint.timeout)
        await connection.confirm()
        if refused:
            raise SomeRefusedError(refused)

    async def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            await connection.close()

    async def _connected(self) -> CoreNatsConnection:
        if not (self._connection and self._connection.is_open):
            await self.close()
            self._connection = CoreNatsConnection(
                self._endpoint.url, self._endpoint.login, self._tls, self._endpoint.timeout
            )
            await self._connection.open()
        return self._connection

    def _record(self, match: Match) -> Record:
        headers = {
            name: on_one_line(text)
            for name, text in match.all_headers().items()
            if _HEADER_NAME.fullmatch(name)
        }
        headers["Nats-Msg-Id"] = match.key  # by which a JetStream stream drops repeats
        return self._endpoint.body(match), headers


def _size(body: bytes, headers: dict[str, str]) -> int:
    return (
        len(body)
        + HEADERS_OVERHEAD
        + sum(len(f"{name}: {value}\r\n".encode()) for name, value in headers.items())
    )
