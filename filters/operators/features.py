"""The features by which covering indexes a set of values, so that it need not compare every pair of sets."""

from __future__ import annotations

from collections.abc import Mapping
from types import MappingProxyType
from zlib import crc32

from msgspec import Struct, msgpack

NO_BOUNDS: Mapping[str, float] = MappingProxyType({})


class Features(Struct, frozen=True, gc=False):
    """The words and numbers that a set is filed under, or that are searched for."""

    keys: tuple[str, ...]
    bounds: Mapping[str, float] = NO_BOUNDS  # by axis; each axis is one of the keys too


def merged(parts: list[Features]) -> Features:
    """Returns all their keys, and on each axis the highest of their bounds."""
    if len(parts) == 1:
        return parts[0]
    keys: dict[str, None] = {}
    bounds: dict[str, float] = {}
    for part in parts:
        for key in part.keys:
            keys[key] = None
        if part.bounds is not NO_BOUNDS:
            for axis, bound in part.bounds.items():
                if axis not in bounds or bound > bounds[axis]:
                    bounds[axis] = bound
    return Features(tuple(keys), bounds or NO_BOUNDS)


def digest(tree: object) -> str:
    """Returns a short key for a tree. Unlike `hash`, it is the same in every process."""
    return f"#{crc32(msgpack.encode(tree)):x}"
