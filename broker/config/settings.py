"""Every setting. A key of `Config` that is annotated with a help text also has a flag and a variable."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from seshat.overlay.topics import TOPICS_EXPECTED, glob_list, is_glob, is_glob_list, is_topic

from ..input import InputOptions
from .urls import StreamUrl, Url
from .values import DEFAULT_PORT, Address, Duration, Origin, Size

Count = Annotated[int, Meta(ge=1)]


class Section(Struct, frozen=True, forbid_unknown_fields=True):
    """One table of the configuration file."""


class Limits(Section, frozen=True):
    """The table `[limits]`."""

    message_size: Size = Size(8 << 20)
    depth: Annotated[int, Meta(ge=1, le=256)] = 256
    query_length: Size = Size(64 << 10)
    subscriptions: Count = 1_000_000
    interests: Count = 10_000_000
    durable_names: Count = 10_000
    groups: Count = 10_000
    saved_queries: Count = 100_000
    matches_total: Size = Size(10 << 30)
    connections: Count = 50_000
    pending: Size = Size(32 << 20)
    pending_total: Size = Size(1 << 30)
    partial_total: Size = Size(512 << 20)
    unique_keys: Count = 1_000_000
    keys: Count = 10_000_000
    state_size: Size = Size(2 << 30)
    handshake_timeout: Duration = Duration(10)

    def __post_init__(self) -> None:
        if self.message_size > 1 << 30:
            raise ValueError("message_size may be 1GiB at most")
        if self.partial_total < self.message_size:
            raise ValueError("partial_total must be no less than message_size")


class Tls(Section, frozen=True):
    """The table `[tls]`."""

    cert: Path | None = None
    key: Path | None = None
    ca: Path | None = None
    require_client_cert: bool = False

    def __post_init__(self) -> None:
        if self.key and not self.cert:
            raise ValueError("key needs cert")
        if self.require_client_cert and not (self.cert and self.ca):
            raise ValueError("require_client_cert needs cert, and ca to check the clients against")


class User(Section, frozen=True):
    """One table `[users.NAME]`."""

    token_env: tuple[str, ...] = ()
    token_file: tuple[Path, ...] = ()
    token_sha256: tuple[str, ...] = ()
    publish: tuple[str, ...] = ()
    subscribe: tuple[str, ...] = ()
    restrict: str | None = None
    link: bool = False
    admin: bool = False

    def __post_init__(self) -> None:
        if not any((*self.token_env, *self.token_file, *self.token_sha256)):
            raise ValueError("expected token_env, token_file or token_sha256")
        if not all(re.fullmatch(r"[0-9a-fA-F]{64}", each) for each in self.token_sha256 if each):
            raise ValueError("token_sha256 must be 64 hex digits, as `seshat-broker token` prints them")
        for key, globs in (("publish", self.publish), ("subscribe", self.subscribe)):
            if not all(map(is_glob, globs)):
                raise ValueError(f"{key} must list topics, in which * and ? are wildcards")


class SourceSettings(InputOptions, Section, frozen=True, kw_only=True):
    """One table `[[sources]]`."""

    url: Url
    name: str | None = None
    topic: str = "default"
    idle_timeout: Duration | None = None
    interval: Duration | None = None
    ca: Path | None = None
    cert: Path | None = None
    key: Path | None = None
    password_env: str | None = None
    password_file: Path | None = None
    token_env: str | None = None
    token_file: Path | None = None
    headers: dict[str, str] = {}
    send: tuple[str, ...] = ()
    group: str | None = None
    start: Literal["latest", "earliest"] | None = None
    options: dict[str, Any] = {}

    def __post_init__(self) -> None:
        super().__post_init__()
        if not is_topic(self.topic):
            raise ValueError("topic must be letters, digits, '.', '_' and '-'")
        if self.key and not self.cert:
            raise ValueError("key needs cert")
        if self.group is not None and not is_topic(self.group):
            raise ValueError("group must be letters, digits, '.', '_' and '-'")


class Feed(Section, frozen=True):
    """One table `[[feeds]]`."""

    listen: Address
    query: str = "*"
    sql: bool = False
    topic: tuple[str, ...] = ("*",)
    user: str | None = None

    def __post_init__(self) -> None:
        if not is_glob_list(glob_list(self.topic)):
            raise ValueError(f"topic must be {TOPICS_EXPECTED}")


class DestinationSettings(Section, frozen=True):
    """One table `[destinations.NAME]`."""

    url: Url | None = None
    url_env: str | None = None
    password_env: str | None = None
    password_file: Path | None = None
    token_env: str | None = None
    token_file: Path | None = None
    ca: Path | None = None
    cert: Path | None = None
    key: Path | None = None
    options: dict[str, Any] = {}
    timeout: Duration = Duration(30)
    subject: str | None = None
    text: str | None = None
    json: dict[str, Any] | None = None

    def __post_init__(self) -> None:
        if bool(self.url) == bool(self.url_env):
            raise ValueError("expected either url or url_env")
        if self.key and not self.cert:
            raise ValueError("key needs cert")
        if self.text is not None and self.json is not None:
            raise ValueError("expected text or json, not both")


class Topic(Section, frozen=True):
    """One table `[topics.NAME]`."""

    unique: tuple[str, ...] = ()
    unique_for: Duration = Duration(3600)
    key: tuple[str, ...] = ()
    expires: str | None = None
    keep_for: Duration | None = None
    delete: str | None = None
    removes: str | None = None

    def __post_init__(self) -> None:
        for name in ("expires", "keep_for", "delete", "removes"):
            if getattr(self, name) is not None and not self.key:
                raise ValueError(f"{name} needs key")


class Config(Section, frozen=True):
    """All settings of one broker: the keys at the top of the file, and its tables."""

    name: Annotated[
        str | None, "The name shown in status and logs. Default: the host's name and the port."
    ] = None
    listen: Annotated[
        Address,
        "Where clients and child brokers connect. Default: 127.0.0.1:7374.",
    ] = Address("127.0.0.1", DEFAULT_PORT)
    http: Annotated[
        Address | None, "Serve the console, the HTTP API and metrics here, such as 127.0.0.1:7375."
    ] = None
    stomp: Annotated[
        Address | None, "Where STOMP clients connect, such as 127.0.0.1:61613. Default: nowhere."
    ] = None
    parent: Annotated[
        tuple[Address, ...], "Be a child of this broker. Give several to fail over between them."
    ] = ()
    parent_user: Annotated[str | None, "Sign in to the parent as this user."] = None
    parent_token_env: Annotated[str | None, "The environment variable that holds that user's token."] = None
    parent_token_file: Annotated[
        Path | None, "The file that holds that user's token. A reload reads it again."
    ] = None
    parent_tls: Annotated[
        bool | None, "Connect to the parent with TLS. Default: yes, if [tls] names a file."
    ] = None
    mirror: Annotated[bool, "Ask the parent for everything, and tell it no query."] = False
    accept: Annotated[tuple[str, ...], "Admit only messages that match this query, or any of several."] = ()
    quarantine: Annotated[Path | None, "Append the messages that are not admitted to this file."] = None
    data_dir: Annotated[
        Path | None, "Keep the root's log, durable subscriptions and saved queries in this directory."
    ] = None
    log: Annotated[
        StreamUrl | None, "Keep the root's log in a JetStream stream: nats://a:4222,nats://b:4222/STREAM."
    ] = None
    log_user: Annotated[str | None, "Sign in to NATS as this user."] = None
    log_token_env: Annotated[
        str | None, "The environment variable that holds that user's password, or else a NATS token."
    ] = None
    log_credentials: Annotated[Path | None, "Sign in to NATS with this .creds file or NKey seed."] = None
    retain: Annotated[
        Size | None, "How much the root's log keeps. Default: 256MiB in memory, else 10GiB."
    ] = None
    retain_for: Annotated[
        Duration, "How long the log keeps a message, and a saved query a match. Default: 7d."
    ] = Duration(7 * 86_400)
    threads: Annotated[int, "How many threads match a costly batch. Default: 1.", Meta(ge=1, le=256)] = 1
    busy_poll: Annotated[
        bool, "Spend idle processor time to cut the delay of messages that come close together. Default: yes."
    ] = True
    day_first: Annotated[bool, "Read 3/10/2014 as the 3rd of October."] = False
    allow_anonymous: Annotated[bool, "Listen beyond loopback without users: anyone may do anything."] = False
    allow_host: Annotated[
        tuple[Address, ...], "Answer HTTP requests for this host name too, such as a proxy's."
    ] = ()
    allow_origin: Annotated[
        tuple[Origin, ...], "Let this site's pages subscribe and publish, such as https://map.example."
    ] = ()
    tls: Tls = Tls()
    limits: Limits = Limits()
    users: dict[str, User] = {}
    sources: tuple[SourceSettings, ...] = ()
    feeds: tuple[Feed, ...] = ()
    destinations: dict[str, DestinationSettings] = {}
    topics: dict[str, Topic] = {}

    def __post_init__(self) -> None:
        if self.name is not None and not (self.name.isprintable() and self.name.split() == [self.name]):
            raise ValueError("name: expected one word")
        taken: dict[Address, str] = {}
        for key, address in self.listeners.items():
            if key != "listen" and not address.has_port:  # only `listen` has a default port
                raise ValueError(f"{key}: expected a port too, as in HOST:PORT")
            if address.port and taken.setdefault(address, key) != key:
                raise ValueError(f"{key}: cannot listen on {address}: {taken[address]} has that address")
            if not (address.is_loopback or self.users or self.allow_anonymous):
                raise ValueError(
                    f"{key}: {address} is beyond loopback, which needs [users] or allow_anonymous"
                )
        if names := [name for name in self.users if not is_topic(name.replace("@", ""))]:
            raise ValueError(f"users.{names[0]}: a name is letters, digits, '.', '_', '-' and '@'")
        if names := [name for name in self.topics if not is_topic(name)]:
            raise ValueError(f"topics.{names[0]}: a topic is letters, digits, '.', '_' and '-'")
        if self.parent_token_env and self.parent_token_file:
            raise ValueError("parent_token_file: cannot go with parent_token_env")
        if bool(self.parent_user) != bool(self.parent_token_env or self.parent_token_file):
            raise ValueError(
                "parent_user: needs parent_token_env or parent_token_file, and the other way round"
            )
        if self.log and self.parent:
            raise ValueError("log: only a root keeps a log, and this broker has a parent")
        if self.log_user and not self.log_token_env:
            raise ValueError("log_user: needs log_token_env")
        if self.mirror and not self.parent:
            raise ValueError("mirror: needs a parent")
        if self.quarantine and not self.accept:
            raise ValueError("quarantine: needs accept, as nothing is refused without it")

    @property
    def listeners(self) -> dict[str, Address]:
        """Every address to listen on, by its key."""
        addresses = {"listen": self.listen, "http": self.http, "stomp": self.stomp}
        addresses |= {f"feeds[{number}].listen": feed.listen for number, feed in enumerate(self.feeds)}
        return {key: address for key, address in addresses.items() if address}
