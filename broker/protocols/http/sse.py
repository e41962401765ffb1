"""Server-sent events as they are written. Their text is UTF-8, and any line end starts another field."""

import msgspec

from seshat.filters.encoding import BOM, decode_message

from ...routing.delivery import Delivery

KEEP_ALIVE = b":\n\n"

_MAY_DECLARE = (b"<?xml", b"\n", b"\r", b" ", b"\t", BOM)  # how a message in another encoding can begin


def message(position: int, topic: str, body: bytes) -> bytes:
    if body.startswith(_MAY_DECLARE):
        body = decode_message(body).encode()
    if b"\n" in body or b"\r" in body:
        body = b"\ndata: ".join(body.splitlines())
    return b"id: %d\ntopic: %b\ndata: %b\n\n" % (position, topic.encode(), body)


def messages(delivery: Delivery) -> bytes:
    numbered = delivery.messages
    pairs = zip(numbered.positions, numbered.batch, strict=True)
    return b"".join([message(position, numbered.topic, body) for position, body in pairs])


def chunked_messages(delivery: Delivery) -> bytes:
    return chunk(delivery.render(messages))


def notice(kind: str, details: object) -> bytes:
    return b"event: %b\ndata: %b\n\n" % (kind.encode(), msgspec.json.encode(details))


def position(reached: int) -> bytes:
    """Without data it is no event, yet a client resumes from it."""
    return b"id: %d\n\n" % reached


def comment(text: str) -> bytes:
    return f": {' '.join(text.split())}\n\n".encode()


def chunk(data: bytes) -> bytes:
    """An empty one ends the body."""
    return b"%x\r\n%b\r\n" % (len(data), data)
