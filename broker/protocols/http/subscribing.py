"""The routes `GET /events` and `GET /current`, which stream the matches of a query."""

import asyncio
from collections.abc import Sequence

from aiohttp import HttpVersion11, web

from seshat.filters.tree import Query

from ...common.errors import BrokerError
from ...network.sockets import limit_unsent
from ...routing.changes import ChangeOptions
from ...routing.subscriber import Since
from ...session import SubscribeRequest
from ...session.requests import (
    is_position,
    parse_change_options,
    parse_since,
    parse_switch,
    parse_topics,
)
from .changes import ChangeStream, CurrentLines
from .connection import HttpConnection
from .event_stream import EventStream
from .guard import query_pairs, signed_in

PARAMETERS = ("query", "topic", "sql", "select", "from", "sample", "current", "gone", "entering", "every")
CURRENT_PARAMETERS = ("query", "topic", "sql", "select")
MAX_SAMPLE = 1000


async def subscribe(request: web.Request) -> web.Response:
    """Streams a query's matches. It writes its own answer, and is cancelled when the connection ends."""
    connection = await signed_in(request)
    session, given = connection.session, _parameters(request, PARAMETERS)
    wanted, resumed = _request_of(given), _resumed(request)
    wanted.since = parse_since(given["from"], "from") if "from" in given else None
    options = wanted.changes = parse_change_options(given)
    sample = _sample(given["sample"]) if "sample" in given else None
    if sample and options:
        raise BrokerError("syntax", "sample cannot go with current, gone, entering or every")
    stream = (ChangeStream if options else EventStream)(
        session, connection.output, sample, connection.cors_headers, chunked=request.version >= HttpVersion11
    )
    if isinstance(stream, ChangeStream) and (options.current or options.every):
        stream.current = options.current
        stream.resumed_after = resumed.position - 1 if resumed and resumed.position else None
    elif resumed:
        wanted.since = resumed
    query = await _begin(connection, wanted, stream)
    for hint in await session.spelling_hints(query, wanted.topics) if query else ():
        await stream.begun.wait()
        stream.comment(hint.text)
    return await asyncio.Future[web.Response]()


async def current(request: web.Request) -> web.Response:
    """Answers with the current messages that match, as JSON Lines."""
    connection = await signed_in(request)
    wanted = _request_of(_parameters(request, CURRENT_PARAMETERS))
    wanted.changes = ChangeOptions(current=True)
    chunked = request.version >= HttpVersion11
    lines = CurrentLines(
        connection.session, connection.output, None, connection.cors_headers, chunked=chunked
    )
    await _begin(connection, wanted, lines)
    return await asyncio.Future[web.Response]()


def _request_of(given: dict[str, str]) -> SubscribeRequest:
    topics = parse_topics(given.get("topic", "*"), "topic")
    sql = parse_switch(given.get("sql", "false"), "sql")
    return SubscribeRequest("events", given["query"], topics, sql, select=given.get("select"))


async def _begin(connection: HttpConnection, wanted: SubscribeRequest, stream: EventStream) -> Query | None:
    """Subscribes, and leaves the rest of the answer to the stream."""
    if connection.ending:
        raise connection.ending
    connection.stream = stream
    try:
        query = await connection.session.subscribe(wanted, stream.subscribed, connection)
    except BrokerError:
        connection.stream = None  # it has written nothing
        raise
    limit_unsent(connection.transport)
    return query


def _parameters(request: web.Request, known: Sequence[str]) -> dict[str, str]:
    given: dict[str, str] = {}
    for name, value in query_pairs(request):
        if name not in known:
            expected = ", ".join(known)
            raise BrokerError("syntax", f"unknown parameter {name!r}; expected {expected} (write & as %26)")
        if name in given and name != "topic":
            raise BrokerError("syntax", f"{name} is given twice")
        given[name] = f"{given[name]},{value}" if name in given else value
    if "query" not in given:
        raise BrokerError("syntax", f"expected {request.path}?query=QUERY; the query * matches every message")
    return given


def _resumed(request: web.Request) -> Since | None:
    """Reads Last-Event-ID. It wins over `from`, as a browser resumes with the URL that it began with."""
    if not (last := request.headers.get("Last-Event-ID")):
        return None
    if not is_position(last):
        raise BrokerError("syntax", "Last-Event-ID expects a position")
    return Since(position=int(last) + 1)


def _sample(text: str) -> int:
    if not (is_position(text) and 0 < int(text) <= MAX_SAMPLE):
        raise BrokerError("syntax", f"sample expects from 1 to {MAX_SAMPLE} messages a second")
    return int(text)
