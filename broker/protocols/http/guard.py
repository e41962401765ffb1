"""The middleware for every request: it refuses other sites, signs users in, and turns errors into answers."""

import base64
from collections.abc import Awaitable, Callable
from contextlib import suppress
from urllib.parse import parse_qsl

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from ...common.errors import BrokerError
from ...config import Config
from . import answers, cors
from .connection import HttpConnection
from .other_sites import refusal_reason

CHALLENGE = 'Basic realm="seshat-broker", charset="UTF-8"'


def guard(config: Config) -> Middleware:
    @web.middleware
    async def serve(request: web.Request, handler: Handler) -> web.StreamResponse:
        connection = HttpConnection.of(request)
        with connection.serving(request):
            granted = connection.cors_headers = cors.permission(request, config)
            has_users = not connection.session.grants.signed_in
            if reason := refusal_reason(request, config, has_users=has_users, allowed=bool(granted)):
                # Never 401, as signing in would not help.
                response: web.StreamResponse = answers.failure(BrokerError("denied", reason))
            elif granted and request.method == "OPTIONS":
                response = cors.preflight(request, granted)
            else:
                response = await _answer(request, handler, connection)
        response.headers.update(answers.HEADERS | granted)
        if connection.ending:
            response.force_close()
        return response

    return serve


async def check_expect(
    application: Callable[[web.BaseRequest], Awaitable[web.StreamResponse]], request: web.BaseRequest
) -> web.StreamResponse:
    """Refuses an unknown Expect. aiohttp reads it before any middleware, and fails if it is not UTF-8."""
    if request.headers.get("Expect", "").lower() in ("", "100-continue"):
        return await application(request)
    response = answers.json(answers.fault("syntax", "Expect may only be 100-continue"), 417)
    response.force_close()
    return response


async def signed_in(request: web.Request) -> HttpConnection:
    """Signs the session in with the request's credentials, and returns the connection. Raises BrokerError."""
    connection = HttpConnection.of(request)
    if credentials := _credentials(request.headers.get("Authorization", "")):
        await connection.session.sign_in(*credentials)
    connection.session.grants.require_user()
    return connection


def query_pairs(request: web.Request) -> list[tuple[str, str]]:
    """Returns the names and values in the URL's query string. Raises BrokerError."""
    try:  # aiohttp would put U+FFFD for a bad byte, and the query would silently match nothing
        return parse_qsl(request.rel_url.raw_query_string, keep_blank_values=True, errors="strict")
    except UnicodeDecodeError:
        raise BrokerError("syntax", "the parameters are not UTF-8 (write % as %25)") from None


def _credentials(header: str) -> tuple[str, str] | None:
    scheme, _, encoded = header.partition(" ")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            user, _, token = base64.b64decode(encoded).decode(errors="surrogateescape").partition(":")
            return user, token
    return None


async def _answer(request: web.Request, handler: Handler, connection: HttpConnection) -> web.StreamResponse:
    try:
        return await handler(request)
    except BrokerError as error:
        response = answers.failure(error)
        if error.code == "denied" and not connection.session.grants.signed_in:
            response.set_status(401)
            if "X-Requested-With" not in request.headers:  # the console has a sign-in form of its own
                response.headers["WWW-Authenticate"] = CHALLENGE
    except web.HTTPNotFound:
        response = answers.failure(BrokerError("not-found", f"there is nothing at {request.path}"))
    except web.HTTPMethodNotAllowed as error:
        allowed = ", ".join(sorted(error.allowed_methods))
        response = answers.json(answers.fault("syntax", f"{request.path} takes {allowed}"), 405)
        response.headers["Allow"] = allowed
    return response
