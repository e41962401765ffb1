"""IPv4 and IPv6 addresses and prefixes."""

from __future__ import annotations

from msgspec import Struct

BITS = 128
_MAX_LENGTH = 100  # with a prefix length and a zone
_MAPPED = 0xFFFF  # the first 96 bits of ::ffff:10.1.2.3


class Network(Struct, frozen=True, gc=False):
    """The addresses that start with the first `length` bits of `first`. IPv4 takes the top 32 of 128."""

    version: int
    length: int
    first: int

    @property
    def last(self) -> int:
        return self.first | (1 << BITS - self.length) - 1

    def forms(self) -> tuple[Network, ...]:
        """Returns this network and, if it is IPv4 written as IPv6, the one that it stands for."""
        if self.version == 6 and self.length >= 96 and self.first >> 32 == _MAPPED:
            return self, Network(4, self.length - 96, (self.first & 0xFFFF_FFFF) << 96)
        return (self,)

    def shortened(self, length: int) -> Network:
        return Network(self.version, length, self.first >> BITS - length << BITS - length)

    def contains(self, other: Network) -> bool:
        return self.length <= other.length and other.shortened(self.length) == self

    def packed(self) -> bytes:
        return bytes((self.version, self.length)) + self.first.to_bytes(BITS // 8)


def read_network(text: str) -> Network | None:
    import ipaddress

    if len(text) > _MAX_LENGTH:
        return None
    try:
        network = ipaddress.ip_network(text, strict=False)
    except ValueError:
        return None
    first = int(network.network_address) << BITS - network.max_prefixlen
    return Network(network.version, network.prefixlen, first)
