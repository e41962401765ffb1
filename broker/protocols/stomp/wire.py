"""The frames that the broker writes."""

from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

from msgspec.structs import replace

from seshat.filters.batch import Batch
from seshat.filters.headers import decode_headers
from seshat.overlay.changes import KEY
from seshat.overlay.envelope import Envelope

from ...common.errors import short_line
from ...routing.changes import ChangeLayouts, Changes
from ...routing.delivery import Delivery, LazyRendering, RoutedBatch
from ...routing.layout import HeaderWriter, Layout, Slot

VERSIONS = ("1.1", "1.2")
MESSAGE_OVERHEAD = 200  # about how many bytes a frame adds to its message
GONE_BODY = b'<gone xmlns="urn:seshat-broker"/>'

_ESCAPES = {"1.1": str.maketrans({"\\": "\\\\", ":": "\\c", "\n": "\\n"})}
_ESCAPES["1.2"] = {**_ESCAPES["1.1"], ord("\r"): "\\r"}

# A publisher's header of such a name is left out, or it could pass for the broker's own.
_OWN_HEADERS = frozenset(
    {"subscription", "destination", "message-id", "ack", "content-type", "content-length"}
    | {"warning", "event", "redelivered"}
)
_REMEMBERED_SIZE = 1000  # bytes of headers


def escaped(text: str, version: str | None) -> bytes:
    return text.translate(_ESCAPES[version or "1.1"]).encode()


@cache
def header_writer(version: str | None, hidden: frozenset[str] = _OWN_HEADERS) -> HeaderWriter:
    """Returns the function that writes a message's headers. NUL has no escape, so it is replaced."""
    escapes = {**_ESCAPES[version or "1.1"], 0: "\ufffd"}

    def write(encoded: bytes) -> bytes:
        shown = (each for each in decode_headers(encoded).items() if each[0].strip().lower() not in hidden)
        return "".join(
            [f"{name.translate(escapes)}:{text.translate(escapes)}\n" for name, text in shown]
        ).encode()

    remembered = lru_cache(4096)(write)
    return lambda encoded: (remembered if len(encoded) < _REMEMBERED_SIZE else write)(encoded)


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
    write_headers: HeaderWriter
    kind: bytes = b"topic"  # or queue


def gap(label: Label, topics: str, first: int, last: int) -> bytes:
    """Reports a gap in a message of its own. STOMP has no warnings, and an ERROR would end the stream."""
    body = b'<gap xmlns="urn:seshat-broker" from="%d" to="%d"/>' % (first, last)
    return _notice(label, topics, b"gap.%d.%d" % (first, last), b"warning:gap\n", body)


def event(label: Label, topics: str, kind: str, position: int) -> bytes:
    """Reports the end of a snapshot, or that a new one follows."""
    body = b'<%b xmlns="urn:seshat-broker"/>' % kind.encode()
    return _notice(label, topics, b"%b.%d" % (kind.encode(), position), b"event:%b\n" % kind.encode(), body)


def changes(changes: Changes, label: Label, version: str | None) -> bytes | LazyRendering:
    """Renders a frame for each message, and for each key that has gone."""
    envelope = changes.batch.envelope
    if b":" in (text := bytes(envelope.columns[KEY].data)) or b"\\" in text:
        rows = {*changes.messages, *changes.gone}
        keys = (
            escaped(key.decode(), version) if row in rows else b""
            for row, key in enumerate(envelope.columns[KEY])
        )
        columns = {**envelope.columns, KEY: Batch.of(keys)}
        envelope = Envelope(envelope.topic, envelope.batch, envelope.positions, columns=columns)
        changes = replace(changes, batch=RoutedBatch(envelope, 0, changes.batch.can_wait))

    label = label._replace(write_headers=header_writer(version, _OWN_HEADERS | {"key", "reason"}))

    def gone(reason: bytes | str) -> Layout:
        return _with_body(_layout(label, b"event:gone\nreason:", reason, b"\nkey:", KEY, b"\n"), GONE_BODY)

    layouts = ChangeLayouts.of(_layout(label, b"key:", KEY, b"\n"), gone)
    return changes.fill_in(layouts, MESSAGE_OVERHEAD + 2 * len(label.id))


def _notice(label: Label, topics: str, message_id: bytes, header: bytes, body: bytes) -> bytes:
    values: dict[object, bytes] = {
        Slot.TOPIC: topics.replace(",", ",/topic/").encode(),
        Slot.POSITION: message_id,
    }
    parts = _with_body(_layout(label, header), body)
    return b"".join(part if isinstance(part, bytes) else values[part] for part in parts)


def _with_body(layout: Layout, body: bytes) -> Layout:
    """Puts a body of the broker's own in place of the message and its headers."""
    values: dict[object, bytes] = {Slot.SIZE: b"%d" % len(body), Slot.MESSAGE: body}
    values[Slot.CONTENT_TYPE] = b"application/xml"
    return tuple(values.get(part, part) for part in layout if not callable(part))


def messages(delivery: Delivery, labels: Sequence[Label]) -> bytes | LazyRendering:
    """Renders a frame for each message and subscription, in the order of positions. Each hit has a label."""
    overhead = MESSAGE_OVERHEAD + 2 * max(len(label.id) for label in labels)
    if delivery.batch.attempt > 1:
        return delivery.fill_in((_layout(labels[0], b"redelivered:true\n"),), overhead)
    return delivery.fill_in(tuple(map(_layout, labels)), overhead)


def _layout(label: Label, *extra: bytes | str) -> Layout:
    """Returns the layout of a subscription's MESSAGE frames, with any `extra` headers."""
    ack: Layout = (b"ack:", Slot.POSITION, b"-%b\n" % label.id) if label.acknowledged else ()
    return (
        *(b"MESSAGE\nsubscription:%b\ndestination:/%b/" % (label.id, label.kind), Slot.TOPIC),
        *(b"\nmessage-id:", Slot.POSITION, b"\n", *extra, *ack),
        *(b"content-type:", Slot.CONTENT_TYPE, b"\ncontent-length:", Slot.SIZE, b"\n"),
        *(label.write_headers, b"\n", Slot.MESSAGE, b"\0"),
    )
