"""The connection that a client publishes and calls on.

SYNC counts all that the connection ever sent, so a receipt is the difference of two answers. That holds
only while every publication ends in an answered SYNC.
"""

import asyncio
import re
from collections.abc import Iterable

from ..common.errors import BrokerError
from . import wire
from .connection import Connection, Unprompted
from .reader import Notice, Reply, numbers
from .results import Receipt

COUNTS = ("accepted", "rejected", "refused", "duplicates")
MOST_ERRORS = 100
WRITE_SIZE = 256 << 10

_LINE_NUMBER = re.compile(r"\Aline [0-9]+: ")  # of the connection, which means nothing to a caller

Outcome = asyncio.Future[Receipt | BrokerError]


class Publisher:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        connection.listener = self._hear
        self._topic: str | None = "default"
        self._totals: dict[str, int] = {}
        self._errors: list[BrokerError] = []

    async def publish(self, messages: Iterable[bytes | str], topic: str) -> Outcome:
        """Sends the messages, for one caller at a time. The outcome comes later."""
        if topic != self._topic:
            command, self._topic = wire.topic(topic), None  # unknown, should the wait be cancelled
            await self.connection.ask(command)  # or a refusal would leave the messages to the previous topic
            self._topic = topic
        outcome: Outcome = asyncio.get_running_loop().create_future()
        try:
            for number, portion in enumerate(wire.portions(messages, WRITE_SIZE)):
                if number:
                    await asyncio.sleep(0)  # a broker that keeps up would never make us wait
                await self.connection.write(wire.publish(portion))
        finally:
            self.connection.send(wire.SYNC, lambda answer: self._settle(outcome, answer))
        return outcome

    def _hear(self, event: Unprompted) -> None:
        if isinstance(event, Notice) and len(self._errors) < MOST_ERRORS:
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
