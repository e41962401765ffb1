"""The features by which covering indexes a set of values, so that it need not compare every pair of sets."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from types import MappingProxyType
from zlib import crc32

from msgspec import Struct, msgpack


class Features(Struct, frozen=True, gc=False):
    """The words and numbers that a set is filed under, or that are searched for."""

    keys: tuple[str, ...]
    bounds: Mapping[str, float] = MappingProxyType({})  # by axis; each axis is one of the keys too

    @classmethod
    def merged(cls, parts: Iterable[Features]) -> Features:
        keys: list[str] = []
        bounds: dict[str, float] = {}
        for part in parts:
            keys += part.keys
            for axis, bound in part.bounds.items():
                bounds[axis] = max(bound, bounds.get(axis, bound))
        distinct = tuple(dict.fromkeys(keys))
        return cls(distinct, bounds) if bounds else cls(distinct)


def digest(tree: object) -> str:
    """Returns a short key for a tree. Unlike `hash`, it is the same in every process."""
    return f"#{crc32(msgpack.encode(tree)):x}"
