"""Unpacks, converts and parses one input, with no I/O. Files, pipes, sources and HTTP bodies all use it."""

import zlib
from collections.abc import Iterator
from importlib import import_module
from typing import Any

from seshat.filters.batch import Batch
from seshat.filters.encoding import Transcoder
from seshat.filters.framing import MESSAGE_SIZE, Framer
from seshat.filters.scan import MAX_DEPTH, Names

from .formats.base import Event, Format, FormatSetup, InputError, Notice
from .options import FORMATS, InputOptions

PIECE = 256 << 10
GZIP = b"\x1f\x8b"
_OTHERS = {
    b"PK\x03\x04": "a zip archive or a workbook; unpack it, or save the sheet as CSV",
    b"\xd0\xcf\x11\xe0": "an Office document; save it as CSV",
    b"\xfd7zXZ": "packed with xz; pipe it through xzcat",
    b"\x28\xb5\x2f\xfd": "packed with zstd; pipe it through zstdcat",
    b"BZh91AY&SY": "packed with bzip2; pipe it through bzcat",
}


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
        return (
            self._format.framer
            if self._unpacker.packed is False
            and self._transcoder.passes_through
            and self._format.passes_through
            else None
        )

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


class Unpacker:
    """Recognises gzip by its bytes, and unpacks it a piece at a time. Other input passes unchanged."""

    def __init__(self) -> None:
        self.packed: bool | None = None  # until the first bytes tell
        self._head = b""
        self._member: Any = None  # the decompressor of the current gzip member; a file may hold several

    def feed(self, data: bytes) -> Iterator[bytes]:
        if self.packed is None:
            data, self._head = self._head + data, b""
            if any(len(data) < len(magic) and magic.startswith(data) for magic in (GZIP, *_OTHERS)):
                self._head = data
                return
            for magic, kind in _OTHERS.items():
                if data.startswith(magic):
                    raise InputError(f"this is {kind}")
            self.packed = data.startswith(GZIP)
        if self.packed:
            yield from self._unpack(data)
        else:
            yield data

    def finish(self) -> Iterator[bytes]:
        if self._member:
            raise InputError("the gzip data is cut off")
        if self._head:
            yield self._head

    def _unpack(self, data: bytes) -> Iterator[bytes]:
        # zlib copies the input that it leaves over, so it gets little at a time.
        for start in range(0, len(data), PIECE // 8):
            rest, piece = data[start : start + PIECE // 8], b""
            while rest or len(piece) == PIECE:
                if not self._member:
                    if not (rest := rest.lstrip(b"\0")):  # padding
                        break
                    self._member = zlib.decompressobj(16 + zlib.MAX_WBITS)
                before = self._member.copy()
                try:
                    piece = self._member.decompress(rest, PIECE)
                except zlib.error as error:
                    yield from _salvage(before, rest)
                    raise InputError(f"the gzip data is damaged:{str(error).rpartition(':')[2]}") from None
                rest = self._member.unconsumed_tail
                if self._member.eof:
                    rest, self._member = self._member.unused_data, None
                if piece:
                    yield piece


def _salvage(member: Any, data: bytes) -> Iterator[bytes]:
    """Unpack byte by byte up to the damage, because a call that fails returns nothing at all."""
    pieces = []
    try:
        for at in range(len(data)):
            pieces.append(member.decompress(data[at : at + 1]))
    except zlib.error:
        yield b"".join(pieces)
