"""Parameters that every protocol reads alike. `what` is the protocol's own name for the one at hand."""

import time
from datetime import UTC, datetime

from seshat.overlay.topics import is_glob, is_topic

from ...common.errors import BrokerError
from ...config import Duration
from ...routing.subscriber import Since


def parse_name(text: str, what: str) -> str:
    if not is_topic(text):
        raise BrokerError("syntax", f"{what} expects up to 255 letters, digits, '.', '_' or '-'")
    return text


def parse_glob(text: str, what: str) -> str:
    if not is_glob(text):
        raise BrokerError("syntax", f"{what} expects a topic's name, in which * and ? are wildcards")
    return text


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
