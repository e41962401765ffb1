"""The broker's logging: readable on a terminal, JSON otherwise, and rate-limited where clients cause it."""

import logging
import sys
import time
from collections import Counter
from typing import Any

import structlog

BURST = 10
PERIOD = 60.0


class _Logger:
    """Logs through structlog once that is configured, and until then through the standard `logging`.

    Unconfigured, structlog would print to the standard output of an application that embeds a broker.
    """

    _plain = structlog.wrap_logger(
        logging.getLogger("seshat.broker"),
        processors=[
            structlog.processors.format_exc_info,
            structlog.processors.KeyValueRenderer(key_order=["event"]),
        ],
    )

    def __getattr__(self, level: str) -> Any:
        return getattr(structlog.get_logger() if structlog.is_configured() else self._plain, level)


logger = _Logger()


class _Libraries(logging.Handler):
    """Writes the log records of libraries, and Python's warnings, in the format of our own."""

    def emit(self, record: logging.LogRecord) -> None:
        write = logger.error if record.levelno >= logging.ERROR else logger.warning
        try:
            write(record.getMessage(), logger=record.name, exc_info=record.exc_info)
        except (OSError, TypeError, ValueError):  # logging must not fail its caller
            self.handleError(record)


def start_logging(level: int = logging.INFO) -> None:
    readable = [structlog.dev.ConsoleRenderer(repr_native_str=True)]  # quoted, as values come from clients
    json = [structlog.processors.format_exc_info, structlog.processors.JSONRenderer()]
    structlog.configure(
        processors=[
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso"),
            *(readable if sys.stderr.isatty() else json),
        ],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.PrintLoggerFactory(sys.stderr),
    )
    logging.basicConfig(handlers=[_Libraries(logging.WARNING)], force=True)
    logging.captureWarnings(True)


class Throttle:
    """Rate-limits events that clients can cause at will: BURST lines of each in a PERIOD, then a count."""

    def __init__(self) -> None:
        self._period_ends: dict[str, float] = {}
        self._counts = Counter[str]()

    def info(self, event: str, **details: object) -> None:
        if self._allows(event):
            logger.info(event, **details)

    def warning(self, event: str, **details: object) -> None:
        if self._allows(event):
            logger.warning(event, **details)

    def tick(self) -> None:
        now = time.monotonic()
        for event in [event for event, end in self._period_ends.items() if end <= now]:
            del self._period_ends[event]
            if (omitted := self._counts.pop(event) - BURST) > 0:
                logger.warning("left out repeated lines", of=event, count=omitted)

    def _allows(self, event: str) -> bool:
        self._period_ends.setdefault(event, time.monotonic() + PERIOD)
        self._counts[event] += 1
        return self._counts[event] <= BURST
