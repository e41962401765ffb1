"""Plain Python versions of the compiled modules, for machines with no compiler."""

from array import array
from collections.abc import Iterator

from .document import MAX_DEPTH, is_json

Data = bytes | bytearray | memoryview


class Names(set[str]):
    """The local names that some query wants. lxml reads every field, so here they have no effect."""


def is_plainly_well_formed(message: bytes, depth: int = MAX_DEPTH) -> bool:
    """Say no, so that every message goes to lxml."""
    return False


def convert_valid_utf16(data: bytes, big_endian: bool) -> tuple[bytes, int]:
    """Convert nothing, so that everything goes to Python's codec."""
    return b"", 0


def replace_declarations(data: bytes, old: bytes, new: bytes) -> bytes | None:
    """Replace each copy of an XML declaration. Return None if the data has another declaration too."""
    others = data.split(old)
    return new.join(others) if len(others) - 1 == data.count(b"<?xml") else None


def total_size(bounds: "array[int]") -> int:
    return sum(bounds[1::2]) - sum(bounds[::2])


def lie_within(bounds: "array[int]", size: int) -> bool:
    edges = [*bounds, size]
    return len(bounds) % 2 == 0 and edges == sorted(edges)


def take_bounds(bounds: "array[int]", indices: "array[int]") -> "array[int]":
    return array("I", [bounds[2 * index + side] for index in indices for side in (0, 1)])


def other_indices(indices: "array[int]", count: int) -> "array[int]":
    return array("I", sorted(set(range(count)).difference(indices)))


def json_indices(data: Data, bounds: "array[int]") -> "array[int]":
    with memoryview(data) as view:
        return array("I", [at for at, (start, end) in enumerate(_pairs(bounds)) if is_json(view[start:end])])


def join_lines(data: Data, bounds: "array[int]") -> bytes:
    return b"\n".join([*(data[start:end] for start, end in _pairs(bounds)), b""])


def line_bounds(bounds: "array[int]", start: int = 0) -> "array[int]":
    packed = array("I")
    for first, end in _pairs(bounds):
        packed.extend((start, start + end - first))
        start = packed[-1] + 1
    return packed


def count_lines(data: bytes | bytearray, start: int, end: int) -> int:
    return data.count(b"\n", start, end)


def _pairs(bounds: "array[int]") -> Iterator[tuple[int, int]]:
    return zip(bounds[::2], bounds[1::2], strict=True)
