"""The route `POST /topics/NAME/messages`, which publishes a request's body."""

from dataclasses import asdict

from aiohttp import web

from seshat.filters.errors import HeaderError
from seshat.filters.framing import Rejected
from seshat.filters.headers import encode_headers

from ...common.errors import BrokerError
from ...input import Event, InputError, InputOptions
from ...publishing import InputReader
from ...session.requests import (
    parse_name,
)
from . import answers
from .guard import query_pairs, signed_in

CODINGS = ("identity", "gzip", "x-gzip")
MAX_REJECTIONS = 100  # how many rejected messages an answer lists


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
        if connection.ending and connection.ending.code != "syntax":  # a small gzip body can take minutes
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


def _message_headers(request: web.Request) -> bytes:
    """Encodes the parameters `header`. Others are ignored, as they always were."""
    if "header" not in request.query:
        return b""
    written = [text.partition(":") for name, text in query_pairs(request) if name == "header"]
    if not all(colon for _, colon, _ in written):
        raise BrokerError("syntax", "header expects NAME:VALUE, as in header=region:EU")
    try:
        return encode_headers({name: value for name, _, value in written})
    except HeaderError as error:
        raise BrokerError(error.code, str(error)) from None
