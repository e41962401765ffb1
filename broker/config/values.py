"""The types of the settings' values, and how each is parsed. A bad value raises ValueError."""

import ipaddress
import math
import re
from asyncio import BaseTransport
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Self

DEFAULT_PORT = 7374

_QUANTITY = re.compile(r"\s*([0-9]+(?:\.[0-9]+)?)\s*([a-zA-Z]*)\s*")
_BYTES = {"": 1, "b": 1} | {
    prefix + suffix: base**power
    for power, prefix in enumerate("kmgt", 1)
    for suffix, base in (("ib", 1024), ("b", 1000))
}
_SECONDS = {"": 1, "ms": 0.001, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86_400, "w": 604_800}
_ADDRESS = re.compile(
    r"(?:\[(?P<ipv6>[0-9A-Fa-f:.]+(?:%\w+)?)\]|(?P<host>[\w.-]+))(?::(?P<port>[0-9]{1,5}))?"
)
_WINDOWS_PATH = re.compile(r"^/?[A-Za-z]:/|[\\\0-\x1f]")  # TOML makes control characters of \t and \n


class Size(int):
    """A number of bytes, such as `8MiB`, `1.5GB` or `4096`. `10m` is refused, as it may mean minutes."""

    @classmethod
    def parse(cls, value: object) -> Self:
        return cls(
            math.ceil(_quantity(value, lambda unit: _BYTES.get(unit.lower()), "a size such as 256MiB"))
        )


class Duration(float):
    """A number of seconds, such as `500ms`, `10m` or `7d`. `6M` is refused, as it may mean months."""

    @classmethod
    def parse(cls, value: object) -> Self:
        return cls(_quantity(value, _SECONDS.get, "a duration such as 30s, 10m or 7d"))


def _quantity(value: object, factor_of: Callable[[str], float | None], example: str) -> float:
    match = _QUANTITY.fullmatch(str(value))
    amount = float(match[1]) * (factor_of(match[2]) or 0) if match else 0
    if not 0 < amount < 2**62:  # SQLite and the system take no more
        raise ValueError(f"expected {example}, got {value!r}")
    return amount


class Address:
    """An address: `host:port`, `[::1]:port`, or a host alone for the default port.

    It is not a dataclass, because msgspec would then expect a table for it.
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


class Origin(str):
    """A web page's origin as browsers send it, such as `https://map.example`, or `*` for any."""

    @classmethod
    def parse(cls, value: object) -> Self:
        if (text := str(value).strip()) == "*":
            return cls(text)
        scheme, _, rest = text.lower().removesuffix("/").partition("://")
        try:
            usual_port, address = {"http": 80, "https": 443}[scheme], Address.parse(rest)
        except (KeyError, ValueError):
            raise ValueError(
                f"expected * or an origin with no path, such as https://map.example, got {value!r}"
            ) from None
        port = address.port if address.has_port else usual_port
        host = address.host.encode("idna").decode()
        return cls(f"{scheme}://{Address(host, port)}".removesuffix(f":{usual_port}"))


def flattened(options: Mapping[str, object]) -> dict[str, str]:
    """Returns another system's options as text. TOML reads `a.b` as nested tables, which this joins again."""
    flat: dict[str, str] = {}
    for name, value in options.items():
        if isinstance(value, Mapping):
            flat |= {f"{name}.{inner}": text for inner, text in flattened(value).items()}
        elif isinstance(value, list):
            flat[name] = ",".join(map(str, value))
        else:
            flat[name] = str(value).lower() if isinstance(value, bool) else str(value)
    return flat


def parse_path(value: object, folder: Path) -> Path:
    """Resolves a path from a folder. A Windows path is refused, as it would name an unintended file."""
    if not (value and isinstance(value, str | Path)):
        raise ValueError(f"expected a path, got {value!r}")
    if isinstance(value, str) and _WINDOWS_PATH.search(value):
        raise ValueError(f"{value!r} looks like a Windows path; write it with / and without a drive")
    try:
        return (folder / Path(value).expanduser()).absolute()
    except RuntimeError:
        raise ValueError(f"{value!r} starts at a home folder that does not exist") from None
