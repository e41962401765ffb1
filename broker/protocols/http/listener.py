"""The aiohttp server, its table of routes, and the routes for calls, health and the console."""

import asyncio
import logging
from collections.abc import Callable
from functools import cache, partial
from importlib.resources import files
from pathlib import PurePath

from aiohttp import web
from aiohttp.http import HttpProcessingError

from ...calls import Calls, Monitor
from ...common.errors import BrokerError
from ...common.logger import Throttle, logger
from ...config import Config
from ...network.output import Budgets
from ...session import Sessions
from . import answers, publishing, subscribing
from .connection import HttpConnection
from .guard import check_expect, guard, signed_in
from .metrics import Metrics

MAX_HEADERS = 64
MAX_ARGUMENTS_SIZE = 2 << 20
FILE_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


async def connection_factory(
    config: Config, sessions: Sessions, budgets: Budgets, calls: Calls, monitor: Monitor
) -> Callable[[], HttpConnection]:
    """Sets aiohttp up, and returns what makes a connection for each socket that the broker accepts."""
    metrics, call = Metrics(monitor), partial(_call, calls)
    application = web.Application(middlewares=[metrics.count, guard(config)])
    application.add_routes(
        [
            web.post("/topics/{topic}/messages", publishing.publish),
            web.get("/events", subscribing.subscribe, allow_head=False),
            web.get("/current", subscribing.current, allow_head=False),
            web.get("/api/{call}", call),
            web.post("/api/{call}", call),
            web.get("/healthz", partial(_health, monitor)),
            web.get("/metrics", metrics.expose),
            web.get("/", _console_file),
            web.get("/console/{file}", _console_file),
        ]
    )
    server_logger = logging.Logger("aiohttp", logging.WARNING)
    server_logger.addHandler(_LogForwarder(sessions.throttle))
    runner = web.AppRunner(
        application,
        logger=server_logger,
        access_log=None,
        handler_cancellation=True,
        auto_decompress=False,  # the decoder does it, a piece at a time
        max_line_size=3 * config.limits.query_length + 1024,  # a query with every byte escaped
        max_headers=MAX_HEADERS,
    )
    await runner.setup()
    server = runner.server
    assert server
    server.request_handler = partial(check_expect, server.request_handler)
    return partial(HttpConnection, sessions, budgets, server)


async def _call(calls: Calls, request: web.Request) -> web.Response:
    """Makes a management call. A GET has no arguments, so that no link or image can change anything."""
    connection = await signed_in(request)
    if request.query_string:
        raise BrokerError("syntax", "a call's arguments are a JSON object, in the body of a POST")
    body = bytearray()
    while request.method == "POST" and (data := await connection.read(len(body))):
        body += data
        if len(body) > MAX_ARGUMENTS_SIZE:
            raise BrokerError("too-large", f"the arguments are longer than {MAX_ARGUMENTS_SIZE} bytes")
    try:
        arguments = body.decode("utf-8-sig").strip() or "{}"
    except UnicodeDecodeError:
        raise BrokerError("syntax", "the arguments are not UTF-8") from None
    running = asyncio.create_task(
        calls.make(connection.session.grants, request.match_info["call"], arguments)
    )
    running.add_done_callback(lambda task: task.cancelled() or task.exception())
    return answers.json(await asyncio.shield(running))  # a client that leaves must not stop it half-way


async def _health(monitor: Monitor, request: web.Request) -> web.Response:
    return answers.json(monitor.health())


async def _console_file(request: web.Request) -> web.Response:
    """Serves one of the console's files. They hold no data, so they are open to all."""
    name = request.match_info.get("file", "index.html")
    if name not in _console_files():
        raise web.HTTPNotFound
    content_type = FILE_TYPES[PurePath(name).suffix]
    return web.Response(body=_console_files()[name], content_type=content_type, charset="utf-8")


@cache
def _console_files() -> dict[str, bytes]:
    found = (files(__package__) / "console").iterdir()
    return {file.name: file.read_bytes() for file in found if PurePath(file.name).suffix in FILE_TYPES}


class _LogForwarder(logging.Handler):
    """Rewrites aiohttp's log lines, which give a client's mistake a traceback and quote what it sent."""

    def __init__(self, throttle: Throttle) -> None:
        super().__init__()
        self._throttle = throttle

    def emit(self, record: logging.LogRecord) -> None:
        error = record.exc_info and record.exc_info[1]
        if isinstance(error, HttpProcessingError | web.RequestPayloadError):
            self._throttle.warning("rejected an HTTP request", reason=type(error).__name__)
        else:
            logger.error("an HTTP request met an internal error", detail=record.getMessage(), exc_info=error)
