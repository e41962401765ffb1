"""`WITHIN 10.0.0.0/8`: an IPv4 or IPv6 address or prefix inside that network."""

from collections.abc import Sequence
from functools import lru_cache

from ..errors import QueryError, abridge
from ..values import Value
from ..values.networks import Network, read_network
from .base import Literals, Operator, Test
from .value_sets import Subnet, ValueSet


class Within(Operator):
    name = "within"
    spellings = ("WITHIN",)
    negations = ("NOT WITHIN",)
    has_shortcut = takes_list = skips_unreadable = True

    def test(self, literals: Literals) -> Test:
        outer = _network(literals[0].text)

        def test(value: Value) -> bool | None:
            return None if value.network is None else any(map(outer.contains, value.network.forms()))

        return test

    def why_unreadable(self, literals: Literals, value: Value) -> str:
        return "expected an IP address or prefix"

    def keys(self, literals: Literals) -> Sequence[ValueSet]:
        return (self.accepts(literals),)

    def compiled_check(self, literals: Literals) -> ValueSet:
        return self.accepts(literals)

    def accepts(self, literals: Literals) -> ValueSet:
        return Subnet(_network(literals[0].text))


@lru_cache(maxsize=4096)
def _network(text: str) -> Network:
    if (network := read_network(text)) is None:
        raise QueryError(f"expected a network such as 10.0.0.0/8, found {abridge(text)}")
    return network
