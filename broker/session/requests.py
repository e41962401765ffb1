"""What a client asks for, and the parameters that every protocol reads alike.

In the functions here, `what` is the protocol's own name for the parameter, for use in errors.
"""

import asyncio
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache

from seshat.filters.errors import QueryError
from seshat.filters.selection import Selection
from seshat.filters.syntax import parse
from seshat.filters.tree import Query
from seshat.overlay.dead import DEAD_PREFIX
from seshat.overlay.topics import TOPICS_EXPECTED, glob_list, is_glob_list, is_topic

from ..common.errors import BrokerError
from ..config import Duration
from ..groups import MemberOptions
from ..routing.changes import ChangeOptions
from ..routing.subscriber import Since

SHORT_QUERY = 500  # a longer one is parsed in a thread, so that nobody else waits for it
SWITCHES = {"": True, "1": True, "true": True, "0": False, "false": False}
CHANGE_SWITCHES = ("current", "gone", "entering")
NO_OPTIONS = ChangeOptions()
DEFAULT_TERMS = MemberOptions()


@dataclass(slots=True)
class SubscribeRequest:
    name: str = ""
    query: str = ""
    topics: str = "*"
    sql: bool = False
    since: Since | None = None
    durable: bool = False
    repeated: tuple[str, ...] = ()  # the options that take one value, and were given several
    select: str | None = None
    group: str = ""
    terms: MemberOptions = DEFAULT_TERMS
    changes: ChangeOptions = NO_OPTIONS


@dataclass(frozen=True)
class QueryParser:
    """Parses clients' queries with a broker's settings."""

    day_first: bool
    max_length: int

    def parse_now(self, text: str, *, sql: bool) -> Query:
        """Parses a query, however long that takes. Raises QueryError."""
        return parse(text, sql=sql, day_first=self.day_first, max_length=self.max_length)

    async def parse(self, text: str, *, sql: bool) -> Query:
        """Parses a query without blocking the event loop. Raises BrokerError."""
        if len(text.encode(errors="replace")) > (limit := self.max_length):
            raise BrokerError("too-large", f"the query is longer than limits.query_length, {limit} bytes")
        try:
            if len(text) <= SHORT_QUERY:
                return self.parse_now(text, sql=sql)
            return await asyncio.to_thread(self.parse_now, text, sql=sql)
        except QueryError as error:
            raise BrokerError("syntax", str(error)) from None

    async def selection(self, text: str) -> Selection:
        """Parses a list of fields to select, as `parse` does a query."""
        if len(text) > (limit := self.max_length):
            raise BrokerError("too-large", f"select is longer than limits.query_length, {limit} bytes")
        try:
            if len(text) <= SHORT_QUERY:
                return _shared_selection(text, self.day_first)
            return await asyncio.to_thread(Selection, text, self.day_first)
        except QueryError as error:
            raise BrokerError("syntax", f"select: {error}") from None


_shared_selection = lru_cache(256)(Selection)


def parse_name(text: str, what: str) -> str:
    if not is_topic(text):
        raise BrokerError("syntax", f"{what} expects up to 255 letters, digits, '.', '_' or '-'")
    return text


def parse_group(text: str, what: str) -> str:
    if not (text and is_topic(DEAD_PREFIX + text)):
        raise BrokerError("syntax", f"{what} expects up to 250 letters, digits, '.', '_' or '-'")
    return text


def parse_count(text: str, what: str, most: int) -> int:
    if not (is_position(text) and 1 <= int(text) <= most):
        raise BrokerError("syntax", f"{what} expects a whole number from 1 to {most}")
    return int(text)


def parse_duration(text: str, what: str) -> float:
    with suppress(ValueError, OverflowError):
        if (seconds := Duration.parse(text)) > 0:
            return float(seconds)
    raise BrokerError("syntax", f"{what} expects a duration above 0, such as 500ms, 30s or 10m")


def parse_topics(text: str, what: str) -> str:
    if not is_glob_list(text):
        raise BrokerError("syntax", f"{what} expects {TOPICS_EXPECTED}")
    return glob_list(text)


def parse_switch(text: str, what: str) -> bool:
    if text.lower() not in SWITCHES:
        raise BrokerError("syntax", f"{what} expects true or false")
    return SWITCHES[text.lower()]


def parse_change_options(given: Mapping[str, str], prefix: str = "") -> ChangeOptions:
    """Reads `current`, `gone`, `entering` and `every`. The protocol writes `prefix` before these names."""
    if not given:
        return NO_OPTIONS
    switches = (parse_switch(given.get(name, "false"), prefix + name) for name in CHANGE_SWITCHES)
    try:
        every = Duration.parse(given["every"]) if "every" in given else 0.0
    except ValueError:
        raise BrokerError("syntax", f"{prefix}every expects a duration, such as 1s or 250ms") from None
    current, gone, entering = switches
    return ChangeOptions(current, gone, entering, every)


def is_position(text: str) -> bool:
    return text.isascii() and text.isdigit() and len(text) < 19


def parse_since(text: str, what: str) -> Since:
    if text.lower() == "earliest":
        return Since()
    try:
        if is_position(text):
            return Since(position=int(text))
        if text[-1:].isalpha() and ":" not in text:
            return Since(time=time.time() - Duration.parse(text))
        moment = datetime.fromisoformat(text.upper())
        return Since(time=moment.replace(tzinfo=moment.tzinfo or UTC).timestamp())
    except (ValueError, OverflowError):
        raise BrokerError(
            "syntax",
            f"{what} expects a position, earliest, an age such as 10m, or a time such as 2026-01-31T09:00Z",
        ) from None
