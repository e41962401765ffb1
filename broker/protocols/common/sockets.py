"""What a transport does not do by itself, and its socket must be asked for."""

import asyncio
import socket

MOST_UNSENT = 128 << 10


def keep_alive(transport: asyncio.BaseTransport) -> None:
    """A peer that has gone without a word, or after half-closing, sends nothing: only probes find it out."""
    if transport.is_closing():
        return
    connection = transport.get_extra_info("socket")
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for option, value in (("TCP_KEEPIDLE", 30), ("TCP_KEEPINTVL", 10), ("TCP_KEEPCNT", 3)):
        if hasattr(socket, option):
            connection.setsockopt(socket.IPPROTO_TCP, getattr(socket, option), value)


def limit_unsent(transport: asyncio.BaseTransport) -> None:
    """What the kernel cannot send yet is a copy for each reader. Waiting here, it is one for all of them."""
    if hasattr(socket, "TCP_NOTSENT_LOWAT") and not transport.is_closing():
        transport.get_extra_info("socket").setsockopt(
            socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, MOST_UNSENT
        )


def keep_last_input(transport: asyncio.BaseTransport) -> None:
    """At a socket's end, uvloop's TLS drops what it has not handed over. So it must not read ahead."""
    if transport.get_extra_info("ssl_object") and not transport.is_closing():
        transport.set_read_buffer_limits(high=1, low=0)  # type: ignore[attr-defined]


def has_failed(transport: asyncio.BaseTransport) -> bool:
    """The loop stops watching a socket after its end of input, so it does not see such a failure."""
    return bool(transport.get_extra_info("socket").getsockopt(socket.SOL_SOCKET, socket.SO_ERROR))
