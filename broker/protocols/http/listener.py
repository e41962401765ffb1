"""The routes, and aiohttp behind the broker's own gate."""

import logging
from functools import partial

from aiohttp import web
from aiohttp.http_exceptions import HttpProcessingError

from ...common.logger import Throttle, logger
from ...config import Address
from ...node import Node
from . import answers, api, pages, publishing, subscribing
from .connection import HttpConnection
from .guard import guard, screen
from .metrics import Metrics

MOST_HEADERS = 64


async def listen(node: Node, address: Address) -> Address:
    """Gives the address with the port that was really taken. The node will end the connections."""
    metrics = Metrics(node)
    application = web.Application(middlewares=[metrics.count, guard])
    application.add_routes(
        [
            web.post("/topics/{topic}/messages", publishing.publish),
            web.get("/events", subscribing.subscribe, allow_head=False),
            web.get("/api/{call}", api.manage),
            web.post("/api/{call}", api.manage),
            web.get("/healthz", api.health),
            web.get("/metrics", metrics.expose),
            web.get("/", pages.serve),
            web.get("/console/{file}", pages.serve),
        ]
    )
    logger = logging.Logger("aiohttp", logging.WARNING)
    logger.addHandler(_Forwarder(node.throttle))
    runner = web.AppRunner(
        application,
        logger=logger,
        access_log=None,
        handler_cancellation=True,
        auto_decompress=False,  # the decoder does it, a piece at a time
        max_line_size=3 * node.config.limits.query_length + 1024,  # a query with every byte escaped
        max_headers=MOST_HEADERS,
    )
    await runner.setup()
    server = runner.server
    assert server
    server.request_handler = partial(screen, server.request_handler)
    return await node.gate.listen(
        "http", address, lambda: HttpConnection(node, server()), answers.turned_away
    )


class _Forwarder(logging.Handler):
    """aiohttp logs a client's mistake as it does its own, with a traceback and with what the client sent."""

    def __init__(self, throttle: Throttle) -> None:
        super().__init__()
        self._throttle = throttle

    def emit(self, record: logging.LogRecord) -> None:
        error = record.exc_info and record.exc_info[1]
        if isinstance(error, HttpProcessingError | web.RequestPayloadError):
            self._throttle.warning("rejected an HTTP request", reason=type(error).__name__)
        else:
            logger.error("an HTTP request met an internal error", detail=record.getMessage(), exc_info=error)
