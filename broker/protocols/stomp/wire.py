"""The frames that the broker writes."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ...common.escaping import short_line
from ...routing.delivery import Delivery

VERSIONS = ("1.1", "1.2")
PART = 256 << 10
MESSAGE_HEAD = 200  # about

_ESCAPES = {"1.1": str.maketrans({"\\": "\\\\", ":": "\\c", "\n": "\\n"})}
_ESCAPES["1.2"] = {**_ESCAPES["1.1"], ord("\r"): "\\r"}
_MESSAGE = (
    b"MESSAGE\nsubscription:%b\ndestination:/topic/%b\nmessage-id:%d\n%b"
    b"content-type:application/xml\ncontent-length:%d\n\n%b\0"
)

Row = tuple[int, bytes, Sequence[str]]  # a position, its message and the subscriptions that it matched


def escaped(text: str, version: str | None) -> bytes:
    return text.translate(_ESCAPES[version or "1.1"]).encode()


def frame(command: str, headers: Mapping[str, str | None], version: str | None, body: bytes = b"") -> bytes:
    """A header without a value is left out."""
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
    """STOMP has no warnings, and an ERROR would end the stream. So loss is told in a message of its own."""
    name, body = (
        b"gap.%d.%d" % (first, last),
        b'<gap xmlns="urn:seshat-broker" from="%d" to="%d"/>' % (first, last),
    )
    extra = b"warning:gap\n" + (b"ack:%b-%b\n" % (name, label.id) if label.acknowledged else b"")
    return _MESSAGE.replace(b"message-id:%d", b"message-id:%b") % (
        label.id,
        topics.encode(),
        name,
        extra,
        len(body),
        body,
    )


def messages(delivery: Delivery, labels: Mapping[str, Label]) -> Iterator["bytes | Part"]:
    """One frame for each message and subscription, in position order."""
    if len(labels) == 1 or len(labels) * delivery.messages.batch.size <= PART:
        yield delivery.render(Renderer(tuple(labels.items())))
        return
    topic, longest = delivery.messages.topic, max(len(label.id) for label in labels.values())
    part = Part(topic, labels, [])
    for position, message, names in _rows(delivery):
        size = len(message) + MESSAGE_HEAD + 2 * longest
        for first in range(0, len(names), step := PART // size + 1):
            part.rows.append((position, message, some := names[first : first + step]))
            part.size += size * len(some)
            if part.size >= PART:
                yield part
                part = Part(topic, labels, [])
    if part.rows:
        yield part


@dataclass(frozen=True)
class Renderer:
    """Equal for connections that subscribed alike, so that they share a rendering."""

    labels: tuple[tuple[str, Label], ...]

    def __call__(self, delivery: Delivery) -> bytes:
        return _render(delivery.messages.topic, dict(self.labels), _rows(delivery))


@dataclass
class Part:
    """Frames that are made only when it is their turn: many subscriptions multiply a batch's size."""

    topic: str
    labels: Mapping[str, Label]
    rows: list[Row]
    size: int = 0

    def __len__(self) -> int:
        return self.size

    def __bytes__(self) -> bytes:
        return _render(self.topic, self.labels, self.rows)


def _rows(delivery: Delivery) -> Iterator[Row]:
    return zip(delivery.messages.positions, delivery.messages.batch, delivery.names(), strict=True)


def _render(topic: str, labels: Mapping[str, Label], rows: Iterable[Row]) -> bytes:
    destination, frames = topic.encode(), []
    for position, message, names in rows:
        for name in names:
            subscription, acknowledged = labels[name]
            ack = b"ack:%d-%b\n" % (position, subscription) if acknowledged else b""
            frames.append(_MESSAGE % (subscription, destination, position, ack, len(message), message))
    return b"".join(frames)
