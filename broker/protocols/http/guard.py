"""What every request goes through: is it from another site's page, whose is it, and how does it fail?"""

import base64
from collections.abc import Awaitable, Callable
from contextlib import suppress

from aiohttp import web
from aiohttp.typedefs import Handler

from ...access.grants import Grants
from ...common.errors import BrokerError
from . import answers, other_sites
from .connection import HttpConnection

CHALLENGE = 'Basic realm="seshat-broker", charset="UTF-8"'

Application = Callable[[web.BaseRequest], Awaitable[web.StreamResponse]]


@web.middleware
async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
    connection = HttpConnection.of(request)
    with connection.serving(request):
        try:
            other_sites.refuse(request, connection.node)
        except BrokerError as error:  # never 401, as signing in would not help
            response: web.StreamResponse = answers.failure(error)
        else:
            response = await _answer(request, handler, connection)
    response.headers.update(answers.HEADERS)
    if connection.ending:
        response.force_close()
    return response


async def screen(application: Application, request: web.BaseRequest) -> web.StreamResponse:
    """aiohttp deals with Expect before any middleware, and fails on a value that is not UTF-8."""
    if request.headers.get("Expect", "").lower() in ("", "100-continue"):
        return await application(request)
    response = answers.json(answers.fault("syntax", "Expect may only be 100-continue"), 417)
    response.force_close()
    return response


async def signed_in(request: web.Request) -> Grants:
    """HTTP signs in afresh with each request. The connection carries the grants, for a reload to find."""
    connection = HttpConnection.of(request)
    if credentials := _credentials(request.headers.get("Authorization", "")):
        connection.grants = await connection.node.users.sign_in(*credentials, connection.peer)
    connection.grants.require_user()
    return connection.grants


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
        if error.code == "denied" and not connection.grants.signed_in:
            response.set_status(401)
            if "X-Requested-With" not in request.headers:  # a page asks for itself, not in the browser's box
                response.headers["WWW-Authenticate"] = CHALLENGE
    except web.HTTPNotFound:
        response = answers.failure(BrokerError("not-found", f"there is nothing at {request.path}"))
    except web.HTTPMethodNotAllowed as error:
        allowed = ", ".join(sorted(error.allowed_methods))
        response = answers.json(answers.fault("syntax", f"{request.path} takes {allowed}"), 405)
        response.headers["Allow"] = allowed
    return response
