"""What the broker writes on the line protocol. A reply is one line, whatever the input held."""

from collections.abc import Iterable, Mapping

from seshat.overlay.changes import KEY

from ...common.errors import one_line, short_line
from ...routing.changes import ChangeLayouts
from ...routing.layout import LINES, Layout, Slot

_MSG: Layout = (b"MSG ", Slot.POSITION, b" ", Slot.TOPIC, b" ", Slot.NAMES, b" ", Slot.SIZE, b"\n", *LINES)
FRAMED: Layout = (lambda headers: b'META {"headers":%b}\n' % headers, *_MSG)
FRAME_OVERHEAD = 48  # about


def framed_again(attempt: int) -> Layout:
    """Returns the layout of a message that a group has handed out before."""
    return _framed_with(b'"attempt":%d' % attempt)


def _framed_with(*member: bytes | str) -> Layout:
    """Returns the layout of a message whose META has this member, beside any headers."""
    return b"META {", *member, _headers_member, b"}\n", *_MSG


def _headers_member(headers: bytes) -> bytes:
    return b',"headers":' + headers


def _gone(reason: bytes | str) -> Layout:
    return b"GONE ", Slot.POSITION, b" ", Slot.TOPIC, b" ", Slot.NAMES, b" ", reason, b" ", KEY, b"\n"


RAW_CHANGES = ChangeLayouts.of(LINES, _gone)
FRAMED_CHANGES = ChangeLayouts.of(_framed_with(b'"key":', KEY), _gone)
CHANGE_OVERHEAD = 96


def ok(text: str = "") -> bytes:
    return f"+OK {text}\n".encode() if text else b"+OK\n"


def listing(items: Iterable[str]) -> bytes:
    return "".join([f"+ {one_line(item)}\n" for item in items]).encode() + ok()


def pairs(values: Mapping[str, object]) -> str:
    return " ".join(f"{key}={value}" for key, value in values.items())


def error(code: str, text: str) -> bytes:
    return _coded("-ERR", code, text)


def warning(code: str, text: str) -> bytes:
    return _coded("-WARN", code, text)


def goodbye(code: str, text: str) -> bytes:
    return _coded("-BYE", code, text)


def position(reached: int) -> bytes:
    return b"POS %d\n" % reached


def live(name: str, position: int) -> bytes:
    return f"LIVE {position} {name}\n".encode()


def reset(name: str) -> bytes:
    return f"RESET {name}\n".encode()


def _coded(kind: str, code: str, text: str) -> bytes:
    return f"{kind} {code} {short_line(text)}\n".encode()
