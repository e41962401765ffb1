"""Warnings about a connection's own messages, and when it is safe to send them.

A publisher that never reads closes with a reset if anything waits unread for it, and a reset loses its
last messages. So one that has sent nothing but XML is told only at the end of its input, or, if none of it
was any good, after an idle second: that is a person typing.
"""

import asyncio
from collections.abc import Callable

from ..common.output_queue import OutputQueue
from . import wire

MOST_HELD = 100
IDLE = 1.0


class PublisherWarnings:
    def __init__(self, output: OutputQueue, may_be_a_person: Callable[[], bool]) -> None:
        self._output = output
        self._may_be_a_person = may_be_a_person
        self._holding = True
        self._held: list[bytes] = []
        self._omitted: dict[str, int] = {}
        self._timer: asyncio.TimerHandle | None = None

    def add(self, code: str, text: str, times: int = 1) -> None:
        if len(self._held) == MOST_HELD or self._output.full:
            self._omitted[code] = self._omitted.get(code, 0) + times
            return
        self._held.append(wire.warning(code, text))
        if times > 1:
            self._omitted[code] = self._omitted.get(code, 0) + times - 1
        if self._holding:
            self.restart_idle_time()
        else:
            self._flush()

    def restart_idle_time(self) -> None:
        if self._timer:
            self._timer.cancel()
        if self._held:  # who it is shows only later, as a refused batch is still outstanding here
            self._timer = asyncio.get_running_loop().call_later(IDLE, self._on_idle)

    def release(self) -> None:
        """The client reads, or has nothing more to lose."""
        self._holding = False
        self._flush()

    def _on_idle(self) -> None:
        if self._may_be_a_person():
            self._flush()

    def _flush(self) -> None:
        for code, count in self._omitted.items():
            self._held.append(wire.warning(code, f"and {count} more"))
        if self._held:
            self._output.answer(b"".join(self._held))
        self._held, self._omitted = [], {}
