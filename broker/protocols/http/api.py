"""`/api/NAME`, which makes the same calls as `CALL NAME`, and `/healthz`."""

import asyncio

from aiohttp import web

from ...common.errors import BrokerError
from . import answers
from .connection import HttpConnection
from .guard import signed_in

LONGEST_ARGUMENTS = 2 << 20


async def manage(request: web.Request) -> web.Response:
    """A GET has no arguments, so that no link or image can name something to change."""
    connection, grants = HttpConnection.of(request), await signed_in(request)
    if request.query_string:
        raise BrokerError("syntax", "a call's arguments are a JSON object, in the body of a POST")
    body = bytearray()
    while request.method == "POST" and (data := await connection.read(len(body))):
        body += data
        if len(body) > LONGEST_ARGUMENTS:
            raise BrokerError("too-large", f"the arguments are longer than {LONGEST_ARGUMENTS} bytes")
    try:
        arguments = body.decode("utf-8-sig").strip() or "{}"
    except UnicodeDecodeError:
        raise BrokerError("syntax", "the arguments are not UTF-8") from None
    running = asyncio.create_task(connection.node.calls.make(grants, request.match_info["call"], arguments))
    running.add_done_callback(lambda task: task.cancelled() or task.exception())
    return answers.json(await asyncio.shield(running))  # a client that leaves must not stop it half-way


async def health(request: web.Request) -> web.Response:
    """A child without its root is still healthy: it holds messages, and a restart would lose them."""
    return answers.json({"status": "ok", "connected": HttpConnection.of(request).node.router.reach.connected})
