"""What the broker writes on the line protocol. A reply is one line, whatever the input held."""

from ...common.escaping import one_line, short_line
from ...routing.delivery import Delivery


def ok(text: str = "") -> bytes:
    return f"+OK {text}\n".encode() if text else b"+OK\n"


def item(text: str) -> bytes:
    return f"+ {one_line(text)}\n".encode()


def error(code: str, text: str) -> bytes:
    return _coded("-ERR", code, text)


def warning(code: str, text: str) -> bytes:
    return _coded("-WARN", code, text)


def goodbye(code: str, text: str) -> bytes:
    return _coded("-BYE", code, text)


def position(reached: int) -> bytes:
    return b"POS %d\n" % reached


def framed(delivery: Delivery) -> bytes:
    messages = delivery.messages
    topic, names = messages.topic.encode(), delivery.names()
    return b"".join(
        [
            b"MSG %d %b %b %d\n%b\n" % (at, topic, ",".join(matched).encode(), len(message), message)
            for at, matched, message in zip(messages.positions, names, messages.batch, strict=True)
        ]
    )


def _coded(kind: str, code: str, text: str) -> bytes:
    return f"{kind} {code} {short_line(text)}\n".encode()
