"""The setting `allow_origin`: which other sites' pages may use which routes, and the headers that say so."""

import re

from aiohttp import web

from ...config import Config

READING = ("/events", "/current")
_PUBLISHING = re.compile(r"/topics/[^/]+/messages")
_REQUEST_HEADERS = "Cache-Control, Content-Encoding, Content-Type, Last-Event-ID, X-Requested-With"
PREFLIGHT_LIFETIME = 600


def permission(request: web.Request, config: Config) -> dict[str, str]:
    """Returns the headers that let the request's origin read the answer, or none if it may not ask."""
    origin, reads = request.headers.get("Origin"), request.path in READING
    if origin is None or not (reads or _PUBLISHING.fullmatch(request.path)):
        return {}
    if origin != "*" and origin in config.allow_origin:
        return {
            "Access-Control-Allow-Origin": origin,
            "Access-Control-Allow-Credentials": "true",
            "Vary": "Origin",
        }
    if reads and "*" in config.allow_origin and "Authorization" not in request.headers:
        return {"Access-Control-Allow-Origin": "*", "Vary": "Origin"}
    return {}


def preflight(request: web.Request, granted: dict[str, str]) -> web.Response:
    """Answers a browser that asks, before it sends a request, whether it may."""
    may_sign_in = "Access-Control-Allow-Credentials" in granted
    headers = {
        "Access-Control-Allow-Methods": "GET" if request.path in READING else "POST",
        "Access-Control-Allow-Headers": "Authorization, " * may_sign_in + _REQUEST_HEADERS,
        "Access-Control-Allow-Private-Network": "true",
        "Access-Control-Max-Age": str(PREFLIGHT_LIFETIME),
    }
    return web.Response(status=204, headers=headers)
