"""Checks messages that came already framed, from someone who is not trusted."""

from array import array
from collections.abc import Iterable
from operator import sub

from ..batch import Batch
from ..errors import MessageError
from . import DEEPEST, SCANNER, Names, check_message


def unfit(batch: Batch, names: Names, size: int, depth: int) -> "array[int]":
    """The ascending indices of those that are malformed, too large or too deep."""
    sizes = list(map(sub, batch.bounds[1::2], batch.bounds[::2]))
    if SCANNER == "compiled" and depth == DEEPEST and max(sizes, default=0) <= size:
        from .batch_scan import records_of

        suspects: Iterable[int] = records_of(batch, names).malformed()  # matching uses these records too
    else:
        suspects = range(len(batch))
    return array("I", [at for at in suspects if sizes[at] > size or not _is_well_formed(batch[at], depth)])


def _is_well_formed(message: bytes, depth: int) -> bool:
    try:
        check_message(message, depth)
    except MessageError:
        return False
    return True
