# cython: boundscheck=False, wraparound=False, cdivision=True
"""A table's messages in the order of their positions, with their expiries.

A new message is appended, and one that goes leaves a vacant entry. Those are squeezed out a few at a time, by
a gap that moves from the front to the back, so that no change ever waits for the whole array to be copied.
"""

from libc.stdint cimport UINT32_MAX
from libc.stdlib cimport qsort, realloc

from .key_map cimport prefer_huge_pages, prefetch_bytes


cdef int reserve_entries(Order* order, size_t extra) except -1:
    if order.count + extra <= order.capacity:
        return 0
    cdef size_t capacity = 2 * (order.count + extra)
    cdef void* grown = realloc(order.entries, capacity * sizeof(OrderEntry)) if capacity <= UINT32_MAX else NULL
    if grown:
        order.entries = <OrderEntry*>grown
        prefer_huge_pages(grown, capacity * sizeof(OrderEntry))
        grown = realloc(order.earliest, (capacity // BLOCK + 1) * sizeof(double))
    if grown == NULL:
        raise MemoryError
    order.earliest, order.capacity = <double*>grown, capacity
    return 0


cdef void compact_some(Order* order, size_t steps) noexcept:
    """Moves the gap on by so many entries. A pass begins when half of the entries are vacant."""
    if order.gap_end == 0 and order.count <= 2 * order.used:
        return
    cdef size_t index, stop = min(order.count, order.gap_end + steps)
    cdef OrderEntry entry
    for index in range(order.gap_end, stop):
        if index + 64 < order.count and order.entries[index + 64].stored:
            prefetch_bytes(&order.entries[index + 64].stored.entry, 1)
        entry = order.entries[index]
        if entry.stored:
            order.entries[index].stored = NULL
            place(order, order.gap_start, entry)
            order.gap_start += 1
    order.gap_end = stop
    if stop == order.count:
        order.count, order.gap_start, order.gap_end = order.gap_start, 0, 0


cdef int by_position(const void* a, const void* b) noexcept nogil:
    return -1 if (<const OrderEntry*>a).position < (<const OrderEntry*>b).position else 1


cdef void sort_entries(Order* order) noexcept:
    cdef size_t index, count = 0
    for index in range(order.count):
        if order.entries[index].stored:
            order.entries[count] = order.entries[index]
            count += 1
    qsort(order.entries, count, sizeof(OrderEntry), by_position)
    for index in range(count):
        place(order, index, order.entries[index])
    order.count, order.gap_start, order.gap_end, order.shuffled = count, 0, 0, False


cdef size_t first_after(const Order* order, int64_t position) noexcept:
    """Returns the index of the first entry with a higher position. It is never within the gap."""
    cdef size_t middle, low = order.gap_end, high = order.count
    if order.gap_start and order.entries[order.gap_start - 1].position > position:
        low, high = 0, order.gap_start
    while low < high:
        middle = (low + high) // 2
        if order.entries[middle].position > position:
            high = middle
        else:
            low = middle + 1
    return low
