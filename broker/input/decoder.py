"""Unpacks, converts and parses one input, with no I/O. Files, pipes, sources and HTTP bodies all use it."""

from collections.abc import Iterator
from importlib import import_module

from seshat.filters.batch import Batch
from seshat.filters.framing import MESSAGE_SIZE, Framer
from seshat.filters.scan import MAX_DEPTH, Names

from .formats.base import Event, Format, FormatSetup, InputError, Notice
from .options import FORMATS, InputOptions
from .transcoder import Transcoder
from .unpacker import Unpacker


class Decoder:
    """Turns bytes, cut anywhere, into events. Each method's events must be used up before the next call.

    Fetching an event does a bounded amount of work, and an empty batch only gives the caller a chance to
    pause. InputError ends the input. `name` is a file's name or a URL's path, which gives the format if the
    options do not. `names` are the fields that the scanner records.
    `charset` is the transport's, such as that of a Content-Type; `Transcoder` says when it counts.
    """

    def __init__(
        self,
        options: InputOptions,
        names: Names | None = None,
        *,
        name: str = "",
        message_size: int = MESSAGE_SIZE,
        depth: int = MAX_DEPTH,
        charset: str | None = None,
        charset_is_hint: bool = False,
    ) -> None:
        format = options.format_for(name)
        self._unpacker = Unpacker()
        self._transcoder = Transcoder(format, options.encoding, charset, charset_is_hint=charset_is_hint)
        names = Names() if names is None else names
        setup = FormatSetup(options, names, name, message_size, depth, self._transcoder)
        module, kind = FORMATS[format][0].split(":")
        self._format: Format = getattr(import_module(f".formats.{module}", __package__), kind)(setup)
        self._notices = [
            Notice(f"--{key} has no effect, as this is read as {format}; --format settles it")
            for key in options.unused_by(format)
        ]

    @property
    def timeout(self) -> float | None:
        """The seconds without input after which to call `expire`, or None if no message is held back."""
        return self._format.timeout

    @property
    def framer(self) -> Framer | None:
        """The framer, once it is known that the input's bytes go straight to it."""
        unchanged = self._unpacker.packed is False and self._transcoder.passes_through
        return self._format.framer if unchanged and self._format.passes_through else None

    @property
    def buffered(self) -> int:
        """The bytes of XML or JSON, unpacked and converted, that are no whole message yet. Else 0."""
        return self._format.framer.buffered if self._format.framer else 0

    def feed(self, data: bytes) -> Iterator[Event]:
        return self._decode(self._unpacker.feed(data))

    def expire(self) -> Iterator[Event]:
        """Release the messages that are held back. More input may be fed afterwards."""
        return self._format.expire()

    def finish(self) -> Iterator[Event]:
        yield from self._decode(self._unpacker.finish())
        yield from self._convert(b"", final=True)
        yield from self._format.finish()

    def abandon(self) -> Iterator[Event]:
        """End an input that broke off. Release the whole messages, but no record that may have been cut."""
        yield from self._convert(b"", final=True)
        yield from self._format.abandon()

    def _convert(self, data: bytes, final: bool = False) -> Iterator[Event]:
        try:
            data = self._transcoder.convert(data, final)
        except LookupError as error:
            raise InputError(str(error), "syntax") from None
        return self._format.feed(data) if data else iter(())

    def _decode(self, pieces: Iterator[bytes]) -> Iterator[Event]:
        while self._notices:
            yield self._notices.pop(0)
        while True:
            try:
                piece = next(pieces, None)
            except InputError:
                yield from self.abandon()
                raise
            if piece is None:
                return
            event = None
            for event in self._convert(piece):
                yield event
            if event is None and self._unpacker.packed:  # a little gzip can hold many such pieces
                yield Batch.of(())
