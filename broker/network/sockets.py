"""Socket options and checks that asyncio's transports do not offer."""

import asyncio
import socket
from typing import cast

MAX_UNSENT = 128 << 10
MAX_BUFFERED = 64 << 10


def keep_alive(transport: asyncio.BaseTransport) -> None:
    """Turns on TCP keep-alive, the only way to notice that a silent or half-closed peer has gone."""
    if transport.is_closing():
        return
    connection = transport.get_extra_info("socket")
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for option, value in (("TCP_KEEPIDLE", 30), ("TCP_KEEPINTVL", 10), ("TCP_KEEPCNT", 3)):
        if hasattr(socket, option):
            connection.setsockopt(socket.IPPROTO_TCP, getattr(socket, option), value)


def limit_unsent(transport: asyncio.BaseTransport) -> None:
    """Limits unsent data in the kernel, where each reader has its own copy. In the broker they share one."""
    if transport.is_closing():
        return
    cast(asyncio.Transport, transport).set_write_buffer_limits(high=MAX_BUFFERED)  # TLS would take far more
    if hasattr(socket, "TCP_NOTSENT_LOWAT"):
        transport.get_extra_info("socket").setsockopt(
            socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, MAX_UNSENT
        )


def keep_last_input(transport: asyncio.BaseTransport) -> None:
    """Stops TLS from reading ahead, because uvloop drops that input when the socket ends."""
    if transport.get_extra_info("ssl_object") and not transport.is_closing():
        transport.set_read_buffer_limits(high=1, low=0)  # type: ignore[attr-defined]


def has_failed(transport: asyncio.BaseTransport) -> bool:
    """Returns whether the socket has an error. The event loop stops looking after the end of its input."""
    return bool(transport.get_extra_info("socket").getsockopt(socket.SOL_SOCKET, socket.SO_ERROR))
