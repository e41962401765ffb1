"""Recognises requests that another site's page has made a browser send (CSRF and DNS rebinding)."""

import ipaddress

from aiohttp import web

from ...config import Address, Config


def refusal_reason(request: web.Request, config: Config, *, has_users: bool, allowed: bool) -> str | None:
    """Returns why a request is refused, if another site's page may have sent it in a user's name."""
    host = request.headers.get("Host", "localhost")
    if not is_own_host(host, config, has_users=has_users):
        return f"the broker does not answer to the Host {host}; list it in allow_host"
    if allowed or _from_own_page(request):
        return None
    site = request.headers.get("Origin", "another site")
    return f"a page of {site} sent this; other sites need allow_origin, and may only subscribe or publish"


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
