"""Sizes and durations, as people write them. A bad one is a ValueError with an example."""

import math
import re
from collections.abc import Callable
from typing import Self

_QUANTITY = re.compile(r"\s*([0-9]+(?:\.[0-9]+)?)\s*([a-zA-Z]*)\s*")
_BYTES = {"": 1, "b": 1} | {
    prefix + suffix: base**power
    for power, prefix in enumerate("kmgt", 1)
    for suffix, base in (("ib", 1024), ("b", 1000))
}
_SECONDS = {"": 1, "ms": 0.001, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86_400, "w": 604_800}


class Size(int):
    """Bytes: `8MiB`, `1.5GB`, `4096`. Not `10m`, which may be meant as minutes."""

    @classmethod
    def parse(cls, value: object) -> Self:
        return cls(
            math.ceil(_quantity(value, lambda unit: _BYTES.get(unit.lower()), "a size such as 256MiB"))
        )


class Duration(float):
    """Seconds: `500ms`, `30s`, `10m`, `2h`, `7d`. Not `6M`, which may be meant as months."""

    @classmethod
    def parse(cls, value: object) -> Self:
        return cls(_quantity(value, _SECONDS.get, "a duration such as 30s, 10m or 7d"))


def _quantity(value: object, factor_of: Callable[[str], float | None], example: str) -> float:
    match = _QUANTITY.fullmatch(str(value))
    amount = float(match[1]) * (factor_of(match[2]) or 0) if match else 0
    if not 0 < amount < 2**62:  # SQLite and the system take no more
        raise ValueError(f"expected {example}, got {value!r}")
    return amount
