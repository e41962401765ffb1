from libc.stdint cimport uint32_t, uint64_t

from ..support.boxes cimport Box

cdef struct KeyRange:
    uint32_t left
    uint32_t right
    Box extent  # of this range and all below it
    Box box
    uint32_t node  # where the tree goes on for a message in this range
    uint64_t order  # 0, unless it has two dimensions

cdef uint64_t order_on_map(const Box* box) noexcept

# These take the number of a set's top, which is 0 if it is empty. The last two return its new top.
cdef uint32_t find_range(const KeyRange* ranges, uint32_t top, const KeyRange* wanted) noexcept
cdef uint32_t insert_range(KeyRange* ranges, uint32_t top, uint32_t new) noexcept
cdef uint32_t remove_range(KeyRange* ranges, uint32_t top, uint32_t old) noexcept
