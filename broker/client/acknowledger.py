"""The acknowledgements of a durable subscription."""

import asyncio
from collections.abc import Callable

from ..common.errors import BrokerError
from . import wire
from .connection import ClientConnection, log
from .replies import Reply
from .resume_point import ResumePoint

ACK_INTERVAL = 0.02  # each ACK is a write to the broker's disk, so those of a burst go as one


class Acknowledger:
    """Sends a durable subscription's ACKs. Nobody waits for one, as its reply is behind unread messages."""

    def __init__(
        self, request: wire.SubscribeCommand, point: ResumePoint, connection: Callable[[], ClientConnection]
    ) -> None:
        self._loop = asyncio.get_running_loop()
        self._request = request
        self._point = point
        self._connection = connection
        self._sent_at = 0.0
        self._timer: asyncio.TimerHandle | None = None
        self._stored = 0

    @property
    def pending(self) -> bool:
        """Whether something is acknowledged that the broker is not known to have stored."""
        return self._point.acknowledged > self._stored

    def acknowledge(self, position: int) -> None:
        self._point.acknowledge(position)
        if self._sent_at + ACK_INTERVAL <= self._loop.time():
            self.send()
        elif not self._timer:
            self._timer = self._loop.call_later(ACK_INTERVAL, self.send)

    def send(self) -> None:
        self.cancel_timer()
        self._sent_at = self._loop.time()
        connection, position = self._connection(), self._point.acknowledged

        def answered(answer: Reply | BrokerError) -> None:
            if isinstance(answer, Reply):
                self._stored = position
            elif not connection.error:
                log.warning("an acknowledgement was not stored: %s", answer.reason)

        if position:
            connection.send(self._request.ack(position), answered)

    async def store(self) -> None:
        """Send the last acknowledgement, and wait until it is stored."""
        if position := self._point.acknowledged:
            await self._connection().ask(self._request.ack(position))

    def cancel_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
