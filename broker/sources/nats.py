"""The source for `nats://HOST:PORT/SUBJECT`: a subscription in core NATS, which keeps nothing for us."""

import asyncio
from functools import partial

from nats.aio.msg import Msg

from ..bridges.nats import CoreNatsConnection, subject_of
from ..config import SourceSettings
from ..publishing import Intake
from .records import Inbox, RecordSource

MAX_PENDING = 64 << 20  # in the library, while the inbox is full


class NatsSource(RecordSource):
    """Subscribes to a NATS subject. Messages that are sent while it is not connected are lost."""

    def __init__(self, settings: SourceSettings, name: str, intake: Intake) -> None:
        super().__init__(settings, name, intake)
        self._subject = subject_of(settings.url, wildcards=True)
        self._tls = self.tls() if settings.ca or settings.cert else None

    async def receive(self, inbox: Inbox) -> None:
        async def received(message: Msg) -> None:
            inbox.put(message.data, {**(message.headers or {}), "nats-subject": message.subject})
            if inbox.full:
                await inbox.room()

        connection = CoreNatsConnection(
            self.settings.url, self.login, self._tls, self.limits.handshake_timeout
        )
        connection.on_drop = partial(self.publisher.reject, "the broker had no room, and NATS does not wait")
        try:
            await connection.open()
            queue = self.settings.group or ""
            await connection.wait(
                connection.client.subscribe(self._subject, queue, received, pending_bytes_limit=MAX_PENDING)
            )
            await connection.confirm()
            self.up()
            await connection.wait(asyncio.Future())
        finally:
            await connection.close()
