# The bytes that may end a run of plain character data, found a block at a time.
#
# Where the next tag starts then does not depend on reading this one, so the processor works on several at once.

from libc.stdint cimport uint8_t, uint64_t
from libc.string cimport memcpy, memset

from .lexical cimport Cursor, likely

cdef extern from "blocks.h" nogil:
    enum: BLOCK
    ctypedef struct Delimiters:
        Cursor block
        uint64_t bits  # those of the block that are still to come
    Delimiters first_delimiters(Cursor at, Cursor end)
    uint64_t narrow_delimiters(Cursor at)
    size_t lowest_bit(uint64_t bits)


cdef inline uint64_t last_delimiters(Cursor at, Cursor end) noexcept nogil:
    """Find the delimiters in less than a block. The zeros that pad it put a delimiter at `end`."""
    cdef uint8_t[BLOCK] padded
    memset(padded, 0, BLOCK)
    memcpy(padded, at, end - at)
    return narrow_delimiters(padded)


cdef inline Delimiters delimiters_from(Cursor at, Cursor end) noexcept nogil:
    cdef Delimiters found = first_delimiters(at, end)
    return found if likely(found.bits != 0) else Delimiters(found.block, last_delimiters(found.block, end))


cdef inline Cursor next_delimiter(Delimiters* delimiters, Cursor at, Cursor end) noexcept nogil:
    """Return the first delimiter from `at` on, or else `end`. `at` must lie beyond the one returned before."""
    cdef Cursor delimiter, block
    while True:
        if likely(delimiters.bits != 0):
            delimiter = delimiters.block + lowest_bit(delimiters.bits)
            delimiters.bits &= delimiters.bits - 1
            if likely(delimiter >= at):
                return delimiter
            if at - delimiters.block < BLOCK:
                delimiters.bits &= ~<uint64_t>0 << (at - delimiters.block)
                continue
            block = at
        else:
            block = delimiters.block + BLOCK
        delimiters[0] = delimiters_from(block, end)
