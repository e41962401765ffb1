"""Writes HTTP responses. Their bodies are JSON, and an error has the line protocol's code and a reason."""

from http import HTTPStatus

import msgspec
from aiohttp import web

from ...common.errors import BrokerError, short_line

STATUSES = {
    "denied": 403,
    "refused": 403,
    "not-found": 404,
    "exists": 409,
    "too-large": 413,
    "too-many": 429,
    "no-data-dir": 501,
    "no-parent": 503,
    "storage": 503,
    "shutdown": 503,
    "dropped": 503,
}

HEADERS = {
    "Server": "seshat-broker",
    "Cache-Control": "no-store",
    # With Trusted Types and no policy, the browser refuses to turn any string into markup.
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'; trusted-types 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def json(value: object, status: int = 200) -> web.Response:
    body = msgspec.json.encode(value) + b"\n"
    return web.Response(status=status, body=body, content_type="application/json")


def fault(code: str, reason: str) -> dict[str, object]:
    return {"code": code, "reason": short_line(reason)}


def failure(error: BrokerError, **details: object) -> web.Response:
    return json(fault(error.code, error.reason) | details, STATUSES.get(error.code, 400))


def head(status: str, headers: dict[str, str]) -> bytes:
    """Writes the head of an answer that does not go through aiohttp, and is the last on its connection."""
    fields = HEADERS | headers | {"Connection": "close"}
    lines = [f"HTTP/1.1 {status}", *(f"{name}: {value}" for name, value in fields.items())]
    return "\r\n".join([*lines, "", ""]).encode()


def turned_away(reason: str) -> bytes:
    """Writes the answer for a connection that the broker has no room for."""
    return last_answer(503, msgspec.json.encode(fault("too-many", reason)) + b"\n", {})


def last_answer(status: int, body: bytes, headers: dict[str, str]) -> bytes:
    """Writes a whole answer in JSON, without aiohttp."""
    headers = headers | {"Content-Type": "application/json", "Content-Length": str(len(body))}
    return head(f"{status} {HTTPStatus(status).phrase}", headers) + body
