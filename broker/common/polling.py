"""Keeps the event loop awake between messages that come close together.

Waking a sleeping core takes several times as long as routing a message, above all on a virtual machine. So
when two messages have come within POLL_TIME of each other, the loop polls its sockets for that long before it
sleeps again. A slower stream would gain nothing by that, and causes no polling.

Polling is for a core that would otherwise be idle. On a busy one it does harm, because the system runs a
process that wakes from sleep sooner than one that has been polling. So long waits for the core are limited to
a share of the time, and polling is suspended while they exceed it.
"""

import os
import time
from collections.abc import Callable
from math import inf

from .scheduler import Scheduler

POLL_TIME = 200e-6  # seconds
LONG_WAIT = 1e-3  # seconds without a core between two polls; shorter waits are not counted
WAIT_SHARE = 0.01  # the share of the time that long waits may take
WAIT_ALLOWANCE = 0.02  # seconds of long waits beyond that share, so that a single stall suspends nothing
MAX_SUSPENSION = 30.0

CAN_POLL = hasattr(os, "sched_yield")


class BusyPoller:
    """Polls by always having a callback due, because an event loop with one does not sleep."""

    def __init__(self, scheduler: Scheduler, cpu_time: Callable[[], float] = time.thread_time) -> None:
        self._time = scheduler.time
        self._cpu_time = cpu_time
        self._call_soon = scheduler.call_soon
        self._polling = False
        self._deadline = self._suspended_until = -inf
        self._off_core = 0.0  # how long the thread had not been running, in all, at the last poll

    def note_message(self) -> None:
        """Notes that a message, or a batch, has just been dealt with."""
        now = self._time()
        if not self._polling and self._suspended_until <= now < self._deadline:
            self._polling, self._off_core = True, now - self._cpu_time()
            self._call_soon(self._poll)
        self._deadline = now + POLL_TIME

    def _poll(self) -> None:
        now = self._time()
        waited = now - self._cpu_time() - self._off_core
        self._off_core += waited
        if waited > LONG_WAIT:
            start = max(self._suspended_until, now - WAIT_ALLOWANCE / WAIT_SHARE)
            self._suspended_until = min(start + waited / WAIT_SHARE, now + MAX_SUSPENSION)
        self._polling = self._suspended_until <= now < self._deadline
        if self._polling:
            os.sched_yield()  # the client that is to get the message may need this core
            self._call_soon(self._poll)
