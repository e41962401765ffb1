"""The frames that the broker writes."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from ...common.errors import short_line
from ...routing.delivery import Delivery, LazyRendering, Piece, Row

VERSIONS = ("1.1", "1.2")
MESSAGE_OVERHEAD = 200  # about

_ESCAPES = {"1.1": str.maketrans({"\\": "\\\\", ":": "\\c", "\n": "\\n"})}
_ESCAPES["1.2"] = {**_ESCAPES["1.1"], ord("\r"): "\\r"}
_MESSAGE_HEAD = (
    b"MESSAGE\nsubscription:%b\ndestination:/topic/%b\nmessage-id:%b\n%b"
    b"content-type:application/xml\ncontent-length:%d\n\n"
)


def escaped(text: str, version: str | None) -> bytes:
    return text.translate(_ESCAPES[version or "1.1"]).encode()


def frame(command: str, headers: Mapping[str, str | None], version: str | None, body: bytes = b"") -> bytes:
    """Writes a frame, without the headers whose value is None."""
    headers = {**headers, "content-length": str(len(body)) if body else None}
    lines = [
        b"%b:%b\n" % (name.encode(), escaped(value, version))
        for name, value in headers.items()
        if value is not None
    ]
    return b"%b\n%b\n%b\0" % (command.encode(), b"".join(lines), body)


def receipt(wanted: str | None, version: str | None, warning: str | None = None) -> bytes:
    return b"" if wanted is None else frame("RECEIPT", {"receipt-id": wanted, "warning": warning}, version)


def error(code: str, text: str, version: str | None = None, receipt: str | None = None) -> bytes:
    text = short_line(text)
    headers = {
        "message": text,
        "code": code,
        "receipt-id": receipt,
        "version": None if version else ",".join(VERSIONS),
        "content-type": "text/plain",
    }
    return frame("ERROR", headers, version, text.encode())


class Label(NamedTuple):
    """What a MESSAGE says of its subscription."""

    id: bytes  # escaped
    acknowledged: bool


def gap(label: Label, topics: str, first: int, last: int) -> bytes:
    """Reports a gap in a message of its own. STOMP has no warnings, and an ERROR would end the stream."""
    name = b"gap.%d.%d" % (first, last)
    body = b'<gap xmlns="urn:seshat-broker" from="%d" to="%d"/>' % (first, last)
    extra = b"warning:gap\n" + (b"ack:%b-%b\n" % (name, label.id) if label.acknowledged else b"")
    return _MESSAGE_HEAD % (label.id, topics.encode(), name, extra, len(body)) + body + b"\0"


def messages(delivery: Delivery, labels: Mapping[str, Label]) -> bytes | LazyRendering:
    """Renders one frame for each message and subscription, in the order of positions."""
    overhead = MESSAGE_OVERHEAD + 2 * max(len(label.id) for label in labels.values())
    return delivery.render(MessageRenderer(tuple(labels.items())), overhead, per_name=True)


@dataclass(frozen=True)
class MessageRenderer:
    """Writes MESSAGE frames. Connections that subscribed alike have equal ones, and so share a rendering."""

    labels: tuple[tuple[str, Label], ...]

    @cached_property
    def _by_name(self) -> dict[str, Label]:
        return dict(self.labels)

    def __call__(self, topic: str, rows: Iterable[Row]) -> Iterator[Piece]:
        destination, labels = topic.encode(), self._by_name
        for position, message, names in rows:
            for name in names:
                subscription, acknowledged = labels[name]
                ack = b"ack:%d-%b\n" % (position, subscription) if acknowledged else b""
                yield _MESSAGE_HEAD % (subscription, destination, b"%d" % position, ack, len(message))
                yield message
                yield b"\0"
