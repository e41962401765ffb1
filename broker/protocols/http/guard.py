"""What every request goes through: the check for other sites' pages, signing in, and errors as answers."""

import base64
import ipaddress
from collections.abc import Awaitable, Callable
from contextlib import suppress

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from ...common.errors import BrokerError
from ...config import Address, Config
from . import answers, cors
from .connection import HttpConnection

CHALLENGE = 'Basic realm="seshat-broker", charset="UTF-8"'


def guard(config: Config) -> Middleware:
    @web.middleware
    async def serve(request: web.Request, handler: Handler) -> web.StreamResponse:
        connection = HttpConnection.of(request)
        with connection.serving(request):
            granted = connection.cors_headers = cors.permission(request, config)
            has_users = not connection.session.grants.signed_in
            if reason := _from_another_site(request, config, has_users=has_users, allowed=bool(granted)):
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


def _from_another_site(request: web.Request, config: Config, *, has_users: bool, allowed: bool) -> str | None:
    """Returns why a request is refused, if another site's page may have sent it in a user's name."""
    host = request.headers.get("Host", "localhost")
    if not is_own_host(host, config, has_users=has_users):
        return f"the broker does not answer to the Host {host}; list it in allow_host"
    if allowed or _from_own_page(request):
        return None
    return "requests from another site's pages are not served, except as allow_origin says"


def is_own_host(header: str, config: Config, *, has_users: bool) -> bool:
    """Guards against DNS rebinding, where a site points its own name at the broker to get the same origin.

    It cannot do so with an IP address or a name without a dot, and gains nothing where it must sign in.
    """
    on_loopback = config.http and config.http.is_loopback
    if has_users and not on_loopback:
        return True
    try:
        address = Address.parse(header.lower())
    except ValueError:
        return False
    if any(address.host == allowed.host.lower() for allowed in config.allow_host):
        return True
    return address.is_loopback if on_loopback else "." not in address.host or _is_ip(address.host)


def _is_ip(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True


def _from_own_page(request: web.Request) -> bool:
    # Browsers send no Origin for an image or a script, but they do say which site asks.
    site, origin = request.headers.get("Sec-Fetch-Site"), request.headers.get("Origin")
    if site == "same-origin":  # no page can forge this, and it holds behind a proxy that changes Host
        return True
    if origin is not None:
        host = request.headers.get("Host", "").lower()
        return origin.lower() in (f"http://{host}", f"https://{host}")
    return site in (None, "none") or request.path == "/"  # anybody may link to the console
