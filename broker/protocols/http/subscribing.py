"""`GET /events`: what the request asks for."""

import asyncio
from urllib.parse import parse_qsl

from aiohttp import HttpVersion11, web

from seshat.overlay.interest import Interest

from ...common.errors import BrokerError
from ...routing.subscriber import Since
from ..common.parameters import is_position, parse_glob, parse_since
from . import sse
from .connection import HttpConnection
from .guard import signed_in

PARAMETERS = ("query", "topic", "sql", "from", "sample")
SWITCHES = {"": True, "1": True, "true": True, "0": False, "false": False}
MOST_SAMPLED = 1000


async def subscribe(request: web.Request) -> web.Response:
    """It writes its own answer, and is cancelled when the connection ends."""
    connection, grants = HttpConnection.of(request), await signed_in(request)
    node, given = connection.node, _parameters(request)
    topics = parse_glob(given.get("topic", "*"), "topic")
    since = _resumed(request) or (parse_since(given["from"], "from") if "from" in given else None)
    sample = _sample(given["sample"]) if "sample" in given else None
    if (sql := SWITCHES.get(given.get("sql", "false").lower())) is None:
        raise BrokerError("syntax", "sql expects true or false")
    grants.require_subscribe(topics)
    query = await node.parse(given["query"], sql=sql)
    if connection.ending:
        raise connection.ending
    stream = connection.stream
    stream.open(grants, Interest(topics, query), since, sample, chunked=request.version >= HttpVersion11)
    for written, near in await node.fields.misspelt(query, grants):
        await stream.live.wait()
        stream.send(sse.comment(f"no recent message has {written}; did you mean {near}?"))
    return await asyncio.Future[web.Response]()


def _parameters(request: web.Request) -> dict[str, str]:
    try:  # aiohttp would put U+FFFD for a bad byte, and the query would silently match nothing
        pairs = parse_qsl(request.rel_url.raw_query_string, keep_blank_values=True, errors="strict")
    except UnicodeDecodeError:
        raise BrokerError("syntax", "the parameters are not UTF-8 (write % as %25)") from None
    given: dict[str, str] = {}
    for name, value in pairs:
        if name not in PARAMETERS:
            expected = ", ".join(PARAMETERS)
            raise BrokerError("syntax", f"unknown parameter {name!r}; expected {expected} (write & as %26)")
        if name in given:
            raise BrokerError("syntax", f"{name} is given twice")
        given[name] = value
    if "query" not in given:
        raise BrokerError("syntax", "expected /events?query=QUERY; the query * matches every message")
    return given


def _resumed(request: web.Request) -> Since | None:
    """It wins over `from`, as a browser resumes with the URL that it began with."""
    if not (last := request.headers.get("Last-Event-ID")):
        return None
    if not is_position(last):
        raise BrokerError("syntax", "Last-Event-ID expects a position")
    return Since(position=int(last) + 1)


def _sample(text: str) -> int:
    if not (is_position(text) and 0 < int(text) <= MOST_SAMPLED):
        raise BrokerError("syntax", f"sample expects from 1 to {MOST_SAMPLED} messages a second")
    return int(text)
