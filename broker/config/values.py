"""The types of the settings' values, and how each is parsed. A bad value raises ValueError."""

import ipaddress
import math
import re
from asyncio import BaseTransport
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Self
from urllib.parse import parse_qsl, unquote, urlsplit

DEFAULT_PORT = 7374
NATS_PORT = 4222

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
_EXPECTED_URL = "expected a URL, such as tcp://feed.example:8080 or file:feed.xml"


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
    """Returns another system's options as text. A name with dots is whole again, quoted or not."""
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
    """Resolve a path from a folder. A Windows path is refused, as it would name an unintended file."""
    if not (value and isinstance(value, str | Path)):
        raise ValueError(f"expected a path, got {value!r}")
    if isinstance(value, str) and _WINDOWS_PATH.search(value):
        raise ValueError(f"{value!r} looks like a Windows path; write it with / and without a drive")
    try:
        return (folder / Path(value).expanduser()).absolute()
    except RuntimeError:
        raise ValueError(f"{value!r} starts at a home folder that does not exist") from None


class Url:
    """The URL of a source or a destination. A relative path in it starts at `folder`.

    Any part but the scheme, host and port may be a secret, and is never shown.
    """

    def __init__(self, value: object, folder: Path = Path()) -> None:
        self.secret_text = str(value).strip()
        try:
            self._parts = parts = urlsplit(_with_one_host(self.secret_text))
            self.host, self.port = parts.hostname or "", parts.port
            self.host.encode("idna")
        except ValueError:  # its text may quote a secret
            raise ValueError(_EXPECTED_URL) from None
        self.scheme = parts.scheme
        self.user, self.password = unquote(parts.username or ""), unquote(parts.password or "")
        self.path = unquote(parts.path)
        self.file = parse_path(name, folder) if (name := self._file_name()) else None
        by_socket = self.scheme in ("postgres", "postgresql")  # which is what no host means to them
        if not (self.file or (self.scheme and self.host) or by_socket):
            raise ValueError(_EXPECTED_URL)

    @property
    def without_login(self) -> str:
        """The URL without its user and password. Its path may still be a secret."""
        return self._parts._replace(netloc=self._parts.netloc.rpartition("@")[2]).geturl()

    @property
    def hosts(self) -> str:
        """The hosts and ports as they are written, with commas between them."""
        return self.secret_text.partition("//")[2].partition("/")[0].rpartition("@")[2]

    @property
    def after_host(self) -> str:
        """All that follows the host's slash, such as a topic. In it, `#` and `?` are only characters."""
        return unquote(self.secret_text.partition("//")[2].partition("/")[2])

    def options(self, *known: str) -> dict[str, str]:
        """Parse the query, with repeats joined by commas. A `+` stays, as mail addresses have them."""
        options: dict[str, str] = {}
        for name, value in parse_qsl(self._parts.query.replace("+", "%2B"), keep_blank_values=True):
            if name not in known:
                raise ValueError(f"the URL has an unknown option; expected {', '.join(known)}")
            options[name] = f"{options[name]},{value}" if name in options else value
        return options

    def _file_name(self) -> str:
        if self.scheme == "sqlite" and not self.host:
            return self.path.removeprefix("/")
        if self.scheme != "file":
            return ""
        # After a bare `file:` comes a path as it is typed, in which ? # and % are only characters.
        name = self.secret_text.partition(":")[2]
        if name.startswith("//"):
            name = unquote(name[2:].removeprefix("localhost") if self.host == "localhost" else name[2:])
        return name

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Url) and (self.secret_text, self.file) == (other.secret_text, other.file)

    def __hash__(self) -> int:
        return hash(self.secret_text)

    def __str__(self) -> str:
        if self.file:
            return f"file:{self.file}"
        return f"{self.scheme}://{str(Address(self.host, self.port or 0)).removesuffix(':0')}"

    def __repr__(self) -> str:
        return f"<Url {self}>"


def _with_one_host(url: str) -> str:
    """Drops all but the first of the hosts that a PostgreSQL or Kafka URL may list."""
    return re.sub(r"^((?:postgres(?:ql)?|kafka)://(?:[^/?#]*@)?[^/?#,@]*),[^/?#@]*(?=[/?#]|$)", r"\1", url)


class StreamUrl:
    """The servers and the name of a JetStream log: `nats://a:4222,nats://b:4222/quotes`."""

    def __init__(self, urls: list[Url], name: str) -> None:
        self.name = name
        self.scheme = urls[0].scheme
        self.servers = list(dict.fromkeys(str(Address(url.host, url.port or NATS_PORT)) for url in urls))
        signed = next((url for url in urls if url.user), urls[0])
        self.user = signed.user if signed.password else None
        self.secret = signed.password or signed.user or None  # a token is written as the user

    @classmethod
    def parse(cls, value: object) -> Self:
        servers, _, name = str(value).strip().rpartition("/")
        try:
            urls = [Url(server.strip().removesuffix(f"/{name}")) for server in servers.split(",")]
        except ValueError:
            urls = []
        alike = {url.scheme for url in urls} in ({"nats"}, {"tls"})
        if not alike or any(url.path for url in urls) or not re.fullmatch(r"[A-Za-z0-9_-]{1,128}", name):
            raise ValueError(
                "expected servers, all nats:// or all tls://, and then a stream's name in letters, digits, "
                "'_' and '-', such as nats://a:4222,nats://b:4222/quotes"
            )
        return cls(urls, name)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, StreamUrl) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash(self.name)

    def __str__(self) -> str:
        return ",".join(f"{self.scheme}://{server}" for server in self.servers) + f"/{self.name}"

    def __repr__(self) -> str:
        return f"<StreamUrl {self}>"
