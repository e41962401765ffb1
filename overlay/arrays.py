"""Arrays of offsets and positions as bytes. Links and stored logs have them little-endian."""

import sys
from array import array
from collections.abc import Iterable


def to_bytes(code: str, numbers: Iterable[int]) -> bytes:
    return _swapped_if_need_be(array(code, numbers)).tobytes()


def from_bytes(code: str, data: bytes) -> "array[int]":
    return _swapped_if_need_be(array(code, data))


def _swapped_if_need_be(numbers: "array[int]") -> "array[int]":
    if sys.byteorder == "big":
        numbers.byteswap()
    return numbers
