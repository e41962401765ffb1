"""STOMP's heart-beats, in both directions."""

import asyncio
from collections.abc import Callable

MIN_SEND_INTERVAL = 100  # milliseconds
MIN_RECEIVE_INTERVAL = 500
MISSED = 2  # whole intervals of silence are tolerated


class Heartbeats:
    """Sends heart-beats, and notices when the client's stop.

    Silence is counted in checks and not by the clock, so a stall of the broker is not blamed on the client.
    """

    def __init__(self, send: Callable[[], None], on_silence: Callable[[float], None]) -> None:
        self._send = send
        self._on_silence = on_silence
        self._silent_checks = 0
        self._timers: dict[object, asyncio.TimerHandle] = {}

    def start(self, client_sends: int, client_wants: int) -> str:
        """Starts the timers, and returns the broker's own intervals for the CONNECTED frame."""
        sent = client_wants and max(client_wants, MIN_SEND_INTERVAL)
        self._expected = client_sends and max(client_sends, MIN_RECEIVE_INTERVAL)
        for interval, action in ((sent, self._send), (self._expected, self._check)):
            if interval:
                self._repeat(interval / 2000, action)
        return f"{sent},{self._expected}"

    def heard(self) -> None:
        self._silent_checks = 0

    def stop(self) -> None:
        for timer in self._timers.values():
            timer.cancel()

    def _repeat(self, seconds: float, action: Callable[[], None]) -> None:
        def run() -> None:
            self._repeat(seconds, action)
            action()

        self._timers[action] = asyncio.get_running_loop().call_later(seconds, run)

    def _check(self) -> None:
        self._silent_checks += 1
        if self._silent_checks > 2 * MISSED:
            self._on_silence(MISSED * self._expected / 1000)
