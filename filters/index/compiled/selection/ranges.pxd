from libc.stdint cimport uint32_t

cdef struct Range:
    uint32_t left
    uint32_t right
    uint32_t node  # where the tree goes on for a message in this range
    double low
    double high
    double lowest  # of this range and all below it
    double highest

# Each takes the array of all ranges and the number of a set's top, which is 0 for an empty set.
cdef uint32_t find_range(const Range* ranges, uint32_t top, double low, double high) noexcept
cdef uint32_t insert_range(Range* ranges, uint32_t top, uint32_t new) noexcept
cdef uint32_t remove_range(Range* ranges, uint32_t top, uint32_t old) noexcept
