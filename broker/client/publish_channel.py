"""Publishes on one connection, and works out a receipt for each call."""

import asyncio
import re
from collections.abc import Iterable

from ..common.errors import BrokerError
from . import wire
from .connection import BrokerInfo, ClientConnection, Unsolicited
from .messages import Receipt
from .replies import BrokerWarning, Reply, numbers

COUNTS = ("accepted", "rejected", "refused", "duplicates")
MAX_ERRORS = 100
WRITE_SIZE = 256 << 10

_LINE_NUMBER = re.compile(r"\Aline [0-9]+: ")  # counts lines of the connection, which a caller never sees

Outcome = asyncio.Future[Receipt | BrokerError]


class PublishChannel:
    """The connection on which a client publishes and makes calls.

    SYNC counts all that the connection ever sent, so a receipt is the difference of two answers. That holds
    only while every publication ends in an answered SYNC.
    """

    def __init__(self, connection: ClientConnection, broker: BrokerInfo) -> None:
        self.connection = connection
        self._broker = broker
        connection.listener = self._on_event
        self._topic: str | None = "default"
        self._totals: dict[str, int] = {}
        self._errors: list[BrokerError] = []

    async def publish(self, messages: Iterable[bytes | str], topic: str, headers: bytes) -> Outcome:
        """Send the messages, and return a future of their receipt. Calls must not overlap."""
        if headers and not self._broker.takes_headers:  # it would take the PUB for a query
            raise BrokerError("refused", f"{self.connection.address} is too old to take headers")
        if topic != self._topic:
            command, self._topic = wire.topic(topic), None  # unknown, should the wait be cancelled
            await self.connection.ask(command)  # older brokers keep the previous topic after a refusal
            self._topic = topic
        outcome: Outcome = asyncio.get_running_loop().create_future()
        try:
            for number, chunk in enumerate(wire.chunks(messages, WRITE_SIZE, len(headers))):
                if number:
                    await asyncio.sleep(0)  # a broker that keeps up would never make us wait
                await self.connection.write(wire.publish(chunk, headers))
        finally:
            self.connection.send(wire.SYNC, lambda answer: self._settle(outcome, answer))
        return outcome

    def _on_event(self, event: Unsolicited) -> None:
        if isinstance(event, BrokerWarning) and len(self._errors) < MAX_ERRORS:
            self._errors.append(BrokerError(event.code, _LINE_NUMBER.sub("", event.text)))

    def _settle(self, outcome: Outcome, answer: Reply | BrokerError) -> None:
        if isinstance(answer, BrokerError):
            self.connection.close(answer)
        result = answer if isinstance(answer, BrokerError) else self._receipt(numbers(answer.text))
        if not outcome.done():
            outcome.set_result(result)

    def _receipt(self, totals: dict[str, int]) -> Receipt:
        counts = {key: totals.get(key, 0) - self._totals.get(key, 0) for key in COUNTS}
        errors, self._errors, self._totals = self._errors, [], totals
        return Receipt(
            **counts,
            position=totals.get("position", 0) if counts["accepted"] else 0,
            errors=tuple(errors) if counts["rejected"] or counts["refused"] else (),
        )
