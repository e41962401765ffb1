"""The source for `udp://ADDRESS:PORT`: it listens there, or joins that multicast group."""

import asyncio
import ipaddress
import socket
import struct
from contextlib import suppress

from ..config import Address, SourceSettings
from ..publishing import Intake
from .records import Inbox, RecordSource

MAX_DATAGRAM = 1 << 16
RECEIVE_BUFFER = 8 << 20  # the system may grant less
DATAGRAMS_AT_ONCE = 1000


class UdpSource(RecordSource):
    """Publishes each datagram as one message."""

    def __init__(self, settings: SourceSettings, name: str, intake: Intake) -> None:
        super().__init__(settings, name, intake)
        if not settings.url.port:
            raise ValueError(f"url: expected a port too, as in {settings.url}:6969")
        self.is_open_to_network = not Address(settings.url.host, settings.url.port).is_loopback
        try:
            self._interface = settings.url.options("interface").get("interface")
        except ValueError as error:
            raise ValueError(f"url: {error}") from None

    async def receive(self, inbox: Inbox) -> None:
        loop, url = asyncio.get_running_loop(), self.settings.url
        family, kind, _, _, address = (await loop.getaddrinfo(url.host, url.port, type=socket.SOCK_DGRAM))[0]
        with socket.socket(family, kind) as listener:
            listener.setblocking(False)
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, RECEIVE_BUFFER)
            if (group := ipaddress.ip_address(address[0])).is_multicast:
                self._join(listener, group)
            else:
                listener.bind(address)
            self.up()
            while True:
                inbox.put(await loop.sock_recv(listener, MAX_DATAGRAM))
                with suppress(BlockingIOError):
                    for _ in range(DATAGRAMS_AT_ONCE):
                        if not inbox.full:
                            inbox.put(listener.recv(MAX_DATAGRAM))
                await asyncio.sleep(0)
                await inbox.room()

    def _join(self, listener: socket.socket, group: ipaddress.IPv4Address | ipaddress.IPv6Address) -> None:
        """Joins a group. Bound to its address, the socket gets nothing that is sent to another."""
        index = socket.if_nametoindex(self._interface) if self._interface else 0
        packed_index, port = struct.pack("I", index), self.settings.url.port
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, True)  # other programs may listen too
        if group.version == 4:
            listener.bind((str(group), port))
            listener.setsockopt(
                socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP, group.packed + bytes(4) + packed_index
            )
        else:
            listener.bind((str(group), port, 0, index))
            listener.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_JOIN_GROUP, group.packed + packed_index)
