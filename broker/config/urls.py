"""The URLs of sources, of destinations and of a JetStream log. A bad one raises ValueError."""

import re
from pathlib import Path
from typing import Self
from urllib.parse import parse_qsl, unquote, urlsplit

from .values import Address, parse_path

NATS_PORT = 4222

_NEED_NO_HOST = ("postgres", "postgresql", "topic")  # PostgreSQL then uses a Unix socket
_EXPECTED_URL = "expected a URL, such as tcp://feed.example:8080 or file:feed.xml"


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
        if not (self.file or (self.scheme and self.host) or self.scheme in _NEED_NO_HOST):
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
        """Parses the query, with repeats joined by commas. A `+` stays, as mail addresses have them."""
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
        if self.scheme == "topic":
            return f"topic:{self.path}"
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
