"""The formats whose messages are passed on as they are, so that their bytes go straight to a framer."""

import weakref
from collections.abc import Iterator

from seshat.filters.framing import CUT_OFF_TIMEOUT, Framer, JsonFramer

from .base import Event, Format, FormatSetup


class FramedFormat(Format):
    """XML, among which JSON objects may stand."""

    framer: Framer
    framer_type: type[Framer] = Framer

    def __init__(self, setup: FormatSetup) -> None:
        super().__init__(setup)
        options = setup.options
        self.framer = self.framer_type(
            setup.names,
            message_size=setup.message_size,
            depth=setup.depth,
            split=options.split,
            repair=options.repair,
        )
        weakref.finalize(self, self.framer.close)  # however a source or a request ends

    @property
    def timeout(self) -> float | None:
        return CUT_OFF_TIMEOUT if self.framer.waiting else None

    def feed(self, data: bytes) -> Iterator[Event]:
        self.framer.feed(data)
        return self._events()

    def finish(self) -> Iterator[Event]:
        self.framer.finish()
        return self._events()

    def expire(self) -> Iterator[Event]:
        self.framer.expire()
        return self._events()

    def abandon(self) -> Iterator[Event]:
        return self.finish()  # a message that was cut shows it

    def _events(self) -> Iterator[Event]:
        return iter(self.framer.next_event, None)


class JsonFormat(FramedFormat):
    framer_type = JsonFramer
