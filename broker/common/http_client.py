"""URL encoding and `Retry-After`, for the HTTP requests of webhooks and sources."""

import re
import time
from calendar import timegm
from email.utils import parsedate_tz
from urllib.parse import quote, urlsplit

from yarl import URL

from .version import VERSION

USER_AGENT = f"seshat-broker/{VERSION}"
MAX_RETRY_AFTER = 24 * 3600.0  # so that one wrong answer cannot stop a queue or a feed for good
MAX_HEADER_SIZE = 64 << 10  # aiohttp's default of 8,190 bytes is too small for some real servers

_UNSENDABLE = re.compile(r"[^!-~]+")


def url_as_written(text: str) -> URL:
    """Returns a URL whose path and query aiohttp sends unchanged, so that a signature over them still holds.

    Only what a request line cannot carry is percent-encoded: spaces, controls and all beyond ASCII.
    """
    parts = urlsplit(text)
    origin = URL(f"{parts.scheme}://{parts.netloc}")  # the host and the login are encoded as usual
    target = f"{parts.path}?{parts.query}" if parts.query else parts.path
    target = _UNSENDABLE.sub(lambda found: quote(found[0], errors="surrogateescape"), target)
    return URL(f"{origin}{target}", encoded=True)


def retry_after(value: str | None, date: str | None = None) -> float:
    """Returns the seconds that a `Retry-After` header asks for, or 0 if it is missing or unreadable.

    The value is a number of seconds or a date. A date is compared with the answer's own `Date` header, if
    it has one, as the two clocks may differ.
    """
    value = (value or "").strip()
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", value):
        seconds = float(value)
    elif until := _timestamp(value):
        seconds = until - (_timestamp(date or "") or time.time())
    else:
        return 0.0
    return min(max(0.0, seconds), MAX_RETRY_AFTER)


def _timestamp(date: str) -> float | None:
    """Reads any of HTTP's three date formats. They are all UTC, although one of them names no zone."""
    try:
        fields = parsedate_tz(date)
        return timegm(fields[:6]) - (fields[9] or 0) if fields else None
    except (ValueError, OverflowError):
        return None
