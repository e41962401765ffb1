"""`WITHIN 10.0.0.0/8`: an IPv4 or IPv6 address or prefix inside that network."""

from typing import NamedTuple

from ..errors import QueryError, abridge
from ..values import Value
from .base import Literals, Operator, Test

_MAX_LENGTH = 100  # with a prefix length and a zone


class Network(NamedTuple):
    version: int
    first: int
    last: int


class Within(Operator):
    name = "within"
    spellings = ("WITHIN",)
    negations = ("NOT WITHIN",)
    skips_unreadable = True

    def test(self, literals: Literals) -> Test:
        outer = _read_network(literals[0].text)
        if outer is None:
            raise QueryError(f"expected a network such as 10.0.0.0/8, found {abridge(literals[0].text)}")

        def test(value: Value) -> bool | None:
            inner = _read_network(value.text)
            if inner is None:
                return None
            if outer.version == 4 and inner.version == 6 and inner.first >> 32 == inner.last >> 32 == 0xFFFF:
                inner = Network(4, inner.first & 0xFFFF_FFFF, inner.last & 0xFFFF_FFFF)  # ::ffff:10.1.2.3
            return inner.version == outer.version and outer.first <= inner.first and inner.last <= outer.last

        return test


def _read_network(text: str) -> Network | None:
    import ipaddress

    if len(text) > _MAX_LENGTH:
        return None
    try:
        network = ipaddress.ip_network(text, strict=False)
    except ValueError:
        return None
    first = int(network.network_address)
    return Network(network.version, first, first + (1 << network.max_prefixlen - network.prefixlen) - 1)
