"""Tunes the C library's allocator for large blocks of input."""

from functools import cache


@cache  # a second block would come from the heap, and clearing it takes milliseconds
def reuse_blocks_up_to(size: int) -> None:
    """Makes glibc reuse freed blocks of up to that size, because fresh pages cost as much as scanning them.

    glibc maps and unmaps each large block, until it has once freed a larger one that is below 32 MiB. From
    then on it also keeps up to twice that much free memory.
    """
    bytes(size)
