"""A host and a port."""

from __future__ import annotations

import ipaddress
import re
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    from asyncio import BaseTransport

DEFAULT_PORT = 7374

_ADDRESS = re.compile(
    r"(?:\[(?P<ipv6>[0-9A-Fa-f:.]+(?:%\w+)?)\]|(?P<host>[\w.-]+))(?::(?P<port>[0-9]{1,5}))?"
)


class Address:
    """`host:port`, `[::1]:port`, or a host alone for the default port.

    It is no dataclass, as msgspec would then expect a table for it.
    """

    def __init__(self, host: str, port: int | None) -> None:
        self.host = host
        self.port = DEFAULT_PORT if port is None else port
        self.has_port = port is not None

    @classmethod
    def parse(cls, value: object) -> Self:
        match = None if isinstance(value, bool) else _ADDRESS.fullmatch(str(value).strip())
        if not match or str(value).strip().isdigit() or int(match["port"] or 0) > 65_535:
            raise ValueError(f"expected HOST:PORT, such as 127.0.0.1:7374 or [::1]:7374, got {value!r}")
        host = match["ipv6"] or match["host"]
        try:
            host.encode("idna")
        except UnicodeError:
            raise ValueError(f"{host!r} is not a host name") from None
        return cls(host, int(match["port"]) if match["port"] else None)

    @classmethod
    def of_peer(cls, transport: BaseTransport) -> str:
        name = transport.get_extra_info("peername")
        return str(cls(*name[:2])) if name else "unknown"

    @property
    def is_loopback(self) -> bool:
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Address) and (self.host, self.port) == (other.host, other.port)

    def __hash__(self) -> int:
        return hash((self.host, self.port))

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    def __repr__(self) -> str:
        return f"Address({self.host!r}, {self.port})"
