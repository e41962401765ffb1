"""The routes for messages: `POST /topics/NAME/messages` publishes, and `GET /events` and `/current` read."""

import asyncio
from collections.abc import Sequence
from dataclasses import asdict
from urllib.parse import parse_qsl

from aiohttp import HttpVersion11, web

from seshat.filters.errors import HeaderError
from seshat.filters.framing import Rejected
from seshat.filters.headers import encode_headers
from seshat.filters.tree import Query

from ...common.errors import BrokerError
from ...input import Event, InputError, InputOptions
from ...network.sockets import limit_unsent
from ...publishing import InputReader
from ...routing.changes import ChangeOptions
from ...routing.subscriber import Since
from ...session import SubscribeRequest
from ...session.requests import (
    is_position,
    parse_change_options,
    parse_name,
    parse_since,
    parse_switch,
    parse_topics,
)
from . import answers
from .changes import ChangeStream, CurrentLines
from .connection import HttpConnection
from .event_stream import EventStream
from .guard import signed_in

CODINGS = ("identity", "gzip", "x-gzip")
MAX_REJECTIONS = 100  # that an answer lists
PARAMETERS = ("query", "topic", "sql", "select", "from", "sample", "current", "gone", "entering", "every")
CURRENT_PARAMETERS = ("query", "topic", "sql", "select")
MAX_SAMPLE = 1000


async def publish(request: web.Request) -> web.Response:
    """Publishes the body as it arrives. However that ends, the answer has the totals, as for SYNC."""
    connection = await signed_in(request)
    topic = parse_name(request.match_info["topic"], "a topic's name")
    connection.session.grants.require_publish(topic)
    headers = _message_headers(request)
    if request.headers.get("Content-Encoding", "identity").lower() not in CODINGS:
        return answers.json(answers.fault("syntax", "Content-Encoding expects gzip, or none"), 415)
    publisher, rejections, failure = connection.session.new_publisher(), list[dict[str, object]](), None
    decoder = publisher.intake.decoder(InputOptions(format="xml"), charset=request.charset)

    def observe(event: Event) -> None:
        if connection.ending and connection.ending.code != "syntax":  # a little gzip can hold minutes of work
            raise connection.ending
        if isinstance(event, Rejected) and len(rejections) < MAX_REJECTIONS:
            rejections.append({"line": event.line} | answers.fault(event.code, event.reason))

    try:
        await InputReader(publisher, topic, decoder, observe, headers=headers).read_all(
            lambda: connection.read(decoder.buffered)
        )
    except InputError as error:
        failure = BrokerError(error.code, str(error))
    except BrokerError as error:
        failure = error
    try:
        await publisher.sync()
    except BrokerError as error:
        failure = error

    totals = asdict(publisher.totals)
    if failure:
        return answers.failure(failure, **totals, rejections=rejections)
    if rejections:
        first = rejections[0]
        fault = answers.fault(str(first["code"]), f"line {first['line']}: {first['reason']}")
        return answers.json(fault | totals | {"rejections": rejections}, 400)
    return answers.json(totals | {"reason": publisher.refusal_reason} if publisher.refusal_reason else totals)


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
        query = await connection.session.subscribe(wanted, stream.subscribed)
    except BrokerError:
        connection.stream = None  # it has written nothing
        raise
    limit_unsent(connection.transport)
    return query


def _pairs(request: web.Request) -> list[tuple[str, str]]:
    try:  # aiohttp would put U+FFFD for a bad byte, and the query would silently match nothing
        return parse_qsl(request.rel_url.raw_query_string, keep_blank_values=True, errors="strict")
    except UnicodeDecodeError:
        raise BrokerError("syntax", "the parameters are not UTF-8 (write % as %25)") from None


def _message_headers(request: web.Request) -> bytes:
    """Encodes the parameters `header`. Others are ignored, as they always were."""
    if "header" not in request.query:
        return b""
    written = [text.partition(":") for name, text in _pairs(request) if name == "header"]
    if not all(colon for _, colon, _ in written):
        raise BrokerError("syntax", "header expects NAME:VALUE, as in header=region:EU")
    try:
        return encode_headers({name: value for name, _, value in written})
    except HeaderError as error:
        raise BrokerError(error.code, str(error)) from None


def _parameters(request: web.Request, known: Sequence[str]) -> dict[str, str]:
    given: dict[str, str] = {}
    for name, value in _pairs(request):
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
