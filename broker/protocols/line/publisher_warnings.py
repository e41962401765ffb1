"""The warnings that a line connection gets about its own messages."""

import asyncio
from collections.abc import Callable

from ...network.output import OutputQueue
from . import wire

MAX_HELD_WARNINGS = 100
IDLE_TIME = 1.0


class PublisherWarnings:
    """Holds back the warnings about a connection's own messages until it is safe to send them.

    A publisher that never reads closes with a reset if anything waits unread for it, and a reset loses its
    last messages. So one that has sent only messages is told only at the end of its input. If none of them
    was any good, it is taken for a person who is typing, and is told after an idle second.
    """

    def __init__(self, output: OutputQueue, may_be_a_person: Callable[[], bool]) -> None:
        self._output = output
        self._may_be_a_person = may_be_a_person
        self._holding = True
        self.held: list[bytes] = []
        self._omitted: dict[str, int] = {}
        self._timer: asyncio.TimerHandle | None = None

    def add(self, code: str, text: str, times: int = 1) -> None:
        omitted = len(self.held) == MAX_HELD_WARNINGS or self._output.full
        if more := times if omitted else times - 1:
            self._omitted[code] = self._omitted.get(code, 0) + more
        if omitted:
            return
        self.held.append(wire.warning(code, text))
        if self._holding:
            self.restart_idle_time()
        else:
            self._flush()

    def restart_idle_time(self) -> None:
        if self._timer:
            self._timer.cancel()
        if self.held:  # whether it is a person shows only later, once its batch is settled
            self._timer = asyncio.get_running_loop().call_later(IDLE_TIME, self._on_idle)

    def release(self) -> None:
        """Sends the warnings from now on, because the client reads or has nothing more to lose."""
        self._holding = False
        self._flush()

    def _on_idle(self) -> None:
        if self._may_be_a_person():
            self._flush()

    def _flush(self) -> None:
        for code, count in self._omitted.items():
            self.held.append(wire.warning(code, f"and {count} more"))
        if self.held:
            self._output.reply(b"".join(self.held))
        self.held, self._omitted = [], {}
