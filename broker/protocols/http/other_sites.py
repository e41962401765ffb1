"""Keeps out the pages of other sites, which a user's browser would let speak in the user's name."""

import ipaddress

from aiohttp import web

from ...common.errors import BrokerError
from ...config import Address, Config
from ...node import Node


def refuse(request: web.Request, node: Node) -> None:
    host = request.headers.get("Host", "localhost")
    if not is_own_host(host, node.config, has_users=not node.users.anonymous.signed_in):
        raise BrokerError("denied", f"the broker does not answer to the Host {host}; list it in allow_host")
    if not _from_own_page(request):
        raise BrokerError("denied", "requests from another site's pages are not served")


def is_own_host(header: str, config: Config, *, has_users: bool) -> bool:
    """A site can point its own name at the broker, and would then be of the same origin.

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
    """Browsers send no Origin for an image or a script, but they do say which site asks."""
    site, origin = request.headers.get("Sec-Fetch-Site"), request.headers.get("Origin")
    if site == "same-origin":  # no page can forge this, and it holds behind a proxy that changes Host
        return True
    if origin is not None:
        host = request.headers.get("Host", "").lower()
        return origin.lower() in (f"http://{host}", f"https://{host}")
    return site in (None, "none") or request.path == "/"  # anybody may link to the console
