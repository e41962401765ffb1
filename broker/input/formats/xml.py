"""Bare XML. It goes straight to the framer."""

import weakref
from collections.abc import Iterator

from seshat.filters.framing import PATIENCE, Framer

from ..events import Event
from .base import Format, Setup


class Reader(Format):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        options = setup.options
        self._framer = Framer(
            setup.names,
            message_size=setup.message_size,
            depth=setup.depth,
            split=options.split,
            repair=options.repair,
        )
        weakref.finalize(self, self._framer.close)  # however a source or a request ends

    @property
    def patience(self) -> float | None:
        return PATIENCE if self._framer.waiting else None

    @property
    def framer(self) -> Framer | None:
        return self._framer

    @property
    def buffered(self) -> int:
        return self._framer.buffered

    def feed(self, data: bytes) -> Iterator[Event]:
        self._framer.feed(data)
        return self._events()

    def finish(self) -> Iterator[Event]:
        self._framer.finish()
        return self._events()

    def expire(self) -> Iterator[Event]:
        self._framer.expire()
        return self._events()

    def abandon(self) -> Iterator[Event]:
        return self.finish()  # a message that was cut shows it

    def _events(self) -> Iterator[Event]:
        while (event := self._framer.next_event()) is not None:
            yield event
