"""One input, from its first byte to its last, with no I/O. Files, pipes and sources all go through here."""

from collections.abc import Iterator

from seshat.filters.batch import Batch
from seshat.filters.encoding import Transcoder
from seshat.filters.framing import MESSAGE_SIZE, Framer
from seshat.filters.scan import DEEPEST, Names

from .compression import Unpacker
from .events import Event, InputError, Notice
from .formats import format_of, reader_for
from .formats.base import Setup
from .options import InputOptions


class Decoder:
    """Bytes in at any boundaries, events out. Each method's events must be used up before the next call.

    The work is done as they are fetched, a bounded piece for each, so a caller may pause between them; a
    batch may be empty for just that purpose. InputError ends the input. `name` is a file's name or a URL's
    path, which gives the format if the options do not. `names` are the fields to record in passing.
    `charset` is the transport's, such as that of a Content-Type; `Transcoder` says when it counts.
    """

    def __init__(
        self,
        options: InputOptions,
        names: Names | None = None,
        *,
        name: str = "",
        message_size: int = MESSAGE_SIZE,
        depth: int = DEEPEST,
        charset: str | None = None,
        charset_is_hint: bool = False,
    ) -> None:
        format = options.format or format_of(name)
        self._unpacker = Unpacker()
        self._transcoder = Transcoder(format, options.encoding, charset, charset_is_hint=charset_is_hint)
        names = Names() if names is None else names
        setup = Setup(options, names, name, message_size, depth, self._transcoder)
        self._format = reader_for(format)(setup)
        self._notices = [
            Notice(f"--{key} has no effect, as this is read as {format}; --format settles it")
            for key in options.unused_by(format)
        ]

    @property
    def patience(self) -> float | None:
        """While messages are held back: the seconds, from when that began, after which to call `expire`."""
        return self._format.patience

    @property
    def framer(self) -> Framer | None:
        """The framer, once it is known that the input's bytes go straight to it."""
        return (
            self._format.framer
            if self._unpacker.packed is False and self._transcoder.passes_through
            else None
        )

    @property
    def buffered(self) -> int:
        """The bytes of XML, unpacked and converted, that are no whole message yet. 0 in other formats."""
        return self._format.buffered

    def feed(self, data: bytes) -> Iterator[Event]:
        return self._decode(self._unpacker.feed(data))

    def expire(self) -> Iterator[Event]:
        """Makes do with what has come so far. More may be fed afterwards."""
        return self._format.expire()

    def finish(self) -> Iterator[Event]:
        yield from self._decode(self._unpacker.finish())
        yield from self._convert(b"", final=True)
        yield from self._format.finish()

    def abandon(self) -> Iterator[Event]:
        """The input broke off. Gives what is held back and whole, but no record that may have been cut."""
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
