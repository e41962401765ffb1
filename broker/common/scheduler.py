"""What routing needs of an event loop, so that a simulation can stand in for it."""

import asyncio
import time
from collections.abc import Callable
from typing import Protocol

TIME_SLICE = 0.02  # seconds of routing, after which the event loop serves the connections


class Scheduler(Protocol):
    def time(self) -> float:
        """Returns seconds on a clock that also moves within one callback."""

    def call_soon(self, callback: Callable[[], object], /) -> object: ...

    def call_later(self, delay: float, callback: Callable[[], object], /) -> object: ...


class RunningLoop:
    """The running event loop, with a clock that moves within a callback, as uvloop's own does not."""

    def __init__(self) -> None:
        loop = asyncio.get_running_loop()
        self.time = time.perf_counter
        self.call_soon = loop.call_soon
        self.call_later = loop.call_later
