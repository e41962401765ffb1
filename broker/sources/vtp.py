"""The source for `vtp://HOST[:PORT]`: a subscriber in the IVOA's VOEvent Transport Protocol.

Each document follows its length, in four bytes. An event is answered with `ack` or `nak`. The server's own
Transport documents are not published: `iamalive` and `authenticate` are answered in kind.
"""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from urllib.parse import quote
from xml.parsers import expat
from xml.sax.saxutils import escape

from seshat.filters.framing import Rejected
from seshat.filters.scan.document import too_large

from ..input import Event, InputError
from ..publishing.reading import idle_reason
from ..storage import DataDir
from .base import READ_SIZE, SourceError, time_limit
from .tcp import TcpInput, TcpSource

NAMESPACE = "http://telescope-networks.org/schema/Transport/v1.1"
IDLE_TIMEOUT = 180.0  # a server sends `iamalive` every minute or so
HEAD = 8192  # so many of a document's first bytes are searched for what its answer must quote
TEXT_AS_LENGTH = 9 << 24  # the smallest length that four characters of text can be read as


class VtpSource(TcpSource):
    """Receives VOEvents, and acknowledges each one to the server."""

    default_port = 8099

    async def open(self, broker_name: str, data_dir: DataDir | None) -> None:
        self._broker_name = broker_name

    async def read_connection(self, connection: TcpInput) -> None:
        limit, buffer = self.limits.message_size, bytearray()

        async def next_bytes(count: int) -> bytes:
            while len(buffer) < count:
                buffer.extend(await self._read(connection))
            data = bytes(buffer[:count])
            del buffer[:count]
            return data

        while True:
            size = int.from_bytes(await next_bytes(4))
            if size >= max(TEXT_AS_LENGTH, limit + 1):
                raise SourceError("the server does not speak the VOEvent Transport Protocol; try tcp://")
            rejected = Rejected.of(too_large(limit), 1) if size > limit else None
            try:
                document = await next_bytes(min(size, HEAD) if rejected else size)
                for left in range(size - len(document), 0, -READ_SIZE):
                    await next_bytes(min(left, READ_SIZE))
            except (OSError, SourceError):
                self.publisher.reject(rejected.reason if rejected else "the message is cut off")
                raise
            answer = await self._answer(document, rejected)
            transport = connection.transport
            # A server that never reads its answers still has its events taken.
            if answer and not transport.is_closing() and transport.get_write_buffer_size() < READ_SIZE:
                transport.write(len(answer).to_bytes(4) + answer)

    async def _read(self, connection: TcpInput) -> bytes:
        async with time_limit(self.settings.idle_timeout or IDLE_TIMEOUT, idle_reason):
            data = await connection.read()
        if not data:
            raise SourceError("the server closed the connection")
        self.heard()
        return data

    async def _answer(self, document: bytes, rejected: Rejected | None) -> bytes | None:
        head = _head_of(document)
        if head.root == "Transport" or not document:
            await asyncio.sleep(0)  # a flood of these must not block the event loop
            return (
                self._transport(head.role, head.origin) if head.role in ("iamalive", "authenticate") else None
            )
        if rejected:
            self.publisher.reject(rejected.reason)
        else:
            rejected = await self._publish(document)
        if rejected:
            return self._transport(
                "nak", head.ivorn, f"<Meta><Result>{_text(rejected.reason)}</Result></Meta>"
            )
        return self._transport("ack", head.ivorn)

    async def _publish(self, document: bytes) -> Rejected | None:
        """Publishes one document, and returns the reason if it was rejected."""
        events: list[Event] = []
        reader = self.reader(observe=events.append)
        try:
            await reader.feed(document)
            await reader.finish()
        except InputError as error:  # the framing is intact, so the next document can be read
            self.publisher.reject(str(error))
            return Rejected("bad-xml", str(error), 1)
        return next((event for event in reversed(events) if isinstance(event, Rejected)), None)

    def _transport(self, role: str, origin: str, meta: str = "") -> bytes:
        return (
            '<?xml version="1.0" encoding="UTF-8"?>\n'
            f'<trn:Transport xmlns:trn="{NAMESPACE}" role="{role}" version="1.0">'
            f"<Origin>{_text(origin.strip())}</Origin>"
            f"<Response>ivo://seshat-broker/{quote(self._broker_name, safe='')}</Response>"
            f"<TimeStamp>{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}</TimeStamp>"
            f"{meta}</trn:Transport>"
        ).encode()


@dataclass
class DocumentHead:
    """The parts of a document that are needed to answer it."""

    root: str = ""
    role: str = ""
    ivorn: str = ""
    origin: str = ""


def _head_of(document: bytes) -> DocumentHead:
    """Reads the beginning of a document, even if it is broken further on."""
    head, parser = DocumentHead(), expat.ParserCreate()

    def start(name: str, attributes: dict[str, str]) -> None:
        name = name.rpartition(":")[2]
        if not head.root:
            head.root, head.role, head.ivorn = name, attributes.get("role", ""), attributes.get("ivorn", "")
        parser.CharacterDataHandler = text if name == "Origin" else None

    def text(piece: str) -> None:
        head.origin += piece

    def entity(*declaration: object) -> None:
        raise ValueError

    parser.StartElementHandler, parser.EntityDeclHandler = start, entity
    with suppress(expat.ExpatError, ValueError, LookupError):
        parser.Parse(document[:HEAD].lstrip(), True)
    return head


def _text(text: str) -> str:
    return escape("".join(filter(str.isprintable, text)))
